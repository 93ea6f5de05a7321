/* Finds, in constant memory, the line at which samples most often found a thread. */
#pragma once

#include "model/code.h"

enum { VOTED_LINES = 8 };

struct votes {
  const struct code *lines[VOTED_LINES];
  uint64_t weights[VOTED_LINES];
};

/* With no room left, the weakest line gives way. */
static inline void votes_add(struct votes *votes, const struct code *line, uint64_t weight) {
  size_t chosen = 0;
  for (size_t i = 0; i < VOTED_LINES && votes->lines[chosen] != line; i++)
    if (votes->lines[i] == line || votes->weights[i] < votes->weights[chosen])
      chosen = i;
  votes->weights[chosen] = (votes->lines[chosen] == line ? votes->weights[chosen] : 0) + weight;
  votes->lines[chosen] = line;
}

/* NULL if there was no vote. */
static inline const struct code *votes_winner(const struct votes *votes) {
  size_t best = 0;
  for (size_t i = 1; i < VOTED_LINES; i++)
    best = votes->weights[i] > votes->weights[best] ? i : best;
  return votes->lines[best];
}
