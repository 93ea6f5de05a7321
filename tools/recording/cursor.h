/* Takes numbers and texts from bytes that cannot be trusted. */
#pragma once

#include "event/record.h"

/* After a failure, the values that come back are meaningless but harmless. */
struct cursor {
  const unsigned char *at, *end;
  bool failed;
};

static inline uint64_t take_varint(struct cursor *cursor) {
  if (__builtin_expect(cursor->at < cursor->end && *cursor->at < 0x80, 1))
    return *cursor->at++;
  uint64_t number = 0;
  for (unsigned shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
    number |= (uint64_t)(*cursor->at & 0x7f) << shift;
    if (*cursor->at++ < 0x80)
      return number;
  }
  cursor->failed = true;
  return 0;
}

/* Sets the record's length, and returns its text. */
static inline const char *take_text(struct cursor *cursor, struct record *record) {
  uint64_t length = take_varint(cursor);
  cursor->failed |= length > RECORD_MAX_TEXT || length > (uint64_t)(cursor->end - cursor->at);
  const char *text = (const char *)cursor->at;
  record->length = cursor->failed ? 0 : (uint16_t)length;
  cursor->at += record->length;
  return text;
}
