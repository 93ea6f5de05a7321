/* The part of the probe that only `run` and `record` bring into a program. */
#pragma once

#include "preload/state.h"

/* output.c */
void output_start(void);
void output_after_fork(void);
void output_note_buffer_unless_busy(void);

/* putchar_unlocked and its like print without a call that a wrapper could see. */
static inline void note_stdout_position(void) {
  if (preload.stdout_position &&
      UNLIKELY(__atomic_load_n(preload.stdout_position, __ATOMIC_RELAXED) !=
               atomic_load_explicit(&preload.recorded_position, memory_order_relaxed)))
    output_note_buffer_unless_busy();
}

/* modules.c */
void announce_module_slowly(const void *code);
void forget_announced_modules(void);

static inline bool is_within(const struct announced *module, const void *code) {
  return (uintptr_t)code - module->start < module->size;
}

/* The executable is never unloaded, but a library's addresses may have gone to another. */
ALWAYS_INLINE bool is_announced(const void *code) {
  if (LIKELY(is_within(&preload_thread.executable, code)) || !code)
    return true;
  for (int i = 0; i < MODULES_KEPT; i++)
    if (is_within(&preload_thread.modules[i], code))
      return preload_thread.unloads == atomic_load_explicit(&probe.unloads, memory_order_relaxed);
  return false;
}

static inline void announce_module(const void *code) {
  if (!is_announced(code))
    announce_module_slowly(code);
}

/* stack.c */
void stack_take_now(uintptr_t site); /* whatever the budget */

/* So many stacks may be taken at once, and then one in each interval. */
struct stack_budget {
  uint64_t burst, interval; /* in ticks of the probe's clock */
};

/* A stack costs some microseconds. Each thread has this budget for handles, and another for
 * requests, so that a busy server pays well under 1%. */
static const struct stack_budget native_budget = {.burst = 256, .interval = 1 << 23};

bool stack_is_within_budget(uint64_t *spent_until, struct stack_budget budget); /* and spends it */
void stack_take(bool for_request, uintptr_t site);

/* When the running callback began, or 0. That will do for the time, and costs nothing to read. */
static inline uint64_t callback_began_at(void) {
  const struct ring *ring = preload_thread.writers[0].ring;
  return LIKELY(ring) ? atomic_load_explicit(&ring->busy_since, memory_order_relaxed) : 0;
}

static inline bool is_spent(uint64_t spent_until, uint64_t now, struct stack_budget budget) {
  return spent_until > now + budget.burst * budget.interval;
}

/* True only if stack_take would do nothing. */
static inline bool needs_no_stack(bool for_request) {
  uint64_t now = callback_began_at();
  return LIKELY(now) &&
         LIKELY(is_spent(preload_thread.stack_budget_spent_until[for_request], now, native_budget));
}

/* attach.c */
void attach_start(void);
