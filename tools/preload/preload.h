/* The part of the probe that only `run` and `record` bring into a program. */
#pragma once

#include "probe/probe.h"

/* output.c */
void output_start(void);
void output_after_fork(void);

/* stack.c */
void stack_take(bool for_request, uintptr_t site);
void stack_take_now(uintptr_t site); /* whatever the budget */

/* So many stacks may be taken at once, and then one in each interval. */
struct stack_budget {
  uint64_t burst, interval; /* in ticks of the probe's clock */
};
bool stack_is_within_budget(uint64_t *spent_until, struct stack_budget budget);

/* attach.c */
void attach_start(void);
