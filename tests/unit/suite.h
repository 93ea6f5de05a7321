/* Each file of unit tests is a program of its own, with main.c. */
#pragma once

#include <check.h>
#include <stdint.h>

/* Ended by NULL. */
const TTest **unit_tests(void);

#define UNIT_TESTS(...) \
  const TTest **unit_tests(void) { \
    const TTest *listed[] = {__VA_ARGS__, NULL}; \
    static const TTest *kept[sizeof listed / sizeof *listed]; \
    return memcpy((void *)kept, (void *)listed, sizeof listed); \
  }

/* SplitMix64, so that a seed gives the same test everywhere. */
static inline uint64_t next_random(uint64_t *state) {
  uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
  value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
  return value ^ value >> 31;
}
