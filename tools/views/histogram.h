/* Durations in constant memory: exact count, total and worst, and quantiles within about 3%. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_STEP_BITS = 4, HISTOGRAM_BUCKETS = 44 << HISTOGRAM_STEP_BITS };

struct histogram {
  uint64_t count, total, worst;
  uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* For sorting rows by a figure, the largest first. */
static inline int descending(uint64_t a, uint64_t b) {
  return (a < b) - (a > b);
}

static inline void histogram_add(struct histogram *histogram, uint64_t value) {
  unsigned shift =
      (unsigned)(63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | 1 << HISTOGRAM_STEP_BITS));
  uint64_t bucket = ((uint64_t)shift << HISTOGRAM_STEP_BITS) + (value >> shift);
  histogram->buckets[bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1]++;
  histogram->count++;
  histogram->total += value;
  if (value > histogram->worst)
    histogram->worst = value;
}

/* The smallest value that `percent` of the values do not exceed. */
static inline uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent) {
  uint64_t wanted = (histogram->count * percent + 99) / 100, seen = 0;
  if (wanted == histogram->count)
    return histogram->worst;
  unsigned bucket = 0;
  while ((seen += histogram->buckets[bucket]) < wanted)
    bucket++;
  unsigned shift = bucket >> HISTOGRAM_STEP_BITS ? (bucket >> HISTOGRAM_STEP_BITS) - 1 : 0;
  uint64_t middle = ((uint64_t)(bucket - (shift << HISTOGRAM_STEP_BITS)) << shift) +
                    ((UINT64_C(1) << shift) >> 1);
  return middle < histogram->worst ? middle : histogram->worst;
}
