/* Follows V8's frames up a stack. */
#include "runtimes/node/v8/frames.h"

/* A long stack keeps its last slots for the user's own frames. It is followed only so far. */
enum { SLOTS_FOR_USERS = 16, DEPTH_MAX = 4096 };

bool v8_is_frame(const struct v8_reader *reader, const struct v8_stack *stack, uint64_t fp) {
  for (int depth = 0; fp && (type_of(stack, fp) || is_javascript(stack, fp)); depth++) {
    if (is_entry(reader, stack, fp) || depth == DEPTH_MAX)
      return true;
    fp = caller_of(stack, fp);
  }
  return false;
}

/* Recursion is listed once. */
static void add(struct v8_frames *frames, uint64_t address) {
  bool is_users = address & SCRIPT_ADDRESS_BIT && v8_place_is_users(address);
  if (address && frames->count + (is_users ? 0 : SLOTS_FOR_USERS) < frames->capacity &&
      (!frames->count || frames->addresses[frames->count - 1] != address))
    frames->addresses[frames->count++] = address;
  if (is_users && frames->stops_at_users)
    frames->capacity = frames->count;
}

static bool is_compiled(const struct v8_reader *reader, uint64_t pc) {
  return reader->memory.is_compiled_code(reader->memory.context, pc);
}

/* `pc` is a return address, so the byte before it is in the call. */
static unsigned find_positions(struct v8_reader *reader, const struct v8_stack *stack,
                               uint64_t shared, uint64_t pc, uint64_t fp,
                               struct position positions[POSITIONS_MAX]) {
  uint64_t bytecode = word_at(stack, fp, FRAME_BYTECODE);
  unsigned count = 1;
  positions[0] = (struct position){shared, NO_POSITION};
  if (is_compiled(reader, pc))
    count = positions_of_compiled(reader, shared, pc - 1, bytecode, positions);
  if (count == 1 && positions[0].offset == NO_POSITION)
    positions[0].offset =
        position_of_interpreted(reader, shared, bytecode, word_at(stack, fp, FRAME_OFFSET));
  return count;
}

static void add_javascript(struct v8_reader *reader, const struct v8_stack *stack, uint64_t pc,
                           uint64_t fp, struct v8_frames *frames) {
  uint64_t shared = heap_shared_of(reader, word_at(stack, fp, FRAME_FUNCTION));
  if (!shared)
    return;
  /* All interpreted frames are at the same few addresses. */
  uint64_t offset = word_at(stack, fp, FRAME_OFFSET);
  uint64_t key = mix(mix(mix(mix(0, reader->epoch), shared + frames->names_functions), pc),
                     (uint32_t)offset ? 0 : offset);
  struct v8_known_frame *known = &reader->frames[key % V8_FRAMES_KEPT];
  if (known->key == key) {
    for (int i = 0; i < V8_INLINED_KEPT; i++)
      add(frames, known->places[i]);
    return;
  }
  struct position positions[POSITIONS_MAX];
  unsigned count = find_positions(reader, stack, shared, pc, fp, positions);
  *known = (struct v8_known_frame){count <= V8_INLINED_KEPT ? key : 0};
  for (unsigned i = 0; i < count; i++) {
    if (frames->names_functions)
      positions[i].offset = NO_POSITION;
    add(frames, known->places[i % V8_INLINED_KEPT] = place_of(reader, positions[i]));
  }
}

/* The C++ frames from an entry frame up to `end`, as far as they have frame pointers. */
static void add_native(const struct v8_reader *reader, const struct v8_stack *stack, uint64_t fp,
                       uint64_t end, struct v8_frames *frames) {
  for (; frames->is_native_code && fp && fp < end; fp = caller_of(stack, fp)) {
    uint64_t pc = word_at(stack, fp, FRAME_RETURN);
    if (!frames->is_native_code(reader->memory.context, pc))
      return;
    add(frames, pc);
  }
}

