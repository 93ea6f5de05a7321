/* The unwinder trusts every return address and saved register. But coroutines that share one stack,
 * as Python's greenlets do, leave other data where their outer frames were. */
#include "preload/own_stack.h"

#include "preload/preload.h"

#include <errno.h>

extern HIDDEN const char __ehdr_start[], __etext[]; /* the bounds of the probe's code */

static THREAD_LOCAL arch_jump_buffer *way_out;

void unwind_own_stack(_Unwind_Trace_Fn visit, void *data) {
  int saved = errno;
  arch_jump_buffer here, *outer = way_out;
  if (ARCH_SET_JUMP(here) == 0) {
    way_out = &here;
    _Unwind_Backtrace(visit, data); /* a private, static copy of libgcc's */
  }
  way_out = outer;
  errno = saved;
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *highest) {
  uintptr_t frame = _Unwind_GetCFA(context), *last = highest;
  if (frame <= *last)
    return _URC_END_OF_STACK;
  *last = frame;
  return _URC_NO_REASON;
}

/* The stack may be corrupt, and inside a handler of SIGSEGV another fault would be fatal. */
bool own_stack_leads_past(uintptr_t address) {
  sigset_t blocked;
  uintptr_t highest = 0;
  if (!preload.is_sandboxed && pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 &&
      !sigismember(&blocked, SIGSEGV))
    unwind_own_stack(note_frame, &highest);
  return highest > address;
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
