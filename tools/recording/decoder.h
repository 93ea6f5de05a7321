/* Turns the contents of a block back into records. */
#pragma once

#include "recording/format.h"

/* What a newer uvtrace can write and this one does not know, as X(id, noun, of what). */
#define UNKNOWN_MAP(X) \
  X(TYPE, "record", "of an unknown type") \
  X(FUNCTION, "call", "of an unknown function") \
  X(CALLBACK, "callback", "of an unknown kind") \
  X(FIELD, "value", "in an unknown field")

#define X(id, ...) UNKNOWN_##id,
enum unknown { UNKNOWN_MAP(X) UNKNOWN_COUNT };
#undef X

struct skipped {
  uint64_t counts[UNKNOWN_COUNT];
};

/* Takes the contents once they are decompressed, and adds what it had to skip to `skipped`. False
 * if they are not whole records. */
bool decode_block(const unsigned char *bytes, size_t length, struct record_sink sink,
                  struct skipped *skipped);

/* The same for format 1, which is not compressed and has nothing unknown. */
bool decode_format_1_block(const unsigned char *bytes, size_t length, struct record_sink sink);
