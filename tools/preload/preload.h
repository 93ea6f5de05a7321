/* The part of the probe that only `run` and `record` bring into a program. */
#pragma once

#include "probe/probe.h"

/* output.c */
void output_start(void);
void output_after_fork(void);

/* stack.c */
void stack_take(bool for_request, uintptr_t site);
extern bool stack_follows_frame_pointers;

/* attach.c */
void attach_start(void);

/* node.c */
bool is_node(void);
void node_prepare(void);
void node_watch_isolate(void);
