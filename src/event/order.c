/* The order in which each libuv version runs its phases. */
#include "event/order.h"

#define STEPS(...) .count = sizeof((uint8_t[]){__VA_ARGS__}), .steps = {__VA_ARGS__}
#define TO_POLL STEP_PENDING, STEP_IDLE, STEP_PREPARE, STEP_POLL
#define AS_RUN TO_POLL, STEP_LATE_PENDING, STEP_CHECK, STEP_CLOSING
#define AS_DRAWN TO_POLL, STEP_CHECK, STEP_CLOSING

static const struct order timers_pass = {STEPS(STEP_TIMERS)};

/* Indexed by whether timers come last (from 1.45), then by uv_run_mode. */
static const struct order as_run[2][3] = {
    {
        [UV_RUN_DEFAULT] = {.repeats = true, STEPS(STEP_TIMERS, AS_RUN)},
        [UV_RUN_ONCE] = {STEPS(STEP_TIMERS, AS_RUN, STEP_TIMERS)},
        [UV_RUN_NOWAIT] = {STEPS(STEP_TIMERS, AS_RUN)},
    },
    {
        [UV_RUN_DEFAULT] = {.lead = &timers_pass, .repeats = true, STEPS(AS_RUN, STEP_TIMERS)},
        [UV_RUN_ONCE] = {STEPS(AS_RUN, STEP_TIMERS)},
        [UV_RUN_NOWAIT] = {STEPS(AS_RUN, STEP_TIMERS)},
    },
};

static const struct order as_drawn[2][3] = {
    {
        [UV_RUN_DEFAULT] = {.repeats = true, STEPS(STEP_TIMERS, AS_DRAWN)},
        [UV_RUN_ONCE] = {STEPS(STEP_TIMERS, AS_DRAWN)},
        [UV_RUN_NOWAIT] = {STEPS(STEP_TIMERS, AS_DRAWN)},
    },
    {
        [UV_RUN_DEFAULT] = {.lead = &timers_pass, .repeats = true, STEPS(AS_DRAWN, STEP_TIMERS)},
        [UV_RUN_ONCE] = {STEPS(AS_DRAWN, STEP_TIMERS)},
        [UV_RUN_NOWAIT] = {STEPS(AS_DRAWN, STEP_TIMERS)},
    },
};

const struct order *order_of_libuv(unsigned version, uv_run_mode mode) {
  return &as_run[version >= LIBUV_TIMERS_LAST][mode];
}

const struct order *order_of_docs(unsigned version, uv_run_mode mode) {
  return &as_drawn[version >= LIBUV_TIMERS_LAST][mode];
}

const char *step_name(enum step step) {
#define X(id, name) name,
  static const char *const names[] = {UVTRACE_PHASE_MAP(X) "none"};
#undef X
  return names[step_phase(step)];
}

const char *mode_name(uv_run_mode mode) {
  static const char *const names[] = {"UV_RUN_DEFAULT", "UV_RUN_ONCE", "UV_RUN_NOWAIT"};
  return names[mode];
}
