/* Counts what a fold of like iterations covers: its callbacks, its errors and its output. */
#pragma once

#include "text/line.h"

struct tally {
  uint64_t key;
  UT_hash_handle hh;
  uint64_t count;
  bool is_error, is_output;
  struct buffer words;
};

/* Whether the batch's output, with that which is counted already, is of few different lines. More
 * than that would make the order of the program's output a guess. */
bool tally_has_room(struct tally *tallies, const struct batch *batch);

void tally_add(struct tally **tallies, const struct batch *batch);

/* Errors first, then output, and then callbacks; each by their count. */
void tally_sort(struct tally **tallies);
void tally_free(struct tally **tallies);
