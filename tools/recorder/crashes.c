/* Copies the stack of each thread that is waiting in the preload's handler of fatal signals. */
#include "recorder/internal.h"
#include "recorder/remote.h"
#include "recorder/sample.h"

enum { OVERSHOOT_MAX = 64 << 20, RED_ZONE = 4096, MESSAGE_MAX = 1024 };

/* The lowest address, from `address` up, that can be written; 0 if there is none. */
static uint64_t next_writable(const struct buffer *maps, uint64_t address) {
  for (char *line = maps->data; line && *line; line = strchr(line, '\n'), line += line != NULL) {
    uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
    if (end > address && line[2] == 'w')
      return MAX(start, address);
  }
  return 0;
}

/* After an overflow the stack pointer can be beyond the stack's end. Zeros stand for that part. */
static void copy_stack(struct sample *sample) {
  uint64_t pointer = sample->registers[ARCH_STACK_POINTER];
  uint64_t start = next_writable(&sample->maps, pointer);
  if (!start || start - pointer > OVERSHOOT_MAX)
    return;
  size_t gap = start - pointer;
  memset(buffer_room(&sample->stack, gap), 0, gap);
  sample->stack.length = gap;
  sample_append_stack(sample, start, UINT64_MAX);
  if (sample->stack.length == gap)
    buffer_clear(&sample->stack);
}

/* The fault is at the stack pointer, or between that and the end of the stack. */
static bool is_overflow(const struct crash_slot *crash, const struct buffer *maps) {
  uint64_t pointer = crash->registers[ARCH_STACK_POINTER], stack_end = next_writable(maps, pointer);
  return crash->signal == SIGSEGV && crash->code > 0 && crash->address >= pointer - RED_ZONE &&
         crash->address < stack_end && stack_end - pointer < OVERSHOOT_MAX;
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
  copy_stack(sample);
  sample->script = script_stack_open(crash->pid, &sample->maps, false);
  sample_read_script(sample);
  sample->problem = sample->stack.length ? NULL : "the process could not be read";
  sample->flags = SNAPSHOT_OF_CRASH;

  char message[MESSAGE_MAX];
  struct record record = {
      .type = RECORD_CRASH,
      .flags = (crash->is_handled ? CRASH_HANDLED : 0) | (is_bad_call ? CRASH_BAD_CALL : 0) |
               (is_overflow(crash, &sample->maps) ? CRASH_OVERFLOW : 0),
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
