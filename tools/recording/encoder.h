/* Turns records into compressed blocks. */
#pragma once

#include "recording/format.h"

#include <zstd.h>

/* Seal a block once it has this many bytes, and the largest record cannot overfill it. */
enum { BLOCK_TARGET = 128 << 10 };

/* It starts as all zeros. */
struct encoder {
  uint64_t time;
  uint64_t keys[SLOT_COUNT]; /* the type, depth and flags of each slot's record; 0 if it has none */
  uint64_t fields[SLOT_COUNT][RECORD_MAX_FIELDS];
  struct buffer records, times; /* the two parts of the open block */
  ZSTD_CCtx *compressor;
};

void encode_record(struct encoder *encoder, const struct record *record, const char *text);
void encode_run(struct encoder *encoder, struct record_run run);

/* Before compression. */
static inline size_t open_block_size(const struct encoder *encoder) {
  return encoder->records.length + encoder->times.length;
}

/* Appends the open block's uncompressed contents to `out`, and begins the next block. */
void take_block_contents(struct encoder *encoder, struct buffer *out);

/* Appends the open block to `out` as it is stored, unless it is empty, and begins the next. */
void seal_block(struct encoder *encoder, struct buffer *out);

void encoder_free(struct encoder *encoder);

/* Blocks that are kept in memory. It starts as all zeros. */
struct sealed_blocks {
  struct encoder encoder;
  struct buffer bytes;
};

/* A `record_sink`. The last block stays open until it is sealed. */
void sealed_blocks_add(void *blocks, const struct record *record, const char *text);
void sealed_blocks_free(struct sealed_blocks *blocks);
