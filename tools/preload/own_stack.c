/* The unwinder trusts every return address and saved register. But coroutines that share one stack,
 * as Python's greenlets do, leave other data where their outer frames were. */
#include "preload/own_stack.h"

#include "probe/probe.h"

extern HIDDEN const char __ehdr_start[], __etext[]; /* the bounds of the probe's code */

static THREAD_LOCAL arch_jump_buffer *way_out;

void unwind_own_stack(_Unwind_Trace_Fn visit, void *data) {
  arch_jump_buffer here, *outer = way_out;
  if (ARCH_SET_JUMP(here) == 0) {
    way_out = &here;
    _Unwind_Backtrace(visit, data); /* a private, static copy of libgcc's */
  }
  way_out = outer;
}

static void end_walk(void) {
  ARCH_JUMP(*way_out);
}

/* A handler of the program's may have interrupted the walk, and its faults are its own. */
bool unwind_recovers_from(const siginfo_t *info, ucontext_t *context) {
  uint64_t registers[ARCH_REGISTER_COUNT];
  arch_context_registers(context, registers);
  const char *at = (const char *)registers[ARCH_PROGRAM_COUNTER];
  if (!way_out || (info->si_signo != SIGSEGV && info->si_signo != SIGBUS) || info->si_code <= 0 ||
      at < __ehdr_start || at >= __etext)
    return false;
  arch_resume_at(context, end_walk);
  return true;
}
