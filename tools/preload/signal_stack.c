/* Gives a thread a stack for signals, since no handler can run on one that has overflowed.
 * The program is told that the thread has none, and can set its own. */
#include "preload/crashes.h"
#include "preload/state.h"

#include <signal.h>
#include <sys/mman.h>

/* A handler of the program's that asks for SA_ONSTACK runs here too, so there is room to spare. */
enum { GUARD_SIZE = 64 << 10, STACK_SIZE = 256 << 10 };

static THREAD_LOCAL char *own_stack;

void signal_stack_add(void) {
  stack_t current;
  if (own_stack || preload.is_sandboxed || NEXT(sigaltstack)(NULL, &current) != 0 ||
      !(current.ss_flags & SS_DISABLE))
    return;
  char *memory = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return;
  munlock(memory, GUARD_SIZE + STACK_SIZE); /* see mlockall in ring_claim.c */
  own_stack = memory + GUARD_SIZE;
  if (mprotect(own_stack, STACK_SIZE, PROT_READ | PROT_WRITE) == 0)
    NEXT(sigaltstack)(&(stack_t){.ss_sp = own_stack, .ss_size = STACK_SIZE}, NULL);
}

void signal_stack_remove(void) {
  stack_t current;
  if (!own_stack || preload.is_sandboxed || NEXT(sigaltstack)(NULL, &current) != 0)
    return;
  if (current.ss_sp == own_stack && NEXT(sigaltstack)(&(stack_t){.ss_flags = SS_DISABLE}, NULL))
    return; /* the thread is ending in a handler that runs on it */
  munmap(own_stack - GUARD_SIZE, GUARD_SIZE + STACK_SIZE);
  own_stack = NULL;
}

EXPORT int sigaltstack(const stack_t *stack, stack_t *old) {
  int result = NEXT(sigaltstack)(stack, old);
  if (result == 0 && old && own_stack && old->ss_sp == own_stack)
    *old = (stack_t){.ss_flags = SS_DISABLE};
  return result;
}
