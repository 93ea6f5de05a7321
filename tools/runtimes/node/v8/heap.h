/* V8's objects, as the files of this folder read them. A value is a tagged word: a pointer with 1
 * added, or a small integer in the upper half. What cannot be read is 0, and has no type. */
#pragma once

#include "base/memory.h"
#include "runtimes/node/v8/v8.h"

/* These are the same in every version that v8_layout_load accepts. */
enum { ARRAY_LENGTH = 8, ARRAY_DATA = 16, STRING_LENGTH = 12, NO_TYPE = 0xffff };

/* heap.c */
static inline bool is_pointer(uint64_t value) {
  return value & 1;
}

static inline int32_t small_integer(uint64_t value) {
  return (int32_t)(value >> 32);
}

bool heap_read(const struct v8_reader *reader, uint64_t object, int64_t offset, void *into,
               size_t size);
uint64_t heap_field(const struct v8_reader *reader, uint64_t object, int64_t offset);
int heap_type(const struct v8_reader *reader, uint64_t value);
int32_t heap_length(const struct v8_reader *reader, uint64_t array); /* 0 if it is no array */
uint64_t heap_item(const struct v8_reader *reader, uint64_t array, int64_t index);

/* A function object's SharedFunctionInfo: what all its closures have in common. */
uint64_t heap_shared_of(const struct v8_reader *reader, uint64_t function);

uint32_t string_length(const struct v8_reader *reader, uint64_t value); /* 0 if it is no string */
bool string_read(const struct v8_reader *reader, uint64_t string, uint32_t start, uint32_t count,
                 uint16_t *into);
/* Writes UTF-8 from `*position` on, as much as fits, and advances that. Returns the bytes used. */
size_t string_to_utf8(const struct v8_reader *reader, uint64_t string, uint32_t *position,
                      char *into, size_t room);

/* positions.c */
enum { NO_POSITION = -1, POSITIONS_MAX = 16 };

struct position {
  uint64_t shared;
  int32_t offset; /* in the script's source */
};

/* Where a frame of the function `shared` is, with the functions inlined there first. The offset is
 * NO_POSITION if `pc` is not in that function's code. */
unsigned positions_of_compiled(struct v8_reader *reader, uint64_t shared, uint64_t pc,
                               uint64_t bytecode, struct position positions[POSITIONS_MAX]);
int32_t position_of_interpreted(const struct v8_reader *reader, uint64_t shared, uint64_t bytecode,
                                uint64_t saved_offset);

/* places.c. V8's builtins have no script, and so no place. */
uint64_t place_of(struct v8_reader *reader, struct position position);
bool function_is_named(const struct v8_reader *reader, uint64_t shared, const char *name);
