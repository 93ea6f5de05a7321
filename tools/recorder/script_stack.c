/* The script's part of a thread's stack, read from outside while the thread stands still. */
#include "recorder/script_stack.h"

#include <stdatomic.h>

enum { BLOCK_SIZE = 1024, BLOCKS_KEPT = 1024 };

struct script_stack {
  struct remote remote; /* first, so that read_through_blocks finds the rest */
  bool (*read_process)(const struct remote *remote, uint64_t address, void *into, size_t size);
  struct known_reader *reader;
  struct buffer records; /* each a whole `struct record`, and then its text */
  struct script_frames frames;
};

/* What has been read of the thread that stands still. One is read at a time. Blocks are used in
 * order, so that few pages are ever touched. */
static struct blocks {
  uint16_t places[BLOCKS_KEPT]; /* by a hash of the address; each is an index plus 1, or 0 */
  size_t count;
  struct block {
    uint64_t address;
    char bytes[BLOCK_SIZE];
  } at[BLOCKS_KEPT];
} blocks;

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

struct script_stack *script_stack_open(int pid, const struct buffer *maps, bool is_brief) {
  struct script_stack *stack = NEW(struct script_stack);
  stack->frames.ends_at_users = is_brief;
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

/* The thread stands still during the reads, and each that goes to the kernel takes microseconds. */
static bool read_through_blocks(const struct remote *remote, uint64_t address, void *into,
                                size_t size) {
  const struct script_stack *stack = (const struct script_stack *)remote;
  uint64_t start = address - address % BLOCK_SIZE;
  if (!start || address - start + size > BLOCK_SIZE)
    return stack->read_process(remote, address, into, size);
  uint16_t *place = &blocks.places[mix(0, start) % BLOCKS_KEPT];
  if (!*place) {
    *place = (uint16_t)++blocks.count;
    blocks.at[*place - 1].address = 0;
  }
  struct block *block = &blocks.at[*place - 1];
  if (block->address != start && !stack->read_process(remote, start, block->bytes, BLOCK_SIZE))
    return false;
  block->address = start;
  memcpy(into, block->bytes + (address - start), size);
  return true;
}

void script_stack_read(struct script_stack *stack, const struct stopped_thread *thread) {
  if (!stack)
    return;
  memset(&blocks, 0, offsetof(struct blocks, at));
  stack->read_process = stack->remote.read;
  stack->remote.read = read_through_blocks;
  stack->reader->runtime->read_frames(stack->reader->state, &stack->remote, thread,
                                      (struct record_sink){keep_record, &stack->records},
                                      &stack->frames);
  stack->remote.read = stack->read_process;
}

void script_stack_send_sample(struct script_stack *stack, struct scripts *scripts,
                              struct namer *namer, struct record record) {
  uint64_t addresses[STACK_MAX];
  if (!stack)
    return;
  size_t count = script_stack_merge(stack, scripts, addresses, 0), kept = 0;
  for (size_t i = 0; i < count; i++)
    if (addresses[i] & SCRIPT_ADDRESS_BIT)
      addresses[kept++] = addresses[i];
  record.type = RECORD_SAMPLE;
  record.flags = 0;
  record.length = (uint16_t)(kept * sizeof *addresses);
  record.sample.queue = stack->frames.queue;
  record.sample.progress = stack->frames.progress;
  namer_add_record(namer, &record, (const char *)addresses);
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
