/* The order in which each libuv version runs its phases. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uvtrace.h>

#define LIBUV_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#define LIBUV_OLDEST LIBUV_VERSION(1, 44, 2)
#define LIBUV_TIMERS_LAST LIBUV_VERSION(1, 45, 0)
#define LIBUV_NEWEST LIBUV_VERSION(1, 53, 255)

/* A place in an iteration: a phase, or the extra pending passes that follow poll. */
enum step {
#define X(id, name) STEP_##id,
  UVTRACE_PHASE_MAP(X)
#undef X
      STEP_NONE,
  STEP_LATE_PENDING,
  STEP_COUNT
};

struct order {
  const struct order *lead; /* what runs once, before the first iteration */
  bool repeats;
  int count;
  uint8_t steps[STEP_COUNT];
};

const struct order *order_of_libuv(unsigned version, uv_run_mode mode);

/* The order in the diagram that libuv publishes with that version. */
const struct order *order_of_docs(unsigned version, uv_run_mode mode);

/* The first index of `step` at or after `from`, or -1. */
static inline int order_find(const struct order *order, int from, enum step step) {
  for (int i = from; i < order->count; i++)
    if (order->steps[i] == step)
      return i;
  return -1;
}

static inline uvtrace_phase step_phase(enum step step) {
  return step == STEP_LATE_PENDING ? UVTRACE_PHASE_PENDING : (uvtrace_phase)step;
}

const char *step_name(enum step step);
const char *mode_name(uv_run_mode mode);
