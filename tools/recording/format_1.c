/* Decodes the blocks that release 0.1 wrote. Their layout is fixed here, so that it does not change
 * when event/record.h grows. A field that has been added since then reads as 0. */
#include "event/owners.h"
#include "recording/cursor.h"
#include "recording/decoder.h"

enum { TYPE_COUNT = 31, COUNT_OF_LOOPS = 26 };
enum { HAS_DEPTH = 1, HAS_FLAGS = 2, HAS_TEXT = 4, FIELD_SHIFT = 3 };

/* By the number of the type, ten to a line. */
/* clang-format off */
static const uint8_t field_counts[TYPE_COUNT] = {
    0, 0, 0, 0, 0, 0, 0, 0, 0, 2,
    1, 2, 1, 2, 1, 1, 3, 3, 7, 2,
    3, 2, 1, 1, 3, 1, 1, 1, 4, 13,
    5};
/* clang-format on */

/* Returns the record's text. */
static inline const char *take_changes(struct cursor *cursor, struct record *record) {
  uint64_t mask = take_varint(cursor);
  if (mask >> FIELD_SHIFT >> field_counts[record->type]) {
    cursor->failed = true;
    return "";
  }
  if (mask & HAS_DEPTH)
    record->depth = (uint16_t)take_varint(cursor);
  if (mask & HAS_FLAGS)
    record->flags = (uint16_t)take_varint(cursor);
  for (uint64_t rest = mask >> FIELD_SHIFT; rest; rest &= rest - 1)
    record->field[__builtin_ctzll(rest)] += from_zigzag(take_varint(cursor));
  return mask & HAS_TEXT ? take_text(cursor, record) : "";
}

/* Release 0.1 had no flags for uvtrace's and libuv's code. A NAME's text ends with its module. */
static uint16_t owner_flags(const char *text, size_t length) {
  const char *name = text + length;
  while (name > text && name[-1] && name[-1] != '/')
    name--;
  char module[64];
  snprintf(module, sizeof module, "%.*s", (int)(text + length - name), name);
  if (strcmp(module, "libuvtrace-probe.so") == 0 || strcmp(module, "libuvtrace.so.0.1.0") == 0)
    return NAME_UVTRACE;
  return is_libuv_soname(module) ? NAME_LIBUV : 0;
}

/* Passes on a record whose flags are written differently today. */
static void add_upgraded(struct record record, const char *text, struct record_sink sink) {
  if (record.type == RECORD_NAME)
    record.flags |= owner_flags(text, record.length);
  else if (record.flags == COUNT_OF_LOOPS)
    record.flags = SAVED_COUNT_OF_LOOPS;
  sink.add(sink.context, &record, text);
}

bool decode_format_1_block(const unsigned char *bytes, size_t length, struct record_sink sink) {
  struct record last_of_type[TYPE_COUNT] = {0};
  struct cursor cursor = {bytes, bytes + length};
  for (uint64_t time = 0; cursor.at < cursor.end;) {
    unsigned tag = *cursor.at++, type = tag & ~(unsigned)TAG_CHANGED;
    if (type == RECORD_PAD || type >= TYPE_COUNT)
      return false;
    struct record *record = &last_of_type[type];
    record->type = (uint16_t)type;
    record->length = 0;
    record->time = time += take_varint(&cursor);
    const char *text = tag & TAG_CHANGED ? take_changes(&cursor, record) : "";
    if (cursor.failed || time > INT64_MAX)
      return false;
    if (type == RECORD_NAME || type == RECORD_SAVED_COUNT)
      add_upgraded(*record, text, sink);
    else
      sink.add(sink.context, record, text);
  }
  return true;
}
