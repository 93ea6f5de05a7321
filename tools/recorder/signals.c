/* A signal for uvtrace alone has to be passed on. One for its process group must not be: many
 * programs take a second SIGTERM as the order to skip their shutdown. The kernel does not say which
 * of the two it was, so a witness waits in the same group and is asked whether it got one too. */
#include "recorder/signals.h"

#include "base/errors.h"
#include "base/files.h"
#include "base/memory.h"
#include "recorder/relay.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

/* pkill and systemd go through the processes one by one. */
enum { WITNESS_PATIENCE_NS = 5000000 };

struct request {
  enum { ASK_FOR_SENDER, WATCH_STOPPED_PROGRAM, END_WATCH, SHARE_OUTPUT } what;
  int signal, program;
  int output[2]; /* the recorder's descriptors */
};

/* So that a pattern for pkill matches the witness when it matches the program, and not when it
 * matches uvtrace alone. */
static void hide_own_name(const char *target) {
  static const char name[] = "witness";
  size_t length = (size_t)(target - program_invocation_name);
  prctl(PR_SET_NAME, name);
  memset(program_invocation_name, ' ', length);
  memcpy(program_invocation_name, name, MIN(length, sizeof name - 1));
}

static void tell_sender(int number) {
  sigset_t set;
  siginfo_t info;
  sigemptyset(&set);
  sigaddset(&set, number);
  int got = sigtimedwait(&set, &info, &(struct timespec){.tv_nsec = WITNESS_PATIENCE_NS});
  int sender = got == number ? info.si_pid : -1;
  send(0, &sender, sizeof sender, 0);
}

static bool is_stopped(int pid) {
  struct buffer status = {0};
  char *path = format_text("/proc/%d/status", pid);
  bool stopped = read_file(path, &status, 1 << 20) && strcasestr(status.data, "\nState:\tT");
  buffer_free(&status);
  free(path);
  return stopped;
}

/* A stopped recorder cannot notice that someone has continued, or killed, the program alone. */
static void wake_recorder_with(int program) {
  enum { LOOK_EVERY_MS = 50 };
  int recorder = getppid();
  while (poll(&(struct pollfd){0, POLLIN}, 1, LOOK_EVERY_MS) == 0)
    if (!is_stopped(program))
      kill(recorder, SIGCONT);
}

/* The witness ends when the recorder does, unless the program still writes to the pipes. */
static _Noreturn void bear_witness(int line) {
  struct relay relay = RELAY_NONE;
  dup2(line, 0);
  closefrom(STDERR_FILENO + 1);
  for (struct request request; read(0, &request, sizeof request) == sizeof request;) {
    if (request.what == ASK_FOR_SENDER)
      tell_sender(request.signal);
    else if (request.what == WATCH_STOPPED_PROGRAM)
      wake_recorder_with(request.program);
    else if (request.what == SHARE_OUTPUT) {
      relay_share_pipes(&relay, getppid(), request.output);
      send(0, "", 1, 0);
    }
  }
  relay_until_end(&relay);
  _exit(0);
}

/* Blocked, not ignored, so that the program inherits nothing of this. */
void signals_take(struct signals *signals, const char *target) {
  static const int taken[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
                              SIGALRM, SIGABRT, SIGCHLD, SIGTSTP, SIGCONT};
  sigset_t set;
  int ends[2];
  sigemptyset(&set);
  for (size_t i = 0; i < COUNT_OF(taken); i++)
    sigaddset(&set, taken[i]);
  for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
    sigaddset(&set, number);
  signal(SIGCHLD, SIG_DFL);
  signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
  sigaddset(&set, SIGPIPE);
  sigaddset(&set, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &set, &signals->original);

  if (signals->fd < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 ||
      (signals->witness = fork()) < 0)
    fail("cannot watch for signals: %m");
  if (signals->witness == 0) {
    hide_own_name(target);
    bear_witness(ends[1]);
  }
  close(ends[1]);
  signals->line = ends[0];
}

static bool ask_witness(const struct signals *signals, struct request request) {
  return send(signals->line, &request, sizeof request, 0) == sizeof request;
}

static bool was_witnessed(const struct signals *signals, int number, int sender) {
  int answer;
  return ask_witness(signals, (struct request){ASK_FOR_SENDER, .signal = number}) &&
         recv(signals->line, &answer, sizeof answer, 0) == sizeof answer && answer == sender;
}

/* `timeout` sends its signal to uvtrace and then to the group. Those two are one request. */
static bool is_other_half(struct received first, struct received second) {
  enum { PAIR_NS = 250000000 };
  return second.number == first.number && second.sender == first.sender &&
         second.was_for_all != first.was_for_all && second.time - first.time < PAIR_NS;
}

bool signals_next(struct signals *signals, int program, struct arrival *arrival) {
  struct signalfd_siginfo info;
  while (read(signals->fd, &info, sizeof info) == sizeof info) {
    int number = (int)info.ssi_signo, sender = (int)info.ssi_pid;
    if (number == SIGCHLD || sender == signals->witness)
      continue;
    struct received got = {number, sender, was_witnessed(signals, number, sender), uv_hrtime()};
    bool is_repeat = is_other_half(signals->last, got);
    signals->last = is_repeat ? (struct received){0} : got;
    if (is_repeat)
      continue;
    /* What the program sends to its parent is not for itself. */
    *arrival = (struct arrival){number, sender == program ||
                                            (got.was_for_all && getpgid(program) == getpgrp())};
    return true;
  }
  return false;
}

void signals_stop_with(struct signals *signals, int program, int number) {
  sigset_t set, blocked;
  sigemptyset(&set);
  sigaddset(&set, number);
  ask_witness(signals, (struct request){WATCH_STOPPED_PROGRAM, .program = program});
  raise(number);
  pthread_sigmask(SIG_UNBLOCK, &set, &blocked);
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  ask_witness(signals, (struct request){END_WATCH});
}

void signals_share_output(struct signals *signals, const int output[2]) {
  char done;
  if (ask_witness(signals, (struct request){SHARE_OUTPUT, .output = {output[0], output[1]}}))
    recv(signals->line, &done, 1, 0);
}

void signals_release(struct signals *signals) {
  close(signals->fd);
  kill(signals->witness, SIGKILL);
  waitpid(signals->witness, NULL, 0);
  close(signals->line);
  sigaddset(&signals->original, SIGPIPE);
  sigaddset(&signals->original, SIGXFSZ);
  pthread_sigmask(SIG_SETMASK, &signals->original, NULL);
}
