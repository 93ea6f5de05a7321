/* The times of hooks' events, on uv_hrtime's clock. Reading that clock would be a quarter of a
 * hook's cost. So each thread reads it every 30 us at most, and counts processor cycles between. */
#pragma once

#include "probe/probe.h"

struct thread_clock {
  uint64_t first_cycles, first_ns; /* where the measuring of the rate began */
  uint64_t cycles, ns;             /* the last reading */
  uint64_t valid_cycles;           /* how far the reading may be carried on; 0 at first */
  uint64_t ns_per_cycle;           /* with 32 binary places */
};

extern THREAD_LOCAL struct thread_clock thread_clock;

uint64_t clock_read(void);

static inline uint64_t clock_now(void) {
  uint64_t elapsed = arch_read_cycles() - thread_clock.cycles;
  if (!LIKELY(elapsed < thread_clock.valid_cycles))
    return clock_read();
  return thread_clock.ns + (elapsed * thread_clock.ns_per_cycle >> 32);
}