void v8_walk(struct v8_reader *reader, const struct v8_stack *stack, uint64_t pc, uint64_t fp,
             struct v8_frames *frames) {
  bool was_wasm = false;
  for (int depth = 0; fp && depth < DEPTH_MAX && frames->count < frames->capacity; depth++) {
    if (is_entry(reader, stack, fp)) {
      uint64_t exit = word_at(stack, fp, ENTRY_PREVIOUS_EXIT);
      bool has_more = exit > fp && type_of(stack, exit) && v8_is_frame(reader, stack, exit);
      add_native(reader, stack, fp, has_more ? exit : stack->high, frames);
      fp = has_more ? exit : 0;
      continue;
    }
    if (is_javascript(stack, fp))
      add_javascript(reader, stack, pc, fp, frames);
    else if (type_of(stack, fp) == reader->layout->wasm_frame && !was_wasm)
      add(frames, v8_place_from_text(reader, "(WebAssembly)", "", 0, 0));
    was_wasm = type_of(stack, fp) == reader->layout->wasm_frame;
    pc = word_at(stack, fp, FRAME_RETURN);
    fp = caller_of(stack, fp);
  }
}

static uint64_t checked_shared_of(const struct v8_reader *reader, const struct v8_stack *stack,
                                  uint64_t fp) {
  return is_javascript(stack, fp) && v8_is_frame(reader, stack, fp)
             ? heap_shared_of(reader, word_at(stack, fp, FRAME_FUNCTION))
             : 0;
}

/* A function may have called code that has built no frame, or not yet. The address to which that
 * returns is then near the top of the stack. */
static uint64_t find_return_address(struct v8_reader *reader, const struct v8_stack *stack,
                                    uint64_t pc, uint64_t fp) {
  enum { WORDS_MAX = 32 };
  uint64_t shared = checked_shared_of(reader, stack, fp), candidate = pc;
  for (int i = 0; i <= WORDS_MAX && stack->low + (uint64_t)i * 8 < fp; i++) {
    struct position positions[POSITIONS_MAX];
    if (is_compiled(reader, candidate) &&
        (positions_of_compiled(reader, shared, candidate - 1, word_at(stack, fp, FRAME_BYTECODE),
                               positions) > 1 ||
         positions[0].offset != NO_POSITION))
      return candidate;
    candidate = word_at(stack, stack->low, (int64_t)i * 8);
  }
  return pc;
}

uint64_t find_exit_frame(const struct v8_reader *reader, const struct v8_stack *stack) {
  for (uint64_t fp = (stack->low + 7) / 8 * 8; fp < stack->high; fp += 8) {
    uint64_t sp = word_at(stack, fp, EXIT_STACK_POINTER), caller = fp;
    if (!type_of(stack, fp) || sp <= stack->low || sp >= fp)
      continue;
    while (caller && type_of(stack, caller) && !is_entry(reader, stack, caller))
      caller = caller_of(stack, caller);
    if (checked_shared_of(reader, stack, caller))
      return fp;
  }
  return 0;
}

static uint64_t walk_from_any_frame(struct v8_reader *reader, const struct v8_stack *stack,
                                    uint64_t pc, uint64_t fp, struct v8_frames *frames) {
  const char *innermost = NULL;
  for (; fp; pc = word_at(stack, fp, FRAME_RETURN), fp = caller_of(stack, fp)) {
    if (checked_shared_of(reader, stack, fp))
      break;
    if (is_compiled(reader, pc) && type_of(stack, fp) == reader->layout->regexp_frame)
      innermost = "(regular expression)";
    if (is_compiled(reader, pc) && type_of(stack, fp) == reader->layout->wasm_frame)
      innermost = "(WebAssembly)";
  }
  if (!fp)
    return 0;
  if (innermost)
    add(frames, v8_place_from_text(reader, innermost, "", 0, 0));
  v8_walk(reader, stack, find_return_address(reader, stack, pc, fp), fp, frames);
  return pc;
}

uint64_t v8_walk_stopped(struct v8_reader *reader, const struct v8_stack *stack, uint64_t pc,
                         uint64_t fp, struct v8_frames *frames) {
  reader->epoch++;
  /* One is added because every other address here is that of the instruction after a call. */
  uint64_t found = walk_from_any_frame(reader, stack, pc + 1, fp, frames);
  return found == pc + 1 ? pc
         : found         ? found
                 : walk_from_any_frame(reader, stack, 0, find_exit_frame(reader, stack), frames);
}
