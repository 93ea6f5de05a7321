/* Turns records into compressed blocks. */
#include "recording/encoder.h"

#include "base/errors.h"

enum { VARINT_MAX = 10, SLOT_PROBES = 4 };

/* Below 0, zstd builds no Huffman table. For the small blocks of a server, that is most of its
 * time. */
enum { COMPRESSION_LEVEL = -5 };

static inline char *write_varint(char *at, uint64_t number) {
  for (; number >= 0x80; number >>= 7)
    *at++ = (char)(number | 0x80);
  *at++ = (char)number;
  return at;
}

/* The slot that has this key, or else a free one, or else one to take over. */
static inline unsigned find_slot(const struct encoder *encoder, uint64_t key) {
  unsigned home = (unsigned)(key * UINT64_C(0x9e3779b97f4a7c15) >> 57);
  for (unsigned i = 0; i < SLOT_PROBES; i++) {
    unsigned slot = (home + i) % SLOT_COUNT;
    if (encoder->keys[slot] == key || !encoder->keys[slot])
      return slot;
  }
  return home;
}

static inline void encode_time(struct encoder *encoder, uint64_t time) {
  uint64_t gap = time - MIN(time, encoder->time);
  encoder->time += gap;
  char *end = write_varint(buffer_room(&encoder->times, VARINT_MAX), gap);
  encoder->times.length = (size_t)(end - encoder->times.data);
}

void encode_record(struct encoder *encoder, const struct record *record, const char *text) {
  uint64_t key = record->type | (uint64_t)record->depth << 16 | (uint64_t)record->flags << 32;
  unsigned slot = find_slot(encoder, key), field_count = record_fields[record->type];
  uint64_t *last = encoder->fields[slot], mask = record->length ? MASK_TEXT : 0;
  if (encoder->keys[slot] != key) {
    encoder->keys[slot] = key;
    memset(last, 0, sizeof encoder->fields[slot]);
    mask |= MASK_NEW_HEADER;
  }
  for (unsigned i = 0; i < field_count; i++)
    mask |= (uint64_t)(record->field[i] != last[i]) << (MASK_FIELD_SHIFT + i);
  encode_time(encoder, record->time);

  char *at =
      buffer_room(&encoder->records, (size_t)VARINT_MAX * (field_count + 6) + record->length);
  *at++ = (char)(slot | (mask ? TAG_CHANGED : 0));
  if (mask) {
    at = write_varint(at, mask);
    if (mask & MASK_NEW_HEADER)
      at = write_varint(write_varint(write_varint(at, record->type), record->depth), record->flags);
    for (uint64_t rest = mask >> MASK_FIELD_SHIFT; rest; rest &= rest - 1) {
      int i = __builtin_ctzll(rest);
      at = write_varint(at, to_zigzag(record->field[i] - last[i]));
      last[i] = record->field[i];
    }
    if (mask & MASK_TEXT)
      at = mempcpy(write_varint(at, record->length), text, record->length);
  }
  encoder->records.length = (size_t)(at - encoder->records.data);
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
