/* Learns of three things just before the program does them through libc: making a child without
 * fork's handlers, installing a seccomp filter, and closing a descriptor by a raw system call. */
#include "arch/observed.h"

#include "preload/crashes.h"
#include "preload/output.h"
#include "preload/rings.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define X(name, number) OBSERVED_##name = number,
enum observed { OBSERVED_MAP(X) OBSERVED_COUNT };
#undef X

void *observe_libc_call(enum observed which, const uintptr_t *arguments);

static void *find_in_libc(enum observed which) {
#define X(name, number) #name,
  static const char *const names[] = {OBSERVED_MAP(X)};
#undef X
  static void *_Atomic found[OBSERVED_COUNT];
  void *next = atomic_load_explicit(&found[which], memory_order_relaxed);
  return next ? next : resolve_next(&found[which], names[which]);
}

static void before_clone(uintptr_t flags) {
  if (!(flags & CLONE_VM))
    before_fork();
  else if (!(flags & CLONE_SETTLS))
    before_sharing_memory(flags & CLONE_VFORK);
}

/* Whatever takes a system call is done now. Strict mode also takes the cycle counter away. */
static void before_seccomp(bool is_strict) {
  struct identity guest;
  notice_fork();
  if (is_memory_guest(&guest))
    return;
  ring_prepare();
  crashes_stop();
  preload.is_sandboxed = true;
  if (is_strict) {
    probe.has_no_fine_clock = true;
    preload.counts_cycles = false;
  }
}

/* Libraries test for seccomp with arguments that must fail: no filter, or flags in strict mode. */
static void before_prctl(const uintptr_t *arguments) {
  if ((int)arguments[0] == PR_SET_SECCOMP && (arguments[1] == SECCOMP_MODE_STRICT || arguments[2]))
    before_seccomp(arguments[1] == SECCOMP_MODE_STRICT);
}

static void before_system_call(long number, const uintptr_t *arguments) {
  descriptors_before_system_call(number, arguments);
  if (number == SYS_clone)
    before_clone(arguments[0]);
  else if (number == SYS_prctl)
    before_prctl(arguments);
  else if (number == SYS_seccomp && (int)arguments[0] == SECCOMP_SET_MODE_FILTER && arguments[2])
    before_seccomp(false);
  else if (number == SYS_seccomp && (int)arguments[0] == SECCOMP_SET_MODE_STRICT &&
           !(int)arguments[1])
    before_seccomp(true);
}

void *observe_libc_call(enum observed which, const uintptr_t *arguments) {
  if (probe_sinks() & SINK_RING) {
    int saved = errno;
    if (which == OBSERVED_syscall)
      before_system_call((long)arguments[0], arguments + 1);
    else if (which == OBSERVED_prctl)
      before_prctl(arguments);
    else if (which == OBSERVED_clone)
      before_clone((unsigned)arguments[2]);
    else if (which == OBSERVED_vfork)
      before_sharing_memory(true);
    else
      before_fork();
    errno = saved;
  }
  return find_in_libc(which);
}

/* These are called in signal handlers and between fork and exec, where dlsym is not safe. */
void observed_start(void) {
  for (int which = 0; which < OBSERVED_COUNT; which++)
    find_in_libc((enum observed)which);
}
