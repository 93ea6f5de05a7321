/* The layout of a recording, which docs/format.md describes. All numbers are little-endian. */
#pragma once

#include "base/buffer.h"
#include "event/record.h"

#include <zlib.h>

#define RECORDING_MAGIC "\x89UVT\r\n\x1a\n"

/* BLOCK_MAX bounds a block both as it is stored and once it is decompressed. */
enum { FORMAT_VERSION = 2, BLOCK_MAX = 256 << 10 };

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

static inline uint32_t checksum_of(const void *bytes, size_t length) {
  return (uint32_t)crc32_z(0, bytes, length);
}

static inline uint32_t header_checksum(const struct file_header *header) {
  return checksum_of(header, offsetof(struct file_header, checksum));
}

/* A record is stored as its difference from an earlier one, which waits in a numbered slot. Its
 * first byte names the slot. With TAG_CHANGED a mask follows, which says what differs. */
enum { SLOT_COUNT = 128, TAG_CHANGED = 0x80 };
enum { MASK_NEW_HEADER = 1, MASK_TEXT = 2, MASK_FIELD_SHIFT = 2 };

_Static_assert(RECORD_MAX_FIELDS <= 64 - MASK_FIELD_SHIFT, "the mask has a bit for each field");

/* Maps 0, -1, 1, -2 and so on to 0, 1, 2, 3, so that a small difference is a small number. */
static inline uint64_t to_zigzag(uint64_t difference) {
  return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t from_zigzag(uint64_t number) {
  return number >> 1 ^ (0 - (number & 1));
}
