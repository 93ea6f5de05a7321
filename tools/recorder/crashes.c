/* Copies the stack of each thread that is waiting in the preload's handler of fatal signals. */
#include "recorder/internal.h"
#include "recorder/remote.h"
#include "recorder/sample.h"

#include <errno.h>

enum { OVERSHOOT_MAX = 64 << 20, RED_ZONE = 4096, SMALLEST_PAGE = 4096, MESSAGE_MAX = 1024 };

/* The lowest address of the stack, from `pointer` up; 0 if there is none. From glibc 2.42 a
 * thread's guard pages lie inside its stack's mapping, and differ only in that they cannot be read.
 */
static uint64_t find_stack_end(const struct remote *remote, uint64_t pointer) {
  for (size_t i = 0; i < remote->count; i++) {
    const struct remote_mapping *mapping = &remote->mappings[i];
    char byte;
    for (uint64_t at = MAX(mapping->start, pointer);
         mapping->is_writable && at < mapping->end && at - pointer < OVERSHOOT_MAX;
         at = (at | (SMALLEST_PAGE - 1)) + 1)
      if (remote_read(remote, at, &byte, 1) || errno != EFAULT)
        return at;
  }
  return 0;
}

/* After an overflow the stack pointer can be beyond the stack's end. Zeros stand for that part. */
static void copy_stack(struct sample *sample, uint64_t stack_end) {
  size_t gap = stack_end - sample->registers[ARCH_STACK_POINTER];
  memset(buffer_room(&sample->stack, gap), 0, gap);
  sample->stack.length = gap;
  sample_append_stack(sample, stack_end, UINT64_MAX);
  if (sample->stack.length == gap)
    buffer_clear(&sample->stack);
}

/* The fault is at the stack pointer, or between that and the end of the stack. */
static bool is_overflow(const struct crash_slot *crash, uint64_t stack_end) {
  return crash->signal == SIGSEGV && crash->code > 0 && crash->address < stack_end &&
         crash->address >= crash->registers[ARCH_STACK_POINTER] - RED_ZONE;
}

/* glibc keeps the text of a failed assertion, or of malloc's complaint, for debuggers. */
static size_t read_abort_message(const struct remote *remote, char text[MESSAGE_MAX]) {
  static const char symbol[] = "__abort_msg";
  struct remote_module libc;
  uint64_t message;
  if (!remote_find_module(remote, symbol, &libc) ||
      !remote_read(remote, remote_find_symbol(&libc, symbol, NULL), &message, sizeof message) ||
      !remote_read(remote, message + sizeof(unsigned), text, MESSAGE_MAX))
    return 0;
  size_t length = strnlen(text, MESSAGE_MAX);
  return length - (length && text[length - 1] == '\n');
}

static void add_crash(struct rings *rings, struct collection *collection,
                      const struct crash_slot *crash) {
  struct sample *sample = NEW(struct sample);
  struct remote remote;
  *sample = (struct sample){.pid = crash->pid, .tid = crash->tid, .has_all_registers = true};
  memcpy(sample->registers, crash->registers, sizeof sample->registers);
  read_thread_file(crash->pid, crash->tid, "maps", &sample->maps);
  remote_open(&remote, crash->tid, &sample->maps);

  /* No table tells how to unwind from an address that holds no code, but its caller is known. */
  uint64_t *registers = sample->registers, top = 0;
  bool is_bad_call = crash->signal == SIGSEGV && crash->code > 0 &&
                     crash->address == registers[ARCH_PROGRAM_COUNTER];
  if (is_bad_call && remote_read(&remote, registers[ARCH_STACK_POINTER], &top, sizeof top))
    arch_undo_call(registers, top);
  uint64_t stack_end = find_stack_end(&remote, registers[ARCH_STACK_POINTER]);
  if (stack_end)
    copy_stack(sample, stack_end);
  sample->script = script_stack_open(crash->pid, &sample->maps, false);
  sample_read_script(sample);
  sample->problem = sample->stack.length ? NULL : "the process could not be read";
  sample->flags = SNAPSHOT_OF_CRASH;

  char message[MESSAGE_MAX];
  struct record record = {
      .type = RECORD_CRASH,
      .flags = (crash->is_handled ? CRASH_HANDLED : 0) | (is_bad_call ? CRASH_BAD_CALL : 0) |
               (is_overflow(crash, stack_end) ? CRASH_OVERFLOW : 0),
      .length = (uint16_t)(crash->signal == SIGABRT ? read_abort_message(&remote, message) : 0),
      .time = rings_now(rings).ticks,
      .crash = {(uint64_t)crash->signal, (uint64_t)crash->code, crash->address,
                (uint64_t)crash->sender}};
  remote_close(&remote);
  collection_add(collection, crash->pid, crash->tid,
                 (struct record){.type = RECORD_SNAPSHOT, .time = record.time - 1}, NULL)
      ->sample = sample;
  collection_add(collection, crash->pid, crash->tid, record, message);
}

void crashes_collect(struct rings *rings, struct collection *collection) {
  for (struct crash_slot *slot = rings->session->crashes;
       slot < rings->session->crashes + CRASH_SLOTS; slot++) {
    if (slot->state != CRASH_SLOT_FILLED)
      continue;
    struct crash_slot copy = *slot; /* the program can write to the slot */
    add_crash(rings, collection, &copy);
    slot->state = CRASH_SLOT_FREE;
  }
}
