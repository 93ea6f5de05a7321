/* The layout of a recording, which docs/format.md describes. All numbers are little-endian. */
#pragma once

#include "base/buffer.h"
#include "event/record.h"

#define RECORDING_MAGIC "\x89UVT\r\n\x1a\n"

enum { FORMAT_VERSION = 1, BLOCK_MAX = 256 << 10 };

/* Rewritten as the recording grows. */
struct file_header {
  char magic[8];
  uint32_t version, is_finished;
  uint64_t length; /* of the file */
  uint64_t now;    /* up to when everything has been written */
  uint64_t lost;   /* records that did not fit on the disk */
  uint32_t reserved, checksum;
};

struct block_header {
  uint32_t length, inverted_length, checksum;
};

_Static_assert(sizeof(struct file_header) == 48 && sizeof(struct block_header) == 12, "no padding");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are written as they are");

uint32_t checksum_of(const void *bytes, size_t length);

/* Each record is stored as its difference from the last one of its type in the same block. */
struct codec {
  uint64_t time;
  struct record last[RECORD_COUNT];
};

void encode_record(struct codec *codec, struct buffer *block, const struct record *record,
                   const char *text);

/* Appends the block, with its header, to `out`, and begins the next. */
void seal_block(struct codec *codec, struct buffer *block, struct buffer *out);

/* False if the bytes are not whole records. */
bool decode_block(const unsigned char *bytes, size_t length, struct record_sink sink);
