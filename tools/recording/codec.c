/* Records to bytes and back. */
#include "recording/format.h"

#include <zlib.h>

enum { TAG_CHANGED = 0x80, VARINT_MAX = 10 };
enum { CHANGED_DEPTH = 1, CHANGED_FLAGS = 2, HAS_TEXT = 4, CHANGED_FIELD = 8 /* and upwards */ };

uint32_t checksum_of(const void *bytes, size_t length) {
  return (uint32_t)crc32_z(0, bytes, length);
}

static inline unsigned char *write_varint(unsigned char *at, uint64_t number) {
  for (; number >= 0x80; number >>= 7)
    *at++ = (unsigned char)(number | 0x80);
  *at++ = (unsigned char)number;
  return at;
}

void encode_record(struct codec *codec, struct buffer *block, const struct record *record,
                   const char *text) {
  struct record *last = &codec->last[record->type];
  unsigned fields = record_fields[record->type];
  unsigned changed = (record->depth != last->depth ? CHANGED_DEPTH : 0) |
                     (record->flags != last->flags ? CHANGED_FLAGS : 0) |
                     (record->length ? HAS_TEXT : 0);
  for (unsigned i = 0; i < fields; i++)
    changed |= record->field[i] != last->field[i] ? (unsigned)CHANGED_FIELD << i : 0;

  unsigned char *at =
      (unsigned char *)buffer_room(block, (size_t)VARINT_MAX * (fields + 6) + record->length);
  *at++ = (unsigned char)(record->type | (changed ? TAG_CHANGED : 0));
  at = write_varint(at, record->time - MIN(record->time, codec->time));
  codec->time = MAX(record->time, codec->time);
  if (changed) {
    at = write_varint(at, changed);
    if (changed & CHANGED_DEPTH)
      at = write_varint(at, last->depth = record->depth);
    if (changed & CHANGED_FLAGS)
      at = write_varint(at, last->flags = record->flags);
    for (unsigned rest = changed / CHANGED_FIELD; rest; rest &= rest - 1) {
      int i = __builtin_ctz(rest);
      uint64_t difference = record->field[i] - last->field[i];
      at = write_varint(at, difference << 1 ^ (0 - (difference >> 63)));
      last->field[i] = record->field[i];
    }
    if (changed & HAS_TEXT)
      at = mempcpy(write_varint(at, record->length), text, record->length);
  }
  block->length = (size_t)((char *)at - block->data);
}

void seal_block(struct codec *codec, struct buffer *block, struct buffer *out) {
  if (!block->length)
    return;
  struct block_header header = {(uint32_t)block->length, ~(uint32_t)block->length,
                                checksum_of(block->data, block->length)};
  append_bytes(out, &header, sizeof header);
  append_bytes(out, block->data, block->length);
  block->length = 0;
  memset(codec, 0, sizeof *codec);
}

struct cursor {
  const unsigned char *at, *end;
  bool failed;
};

static inline uint64_t take_varint(struct cursor *cursor) {
  uint64_t number = 0;
  for (unsigned shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
    number |= (uint64_t)(*cursor->at & 0x7f) << shift;
    if (*cursor->at++ < 0x80)
      return number;
  }
  cursor->failed = true;
  return 0;
}

static inline const char *take_changes(struct cursor *cursor, struct record *record) {
  uint64_t changed = take_varint(cursor);
  if (changed / CHANGED_FIELD >> record_fields[record->type]) {
    cursor->failed = true;
    return NULL;
  }
  if (changed & CHANGED_DEPTH)
    record->depth = (uint16_t)take_varint(cursor);
  if (changed & CHANGED_FLAGS)
    record->flags = (uint16_t)take_varint(cursor);
  for (uint64_t rest = changed / CHANGED_FIELD; rest; rest &= rest - 1) {
    uint64_t folded = take_varint(cursor);
    record->field[__builtin_ctzll(rest)] += folded >> 1 ^ (0 - (folded & 1));
  }
  uint64_t length = changed & HAS_TEXT ? take_varint(cursor) : 0;
  cursor->failed |= length > RECORD_MAX_TEXT || length > (uint64_t)(cursor->end - cursor->at);
  const char *text = (const char *)cursor->at;
  record->length = cursor->failed ? 0 : (uint16_t)length;
  cursor->at += record->length;
  return text;
}

bool decode_block(const unsigned char *bytes, size_t length, struct record_sink sink) {
  struct codec codec = {0};
  struct cursor cursor = {bytes, bytes + length};
  while (cursor.at < cursor.end) {
    unsigned tag = *cursor.at++, type = tag & ~(unsigned)TAG_CHANGED;
    if (type == RECORD_PAD || type >= RECORD_COUNT)
      return false;
    struct record *record = &codec.last[type];
    record->type = (uint16_t)type;
    record->length = 0;
    record->time = codec.time += take_varint(&cursor);
    const char *text = tag & TAG_CHANGED ? take_changes(&cursor, record) : "";
    if (cursor.failed || record->time > INT64_MAX)
      return false;
    sink.add(sink.context, record, text);
  }
  return true;
}
