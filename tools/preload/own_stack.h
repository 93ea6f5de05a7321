/* Walks the calling thread's own stack, whatever is on it. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <unwind.h>

/* As _Unwind_Backtrace, but a frame that cannot be read only ends the walk. It keeps errno. */
void unwind_own_stack(_Unwind_Trace_Fn visit, void *data);

/* Whether a walk reaches a frame above this address. False too where it would not be safe to try.
 */
bool own_stack_leads_past(uintptr_t address);

/* For the handler of faults. If this one is a walk's, returning from the handler ends that walk. */
bool unwind_recovers_from(const siginfo_t *info, ucontext_t *context);
