/* Finds where in its source a frame is, for each of V8's tiers: bytecode, baseline code, and
 * optimised code with the functions that it has inlined.
 *
 * V8 keeps these tables for all code only when asked to, and Node always asks. */
#include "runtimes/node/v8/heap.h"

enum { INSTRUCTIONS_CODE = 8 };
enum { PAGE_BITS = 18, CODE_SIZE_MAX = 4 << 20 };

/* Reads the bytes of an array, a batch at a time. */
struct cursor {
  const struct v8_reader *reader;
  uint64_t array;
  int32_t data, length, at, batch_start, batch_end;
  uint8_t batch[256];
};

static void cursor_open(struct cursor *cursor, const struct v8_reader *reader, uint64_t array,
                        int data) {
  *cursor = (struct cursor){reader, array, data, heap_length(reader, array)};
}

static bool next_byte(struct cursor *cursor, uint8_t *byte) {
  if (cursor->at >= cursor->batch_end) {
    int32_t count = MIN(cursor->length - cursor->at, (int32_t)sizeof cursor->batch);
    if (count <= 0 || !heap_read(cursor->reader, cursor->array, cursor->data + cursor->at,
                                 cursor->batch, (size_t)count))
      return false;
    cursor->batch_start = cursor->at;
    cursor->batch_end = cursor->at + count;
  }
  *byte = cursor->batch[cursor->at++ - cursor->batch_start];
  return true;
}

/* Seven bits a byte, the lowest first. */
static bool next_number(struct cursor *cursor, uint64_t *number) {
  uint8_t byte;
  *number = 0;
  for (int shift = 0; shift < 64 && next_byte(cursor, &byte); shift += 7) {
    *number |= (uint64_t)(byte & 127) << shift;
    if (byte < 128)
      return true;
  }
  return false;
}

/* A packed position has a flag in bit 0, then an offset in 30 bits and the number of the inlined
 * call in 16, each plus one so that 0 can mean none. */
static int32_t offset_of(uint64_t packed) {
  return packed & 1 ? NO_POSITION : (int32_t)(packed >> 1 & ((1 << 30) - 1)) - 1;
}

static int inlined_call_of(uint64_t packed) {
  return (int)(packed >> 31 & 0xffff) - 1;
}

/* An entry is the step in the code, above some flags, and the signed step in the position. */
static uint64_t packed_position_at(const struct v8_reader *reader, uint64_t table, int64_t wanted) {
  int flag_bits = reader->layout->version >= 1400 ? 2 : 1;
  uint64_t packed = 0, code_step, step;
  struct cursor cursor;
  cursor_open(&cursor, reader, table, ARRAY_DATA);
  for (int64_t at = -1; next_number(&cursor, &code_step) && next_number(&cursor, &step);) {
    at += (int64_t)(code_step >> flag_bits & INT32_MAX);
    if (at > wanted && packed)
      break;
    packed += step >> 1 ^ -(step & 1);
  }
  return packed;
}

static int32_t position_in_bytecode(const struct v8_reader *reader, uint64_t bytecode,
                                    int64_t offset) {
  uint64_t table = heap_field(reader, bytecode, reader->layout->bytecode_positions);
  /* Code from a cache that another program made may have `undefined` here. */
  return heap_type(reader, table) != reader->layout->type_oddball
             ? offset_of(packed_position_at(reader, table, offset))
             : NO_POSITION;
}

/* A function points to its bytecode, or to baseline code or an interpreter's data that does. The
 * word from the frame is only compared, since it may be anything. */
static bool is_bytecode_of(const struct v8_reader *reader, uint64_t shared, uint64_t word) {
  uint64_t data = heap_field(reader, shared, 8);
  return (word == data || word == heap_field(reader, data, 8) ||
          (heap_type(reader, data) == reader->layout->type_code &&
           word == heap_field(reader, data, 16))) &&
         heap_type(reader, word) == reader->layout->type_bytecode;
}

int32_t position_of_interpreted(const struct v8_reader *reader, uint64_t shared, uint64_t bytecode,
                                uint64_t saved_offset) {
  if ((uint32_t)saved_offset || !is_bytecode_of(reader, shared, bytecode))
    return NO_POSITION;
  /* The interpreter counts from the tagged pointer. */
  return position_in_bytecode(reader, bytecode,
                              small_integer(saved_offset) + 1 - reader->layout->bytecode_data);
}

