/* Sorted arrays of structs whose first member is a uint64_t start address. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

static inline int compare_starts(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

static inline void sort_by_start(void *items, size_t count, size_t size) {
  if (items)
    qsort(items, count, size, compare_starts);
}

/* The last item that starts at or before `address`, or NULL. */
static inline void *find_preceding(void *items, size_t count, size_t size, uint64_t address) {
  size_t low = 0;
  while (low < count) {
    size_t middle = low + (count - low) / 2;
    if (compare_starts((char *)items + middle * size, &address) <= 0)
      low = middle + 1;
    else
      count = middle;
  }
  return low ? (char *)items + (low - 1) * size : NULL;
}
