/* V8's stack frames.
 *
 * Each has a frame pointer. The word below it is a context if the frame is a JavaScript function's,
 * and otherwise a small even number that gives its type. A run of such frames ends at an entry
 * frame, where C++ called JavaScript, and that holds where the run before it was left. */
#pragma once

#include "runtimes/node/v8/heap.h"

enum { FRAME_CONTEXT = -8, FRAME_FUNCTION = -16, FRAME_BYTECODE = -32, FRAME_OFFSET = -40 };
enum { FRAME_RETURN = 8, ENTRY_PREVIOUS_EXIT = -64, EXIT_STACK_POINTER = -16, MARKER_MAX = 128 };

static inline uint64_t word_at(const struct v8_stack *stack, uint64_t fp, int64_t offset) {
  uint64_t address = fp + (uint64_t)offset, word = 0;
  if (address >= stack->low && address < stack->high && stack->high - address >= sizeof word)
    memcpy(&word, stack->bytes + (address - stack->low), sizeof word);
  return word;
}

/* The caller's frame, or 0. */
static inline uint64_t caller_of(const struct v8_stack *stack, uint64_t fp) {
  uint64_t caller = word_at(stack, fp, 0);
  return caller > fp && caller < stack->high && caller % 8 == 0 ? caller : 0;
}

/* 0 if the frame has no marker. */
static inline int type_of(const struct v8_stack *stack, uint64_t fp) {
  uint64_t marker = word_at(stack, fp, FRAME_CONTEXT);
  return !is_pointer(marker) && marker < MARKER_MAX ? (int)marker / 2 : 0;
}

static inline bool is_javascript(const struct v8_stack *stack, uint64_t fp) {
  return is_pointer(word_at(stack, fp, FRAME_CONTEXT)) &&
         is_pointer(word_at(stack, fp, FRAME_FUNCTION));
}

/* The type after the entry frame's is that of an entry which calls a constructor. */
static inline bool is_entry(const struct v8_reader *reader, const struct v8_stack *stack,
                            uint64_t fp) {
  int type = type_of(stack, fp);
  return type == reader->layout->entry_frame || type == reader->layout->entry_frame + 1;
}

/* walk.c: where JavaScript called C++, for a thread whose frame pointer is unknown or in other use.
 */
uint64_t find_exit_frame(const struct v8_reader *reader, const struct v8_stack *stack);