/* Baseline code's table has the size of its prologue, and then of each bytecode's machine code. */
static int32_t position_in_baseline(const struct v8_reader *reader, uint64_t bytecode,
                                    uint64_t table, uint64_t wanted) {
  enum { EXTRA_WIDE = 1, PREFIXES = 4 };
  const struct v8_layout *layout = reader->layout;
  struct cursor sizes, codes;
  cursor_open(&sizes, reader, table, ARRAY_DATA);
  cursor_open(&codes, reader, bytecode, layout->bytecode_data);
  uint64_t end, size;
  if (!next_number(&sizes, &end) || wanted < end)
    return position_in_bytecode(reader, bytecode, -1);
  while (next_number(&sizes, &size)) {
    if (wanted < (end += size))
      return position_in_bytecode(reader, bytecode, codes.at);
    uint8_t code = 0;
    unsigned row = 0;
    if (next_byte(&codes, &code) && code < PREFIXES) {
      row = code % 2 == EXTRA_WIDE ? 2 : 1;
      next_byte(&codes, &code);
    }
    if (code >= layout->bytecode_count)
      break;
    codes.at += layout->bytecode_sizes[row * layout->bytecode_count + code] - 1;
  }
  return NO_POSITION;
}

/* The maps of V8's own types lie together in one read-only page. Nothing else is looked at here,
 * because in the probe a wrong pointer would be a crash. */
static uint64_t find_instructions_map(const struct v8_reader *reader, uint64_t shared) {
  uint64_t known = heap_field(reader, shared, 0), map_of_maps = heap_field(reader, known, 0);
  uint64_t page = known >> PAGE_BITS << PAGE_BITS, first;
  for (uint64_t map = page + 1; map >> PAGE_BITS == page >> PAGE_BITS; map += 8) {
    uint16_t type;
    if (!heap_read(reader, map, 0, &first, sizeof first))
      break;
    if (first == map_of_maps && heap_read(reader, map, 12, &type, sizeof type) &&
        type == reader->layout->type_instructions)
      return map;
  }
  return 0;
}

/* Machine code follows a header that begins with its map, so the nearest one before `pc` is its. */
static uint64_t find_code(struct v8_reader *reader, uint64_t shared, uint64_t pc) {
  if (!reader->instructions_map)
    reader->instructions_map = find_instructions_map(reader, shared);
  uint64_t words[64], first = pc & -sizeof words;
  for (uint64_t batch = first; reader->instructions_map && first - batch < CODE_SIZE_MAX;
       batch -= sizeof words) {
    if (!heap_read(reader, batch + 1, 0, words, sizeof words))
      break;
    for (size_t i = COUNT_OF(words); i--;) {
      uint64_t object = batch + i * 8 + 1;
      if (words[i] != reader->instructions_map || object > pc)
        continue;
      uint64_t code = heap_field(reader, object, INSTRUCTIONS_CODE);
      return heap_type(reader, code) == reader->layout->type_code ? code : 0;
    }
  }
  return 0;
}

/* From V8 12 the function is behind a wrapper. */
static uint64_t unwrap(const struct v8_reader *reader, uint64_t value) {
  value &= ~UINT64_C(2);
  return heap_type(reader, value) == reader->layout->type_shared ? value
                                                                 : heap_field(reader, value, 8);
}

static unsigned expand_inlined(const struct v8_reader *reader, uint64_t shared, uint64_t data,
                               uint64_t packed, struct position positions[POSITIONS_MAX]) {
  uint64_t calls = heap_item(reader, data, reader->layout->inlining_positions);
  uint64_t functions = heap_item(reader, data, reader->layout->inlining_literals);
  int32_t size = heap_length(reader, calls);
  unsigned count = 0;
  while (count < POSITIONS_MAX - 1 && inlined_call_of(packed) >= 0) {
    struct {
      uint64_t position;
      int32_t function; /* -1 for the function itself */
    } call;
    int64_t at = inlined_call_of(packed) * (int64_t)sizeof call;
    if (at >= size || !heap_read(reader, calls, ARRAY_DATA + at, &call, sizeof call))
      break;
    uint64_t inlined =
        call.function < 0 ? shared : unwrap(reader, heap_item(reader, functions, call.function));
    if (heap_type(reader, inlined) == reader->layout->type_shared)
      positions[count++] = (struct position){inlined, offset_of(packed)};
    packed = call.position;
  }
  positions[count] =
      (struct position){shared, inlined_call_of(packed) < 0 ? offset_of(packed) : NO_POSITION};
  return count + 1;
}

unsigned positions_of_compiled(struct v8_reader *reader, uint64_t shared, uint64_t pc,
                               uint64_t bytecode, struct position positions[POSITIONS_MAX]) {
  const struct v8_layout *layout = reader->layout;
  uint64_t code = find_code(reader, shared, pc);
  /* Before V8 11.4 a table of relocations comes first. */
  int64_t first = layout->version < 1104 ? 16 : 8;
  uint64_t data = heap_field(reader, code, first), table = heap_field(reader, code, first + 8);
  uint64_t offset = pc - heap_field(reader, code, layout->code_start);
  positions[0] = (struct position){shared, NO_POSITION};
  if (heap_type(reader, data) == layout->type_bytecode) {
    if (data == bytecode)
      positions[0].offset = position_in_baseline(reader, bytecode, table, offset);
  } else if (code && unwrap(reader, heap_item(reader, data, layout->inlining_function)) == shared) {
    return expand_inlined(reader, shared, data, packed_position_at(reader, table, (int64_t)offset),
                          positions);
  }
  return 1;
}
