/* Output in order of beginning, although a line is complete only when its subject has ended. */
#pragma once

#include "base/buffer.h"

/* The place of a line that is not ready. */
struct hole {
  struct hole *prev, *next;
  uint64_t offset, time;
  bool is_filled, is_passed; /* passed: the output has gone on without it */
  void *owner;
  struct buffer text;
};

struct ordered {
  FILE *out;
  struct buffer held; /* lines that are ready; append to it */
  uint64_t base;      /* the offset of `held` in all that was ever put there */
  size_t sent, filled_size;
  struct hole *holes, *spare;
};

struct hole *ordered_reserve(struct ordered *ordered, uint64_t time, void *owner);

/* Where to write the hole's line, followed by ordered_fill. */
struct buffer *ordered_line(struct ordered *ordered, struct hole *hole);
void ordered_fill(struct ordered *ordered, struct hole *hole);

/* Writes what no hole holds back; with `all` false, only once that is worth a write. Returns the
 * hole that holds back the rest, or NULL if nothing is behind one. */
struct hole *ordered_send(struct ordered *ordered, bool all);
bool ordered_is_full(const struct ordered *ordered);

/* Gives up on the first hole. Its line, when it comes, goes at the end. */
void ordered_pass(struct ordered *ordered);
void ordered_free(struct ordered *ordered);
