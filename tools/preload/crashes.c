/* Holds a crashing thread for a moment, so that the recorder can copy its stack.
 *
 * A handler stands in for the default action of each fatal signal, and in front of the program's
 * own handler of a fault. The program is always told of the action that it set. The thread does not
 * unwind its own stack: if that is corrupt, a second fault would change how the program ends. */
#include "preload/crashes.h"

#include "preload/own_stack.h"
#include "preload/rings.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Some runtimes fault all the time, on purpose. Only the first few that are handled are shown. */
enum { HANDLED_FAULTS_SHOWN = 8 };

static const int watched[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, SIGPIPE};

static struct sigaction programs_actions[SIGSYS + 1];
static _Atomic bool is_watching;
static _Atomic unsigned handled_faults;
static _Atomic int dying_pid;

static void on_signal(int number, siginfo_t *info, void *context);

static bool is_ours(const struct sigaction *action) {
  return action->sa_sigaction == on_signal;
}

static bool is_watched(int number) {
  for (size_t i = 0; i < sizeof watched / sizeof *watched; i++)
    if (watched[i] == number)
      return true;
  return false;
}

/* A program that handles one of the last three is not crashing when it comes. */
static bool needs_stand_in(int number, const struct sigaction *action) {
  if (action->sa_handler == SIG_IGN || is_ours(action))
    return false;
  return action->sa_handler == SIG_DFL ||
         (number != SIGTRAP && number != SIGSYS && number != SIGPIPE);
}

/* Takes the place of whatever action the signal has now. */
static void stand_in(int number) {
  struct sigaction current, replaced;
  if (!is_watching || !is_watched(number) || getpid() != current_pid())
    return; /* a child of vfork has actions of its own, but its parent's memory */
  NEXT(sigaction)(number, NULL, &current);
  while (needs_stand_in(number, &current)) {
    struct sigaction ours = programs_actions[number] = current;
    ours.sa_sigaction = on_signal;
    if (current.sa_handler == SIG_DFL) {
      ours.sa_flags = SA_ONSTACK;
      sigfillset(&ours.sa_mask);
    }
    ours.sa_flags |= SA_SIGINFO;
    NEXT(sigaction)(number, &ours, &replaced);
    if (replaced.sa_handler == current.sa_handler || is_ours(&replaced))
      return;
    current = replaced; /* another thread has just set this one */
    NEXT(sigaction)(number, &current, NULL);
  }
}

static struct crash_slot *claim_slot(void) {
  for (struct crash_slot *slot = preload.session->crashes;
       slot < preload.session->crashes + CRASH_SLOTS; slot++) {
    uint32_t expected = CRASH_SLOT_FREE;
    if (atomic_compare_exchange_strong(&slot->state, &expected, CRASH_SLOT_CLAIMED))
      return slot;
  }
  return NULL;
}

static bool wait_a_little(uint64_t began) {
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000}, NULL);
  return monotonic_ns() - began < UINT64_C(2) * RECORDER_PATIENCE_NS && !recorder_is_gone();
}

static void show_to_recorder(const siginfo_t *info, const ucontext_t *context, bool is_handled) {
  uint64_t began = monotonic_ns();
  struct crash_slot *slot;
  if (!probe.resolved || recorder_is_gone() || getpid() != current_pid())
    return;
  while (!(slot = claim_slot()))
    if (!wait_a_little(began))
      return;
  slot->pid = getpid();
  slot->tid = gettid();
  slot->signal = info->si_signo;
  slot->code = info->si_code;
  slot->sender = info->si_code <= 0 ? info->si_pid : 0;
  slot->address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
  slot->is_handled = is_handled;
  arch_context_registers(context, slot->registers);
  if (is_above_run(slot->registers[ARCH_STACK_POINTER]))
    run_forget_abandoned(slot->registers[ARCH_STACK_POINTER]);
  slot->state = CRASH_SLOT_FILLED;
  if (getppid() == preload.session->recorder)
    kill(getppid(), SIGCHLD); /* only wakes it */
  while (slot->state == CRASH_SLOT_FILLED && slot->pid == getpid() && wait_a_little(began))
    continue;
}

/* The signal is blocked here. It arrives again as this handler returns, with the same details and
 * at the same instruction, so the core dump is the one that the program would have left. */
static void die_of(siginfo_t *info, const ucontext_t *context) {
  dying_pid = getpid();
  show_to_recorder(info, context, false);
  NEXT(sigaction)(info->si_signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info->si_signo, info) != 0)
    raise(info->si_signo);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  if (unwind_recovers_from(info, context))
    return;
  int saved = errno;
  void (*handler)(int, siginfo_t *, void *) = programs_actions[number].sa_sigaction;
  if (programs_actions[number].sa_handler == SIG_DFL) {
    die_of(info, context);
    errno = saved;
    return;
  }
  if (programs_actions[number].sa_flags & SA_RESETHAND)
    stand_in(number);
  bool is_shown = handled_faults < HANDLED_FAULTS_SHOWN && ++handled_faults;
  if (is_shown)
    show_to_recorder(info, context, true);
  errno = saved;
  handler(number, info, context);
  if (is_shown && probe.resolved)
    emit(NULL, &(struct record){.type = RECORD_CRASH, .flags = CRASH_SURVIVED}, NULL);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  int result = NEXT(sigaction)(number, action, old);
  if (result == 0 && old && is_ours(old) && is_watched(number))
    *old = programs_actions[number];
  if (result == 0 && action)
    stand_in(number);
  return result;
}

static sighandler_t after_setting(int number, sighandler_t old) {
  if (FN(old) == FN(on_signal) && is_watched(number))
    old = programs_actions[number].sa_handler;
  if (old != SIG_ERR)
    stand_in(number);
  return old;
}

/* libc's other ways to set an action do not go through the sigaction above. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
sighandler_t bsd_signal(int number, sighandler_t handler);
#define SETTER(name) \
  EXPORT sighandler_t name(int number, sighandler_t handler) { \
    return after_setting(number, NEXT(name)(number, handler)); \
  }
SETTER(signal)
SETTER(bsd_signal)
SETTER(ssignal)
SETTER(sysv_signal)
SETTER(__sysv_signal)
SETTER(sigset)

void crashes_start(void) {
  is_watching = true;
  for (size_t i = 0; i < sizeof watched / sizeof *watched; i++)
    stand_in(watched[i]);
}

void crashes_stop(void) {
  struct sigaction current;
  if (!atomic_exchange(&is_watching, false))
    return;
  for (size_t i = 0; i < sizeof watched / sizeof *watched; i++)
    if (NEXT(sigaction)(watched[i], NULL, &current) == 0 && is_ours(&current))
      NEXT(sigaction)(watched[i], &programs_actions[watched[i]], NULL);
}

/* Without uvtrace the process would be dead by now, so another thread must not exit first. */
__attribute__((destructor)) static void let_the_crash_win(void) {
  if (dying_pid && dying_pid == getpid())
    for (uint64_t began = monotonic_ns(); wait_a_little(began);)
      continue;
}
