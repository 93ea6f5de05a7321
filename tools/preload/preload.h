/* The part of the probe that only `run` and `record` bring into a program. */
#pragma once

#include "probe/probe.h"

/* output.c */
void output_start(void);
void output_after_fork(void);

/* stack.c */
void stack_take(bool for_request, uintptr_t site);
void stack_take_now(uintptr_t site); /* whatever the budget */
/* The calling thread's frames, from the one that returns to `site` outwards. */
unsigned stack_walk(uintptr_t site, uint64_t frames[STACK_MAX]);

/* attach.c */
void attach_start(void);
