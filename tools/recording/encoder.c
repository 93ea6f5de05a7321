/* Turns records into compressed blocks. */
#include "recording/encoder.h"

#include "base/errors.h"

enum { VARINT_MAX = 10, HEADER_MAX = 6 * VARINT_MAX, SLOT_PROBES = 4 };

/* Below 0, zstd builds no Huffman table. For the small blocks of a server, that is most of its
 * time. */
enum { COMPRESSION_LEVEL = -5 };

static inline char *write_varint(char *at, uint64_t number) {
  for (; __builtin_expect(number >= 0x80, 0); number >>= 7)
    *at++ = (char)(number | 0x80);
  *at++ = (char)number;
  return at;
}

/* The slot that has this key, or else a free one, or else one to take over. */
static inline unsigned find_slot(const struct encoder *encoder, uint64_t key) {
  unsigned home = (unsigned)(key * UINT64_C(0x9e3779b97f4a7c15) >> 57);
  if (__builtin_expect(encoder->keys[home] == key, 1))
    return home;
  for (unsigned i = 0; i < SLOT_PROBES; i++) {
    unsigned slot = (home + i) % SLOT_COUNT;
    if (encoder->keys[slot] == key || !encoder->keys[slot])
      return slot;
  }
  return home;
}

/* Where the two parts of the open block go on. It is kept in registers over a run of records. */
struct position {
  char *records, *times;
  uint64_t time;
};

static inline struct position make_room(struct encoder *encoder, size_t for_records,
                                        size_t for_times) {
  return (struct position){buffer_room(&encoder->records, for_records),
                           buffer_room(&encoder->times, for_times), encoder->time};
}

static inline void keep_position(struct encoder *encoder, struct position at) {
  encoder->records.length = (size_t)(at.records - encoder->records.data);
  encoder->times.length = (size_t)(at.times - encoder->times.data);
  encoder->time = at.time;
}

/* Takes at most VARINT_MAX bytes for each field, the text, and HEADER_MAX. Returns the record's
 * size. */
static inline __attribute__((always_inline)) size_t
encode(struct encoder *encoder, struct position *at, const struct record *record, unsigned type,
       const char *text, size_t length) {
  uint64_t gap = record->time - MIN(record->time, at->time);
  at->time += gap;
  at->times = write_varint(at->times, gap);

  uint64_t key = record_header(type, record->depth, record->flags);
  unsigned slot = find_slot(encoder, key);
  uint64_t *last = encoder->fields[slot], mask = length ? MASK_TEXT : 0;
  if (__builtin_expect(encoder->keys[slot] != key, 0)) {
    encoder->keys[slot] = key;
    memset(last, 0, sizeof encoder->fields[slot]);
    mask |= MASK_NEW_HEADER;
  }
  for (unsigned i = 0; i < record_fields[type]; i++)
    mask |= (uint64_t)(record->field[i] != last[i]) << (MASK_FIELD_SHIFT + i);

  char *out = at->records;
  *out++ = (char)(slot | (mask ? TAG_CHANGED : 0));
  if (mask) {
    out = write_varint(out, mask);
    if (mask & MASK_NEW_HEADER)
      out = write_varint(write_varint(write_varint(out, type), record->depth), record->flags);
    for (uint64_t rest = mask >> MASK_FIELD_SHIFT; rest; rest &= rest - 1) {
      int i = __builtin_ctzll(rest);
      out = write_varint(out, to_zigzag(record->field[i] - last[i]));
      last[i] = record->field[i];
    }
    if (length)
      out = mempcpy(write_varint(out, length), text, length);
  }
  at->records = out;
  return record_size(type, 0);
}

void encode_record(struct encoder *encoder, const struct record *record, const char *text) {
  struct position at = make_room(
      encoder, HEADER_MAX + (size_t)VARINT_MAX * record_fields[record->type] + record->length,
      VARINT_MAX);
  encode(encoder, &at, record, record->type, text, record->length);
  keep_position(encoder, at);
}

/* Each type has a case of its own, in which the compiler knows the number of fields. */
void encode_run(struct encoder *encoder, struct record_run run) {
  struct position at =
      make_room(encoder, run.count * (HEADER_MAX + (size_t)VARINT_MAX * record_fields[RECORD_CALL]),
                run.count * VARINT_MAX);
  const char *next = (const char *)run.first;
  for (size_t i = 0; i < run.count; i++) {
    const struct record *record = (const struct record *)(const void *)next;
    switch (record->type) {
#define X(id) \
  case RECORD_##id: \
    next += encode(encoder, &at, record, RECORD_##id, NULL, 0); \
    break;
      COMMON_RECORD_MAP(X)
#undef X
    default:
      __builtin_unreachable();
    }
  }
  keep_position(encoder, at);
}

/* The contents end with the length of their records, which is where their times begin. */
static void end_times(struct encoder *encoder) {
  uint32_t length = (uint32_t)encoder->records.length;
  append_bytes(&encoder->times, &length, sizeof length);
}

static void begin_block(struct encoder *encoder) {
  encoder->time = encoder->records.length = encoder->times.length = 0;
  memset(encoder->keys, 0, sizeof encoder->keys);
}

void take_block_contents(struct encoder *encoder, struct buffer *out) {
  end_times(encoder);
  append_bytes(out, encoder->records.data, encoder->records.length);
  append_bytes(out, encoder->times.data, encoder->times.length);
  begin_block(encoder);
}

static void append_frame(struct encoder *encoder, struct buffer *out, const struct buffer *part) {
  size_t room = ZSTD_compressBound(part->length);
  size_t size = ZSTD_compressCCtx(encoder->compressor, buffer_room(out, room), room, part->data,
                                  part->length, COMPRESSION_LEVEL);
  if (ZSTD_isError(size))
    fail("cannot compress the recording: %s", ZSTD_getErrorName(size));
  out->length += size;
}

void seal_block(struct encoder *encoder, struct buffer *out) {
  if (!encoder->records.length)
    return;
  if (!encoder->compressor && !(encoder->compressor = ZSTD_createCCtx()))
    fail("out of memory");
  struct block_header header = {0};
  append_bytes(out, &header, sizeof header);
  size_t start = out->length;
  end_times(encoder);
  /* Records repeat and times do not, so each compresses best in a frame of its own. */
  append_frame(encoder, out, &encoder->records);
  append_frame(encoder, out, &encoder->times);
  uint32_t length = (uint32_t)(out->length - start);
  header = (struct block_header){length, ~length, checksum_of(out->data + start, length)};
  memcpy(out->data + start - sizeof header, &header, sizeof header);
  begin_block(encoder);
}

void encoder_free(struct encoder *encoder) {
  buffer_free(&encoder->records);
  buffer_free(&encoder->times);
  ZSTD_freeCCtx(encoder->compressor);
}

void sealed_blocks_add(void *context, const struct record *record, const char *text) {
  struct sealed_blocks *blocks = context;
  encode_record(&blocks->encoder, record, text);
  if (open_block_size(&blocks->encoder) >= BLOCK_TARGET)
    seal_block(&blocks->encoder, &blocks->bytes);
}

void sealed_blocks_free(struct sealed_blocks *blocks) {
  encoder_free(&blocks->encoder);
  buffer_free(&blocks->bytes);
}
