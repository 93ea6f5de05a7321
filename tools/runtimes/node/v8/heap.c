/* Reads V8's objects and strings. */
#include "runtimes/node/v8/heap.h"

enum { MAP_TYPE = 12, FUNCTION_TYPES = 20, BOUND_TARGET = 24 };

/* The bits of a string's type, and the fields of each form of string. */
enum { FIRST_NON_STRING = 128, STRING_FORM = 7, STRING_ONE_BYTE = 8, STRING_UNCACHED = 16 };
enum { STRING_FLAT = 0, STRING_JOINED = 1, STRING_EXTERNAL = 2, STRING_SLICE = 3 };
enum { STRING_FIRST = 16, STRING_SECOND = 24 };

bool heap_read(const struct v8_reader *reader, uint64_t object, int64_t offset, void *into,
               size_t size) {
  /* A weak reference has 3 added in place of 1, and is 3 alone once it has been cleared. */
  return is_pointer(object) && object > 3 &&
         reader->memory.read(reader->memory.context, (object & ~UINT64_C(3)) + (uint64_t)offset,
                             into, size);
}

uint64_t heap_field(const struct v8_reader *reader, uint64_t object, int64_t offset) {
  uint64_t value;
  return heap_read(reader, object, offset, &value, sizeof value) ? value : 0;
}

int heap_type(const struct v8_reader *reader, uint64_t value) {
  uint16_t type;
  uint64_t map = heap_field(reader, value, 0);
  /* While the collector moves an object, the old copy has the new address in place of its map. */
  if (map && !is_pointer(map))
    map = heap_field(reader, map + 1, 0);
  return heap_read(reader, map, MAP_TYPE, &type, sizeof type) ? type : NO_TYPE;
}

int32_t heap_length(const struct v8_reader *reader, uint64_t array) {
  uint64_t length = heap_field(reader, array, ARRAY_LENGTH);
  return (uint32_t)length ? 0 : small_integer(length);
}

uint64_t heap_item(const struct v8_reader *reader, uint64_t array, int64_t index) {
  return index >= 0 && index < heap_length(reader, array)
             ? heap_field(reader, array, ARRAY_DATA + index * 8)
             : 0;
}

uint64_t heap_shared_of(const struct v8_reader *reader, uint64_t function) {
  const struct v8_layout *layout = reader->layout;
  for (int depth = 0; depth < 8 && heap_type(reader, function) == layout->type_first_function;
       depth++)
    function = heap_field(reader, function, BOUND_TARGET);
  int type = heap_type(reader, function);
  if (type < layout->type_first_function || type > layout->type_first_function + FUNCTION_TYPES)
    return 0;
  uint64_t shared = heap_field(reader, function, layout->function_shared);
  return heap_type(reader, shared) == layout->type_shared ? shared : 0;
}

uint32_t string_length(const struct v8_reader *reader, uint64_t value) {
  uint32_t length;
  return heap_type(reader, value) < FIRST_NON_STRING &&
                 heap_read(reader, value, STRING_LENGTH, &length, sizeof length)
             ? length
             : 0;
}

static bool read_characters(const struct v8_reader *reader, uint64_t string, int type,
                            uint32_t start, uint32_t count, uint16_t *into) {
  uint64_t data = string - 1 + STRING_FIRST;
  /* An external string has a pointer to its characters, or its C++ resource has, after the table
   * of virtual functions. */
  if ((type & STRING_FORM) == STRING_EXTERNAL)
    data = type & STRING_UNCACHED
               ? heap_field(reader, heap_field(reader, string, STRING_FIRST) + 1, 8)
               : heap_field(reader, string, STRING_SECOND);
  size_t width = type & STRING_ONE_BYTE ? 1 : 2;
  if (!data ||
      !reader->memory.read(reader->memory.context, data + start * width, into, count * width))
    return false;
  for (uint32_t i = count; width == 1 && i--;)
    into[i] = ((const uint8_t *)into)[i];
  return true;
}

/* A string that is being moved must be read at its new place, because it can have another form
 * there: the collector replaces a joined string that has only one part by that part. */
static uint64_t current_copy(const struct v8_reader *reader, uint64_t string) {
  uint64_t map = heap_field(reader, string, 0);
  return map && !is_pointer(map) ? map + 1 : string;
}

bool string_read(const struct v8_reader *reader, uint64_t string, uint32_t start, uint32_t count,
                 uint16_t *into) {
  enum { STEPS_MAX = 1024 };
  /* Each round goes down from the whole string to the piece that holds `start`. */
  uint64_t piece = string;
  uint32_t at = start, wanted = count;
  for (int step = 0; count && step < STEPS_MAX; step++) {
    piece = current_copy(reader, piece);
    int type = heap_type(reader, piece), form = type & STRING_FORM;
    uint32_t length = string_length(reader, piece);
    if (at >= length)
      return false;
    wanted = MIN(wanted, length - at);
    if (form == STRING_FLAT || form == STRING_EXTERNAL) {
      if (!read_characters(reader, piece, type, at, wanted, into))
        return false;
      into += wanted;
      at = start += wanted;
      wanted = count -= wanted;
      piece = string;
      continue;
    }
    uint64_t first = heap_field(reader, piece, STRING_FIRST);
    if (form == STRING_SLICE)
      at += (uint32_t)small_integer(heap_field(reader, piece, STRING_SECOND));
    if (form == STRING_JOINED && at >= string_length(reader, first)) {
      at -= string_length(reader, first);
      first = heap_field(reader, piece, STRING_SECOND);
    }
    piece = first;
  }
  return count == 0;
}

static size_t encode_utf8(uint32_t c, char *into) {
  size_t length = c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
  for (size_t i = length - 1; i > 0; i--, c >>= 6)
    into[i] = (char)(0x80 | (c & 63));
  into[0] = (char)(length == 1 ? c : 0xff00U >> length | c);
  return length;
}

size_t string_to_utf8(const struct v8_reader *reader, uint64_t string, uint32_t *position,
                      char *into, size_t room) {
  uint32_t length = string_length(reader, string);
  size_t used = 0;
  while (*position < length && room - used >= 4) {
    uint16_t units[256];
    uint32_t count = MIN(length - *position, COUNT_OF(units)), i = 0;
    if (!string_read(reader, string, *position, count, units))
      break;
    /* The last unit of a full batch may be the first half of a pair. */
    for (; i < MIN(count, COUNT_OF(units) - 1) && room - used >= 4; i++) {
      uint32_t c = units[i];
      if (c >> 10 == 0xd800 >> 10 && i + 1 < count && units[i + 1] >> 10 == 0xdc00 >> 10)
        c = 0x10000 + ((c & 1023) << 10 | (units[++i] & 1023));
      used += encode_utf8(c ? c : ' ', into + used);
    }
    *position += i;
  }
  return used;
}
