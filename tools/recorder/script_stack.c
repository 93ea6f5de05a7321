/* The script's part of a thread's stack, read from outside while the thread stands still. */
#include "recorder/script_stack.h"

#include <stdatomic.h>

struct script_stack {
  struct remote remote;
  struct known_reader *reader;
  struct buffer records; /* each a whole `struct record`, and then its text */
  struct script_frames frames;
};

/* The readers of the processes that were sampled last. */
static struct known_reader {
  uint64_t identity;
  const struct runtime_recorder *runtime;
  void *state;
  /* Records that it has sent never reached `struct scripts`, so it must start afresh. */
  _Atomic bool has_lost_records;
} readers[32];

static struct known_reader *find_reader(const struct remote *remote) {
  struct known_reader *reader = &readers[(size_t)remote->pid % COUNT_OF(readers)];
  uint64_t identity = remote_identity(remote);
  if (!atomic_exchange(&reader->has_lost_records, false) && reader->state &&
      reader->identity == identity)
    return reader;
  free(reader->state);
  reader->state = NULL;
  reader->identity = identity;
  for (size_t i = 0; runtimes[i] && !reader->state; i++) {
    reader->runtime = runtimes[i]->recorder;
    reader->state = reader->runtime ? reader->runtime->open_reader(remote) : NULL;
  }
  return reader->state ? reader : NULL;
}

struct script_stack *script_stack_open(int pid, const struct buffer *maps) {
  struct script_stack *stack = NEW(struct script_stack);
  remote_open(&stack->remote, pid, maps);
  if ((stack->reader = find_reader(&stack->remote)))
    return stack;
  script_stack_free(stack);
  return NULL;
}

static void keep_record(void *context, const struct record *record, const char *text) {
  append_bytes(context, record, sizeof *record);
  append_bytes(context, text, record->length);
}

void script_stack_read(struct script_stack *stack, const struct stopped_thread *thread) {
  if (stack)
    stack->reader->runtime->read_frames(stack->reader->state, &stack->remote, thread,
                                        (struct record_sink){keep_record, &stack->records},
                                        &stack->frames);
}

size_t script_stack_merge(struct script_stack *stack, struct scripts *scripts,
                          uint64_t addresses[STACK_MAX], size_t count) {
  if (!stack)
    return count;
  struct record record;
  for (size_t at = 0; at < stack->records.length; at += sizeof record + record.length) {
    memcpy(&record, stack->records.data + at, sizeof record);
    scripts_add_record(scripts, stack->remote.pid, &record,
                       stack->records.data + at + sizeof record);
  }
  buffer_clear(&stack->records);
  const struct script_frames *frames = &stack->frames;
  if (!frames->count)
    return count;

  size_t native = 0;
  while (native < count && addresses[native] != frames->first_pc &&
         remote_code_at(&stack->remote, addresses[native]) == REMOTE_NATIVE_CODE)
    native++;
  /* Of too many, the innermost says what the thread does, and the outermost what was called. */
  size_t kept = MIN(native, STACK_MAX - frames->count);
  if (kept < native)
    memmove(addresses + kept / 2, addresses + native - (kept - kept / 2),
            (kept - kept / 2) * sizeof *addresses);
  memcpy(addresses + kept, frames->addresses, frames->count * sizeof *addresses);
  return kept + frames->count;
}

void script_stack_free(struct script_stack *stack) {
  if (!stack)
    return;
  if (stack->records.length)
    stack->reader->has_lost_records = true;
  remote_close(&stack->remote);
  buffer_free(&stack->records);
  free(stack);
}
