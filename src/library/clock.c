/* Reads the real clock, and measures the processor's cycles against it. */
#include "library/clock.h"

/* A reading that took longer than DISTURBED_NS was interrupted. The rate is measured anew after
 * STALE_NS, because the counter may have run on while the machine slept. */
enum { VALID_NS = 30000, DISTURBED_NS = 150, MEASURING_NS = 2000000, STALE_NS = 1000000000 };

_Thread_local struct thread_clock thread_clock;

uint64_t clock_read(void) {
  struct thread_clock *clock = &thread_clock;
  uint64_t before = monotonic_ns(), cycles = arch_read_cycles(), ns = monotonic_ns();
  uint64_t measured = ns - clock->first_ns;
  clock->valid_cycles = 0;
  if (ns - before > DISTURBED_NS)
    return ns;
  if (measured > STALE_NS || cycles <= clock->first_cycles) {
    clock->first_cycles = cycles;
    clock->first_ns = ns;
  } else if (measured > MEASURING_NS) {
    clock->cycles = cycles;
    clock->ns = before + (ns - before) / 2;
    clock->ns_per_cycle = (measured << 32) / (cycles - clock->first_cycles) + 1;
    clock->valid_cycles = ((uint64_t)VALID_NS << 32) / clock->ns_per_cycle;
  }
  return ns;
}
