/* Copies a stalled thread's registers and stack without changing what it does. */
#include "recorder/sample.h"

#include "base/files.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_COPY_MAX = 1 << 20 };

void sample_free(struct sample *sample) {
  if (!sample)
    return;
  buffer_free(&sample->stack);
  buffer_free(&sample->maps);
  script_stack_free(sample->script);
  free(sample);
}

bool read_thread_file(int pid, int tid, const char *name, struct buffer *into) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
  return read_file(path, into, 16 << 20);
}

void sample_append_stack(struct sample *sample, uint64_t from, uint64_t end) {
  size_t size = MIN(end - MIN(from, end), STACK_COPY_MAX);
  struct iovec local = {buffer_room(&sample->stack, size), size}, remote = {(void *)from, size};
  ssize_t copied = size ? process_vm_readv(sample->tid, &local, 1, &remote, 1, 0) : 0;
  sample->stack.length += copied > 0 ? (size_t)copied : 0;
}

void sample_read_script(struct sample *sample) {
  script_stack_read(sample->script, &(struct stopped_thread){
                                        sample->tid, sample->registers[ARCH_PROGRAM_COUNTER],
                                        sample->registers[ARCH_STACK_POINTER],
                                        sample->registers[ARCH_FRAME_POINTER], &sample->stack});
}

/* A script's frames point into its heap, which changes as soon as the thread goes on. */
static void copy_stack(struct sample *sample) {
  buffer_clear(&sample->stack);
  sample_append_stack(sample, sample->registers[ARCH_STACK_POINTER], UINT64_MAX);
  sample_read_script(sample);
}

/* These go on after a stop as if there had been none. Others, such as epoll_wait, a write that is
 * half done or a socket's read with a timeout, would return early. */
static bool resumes_unnoticed(const struct sample *sample, long call, unsigned long fd) {
  if (call == SYS_read) {
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%lu", sample->pid, fd);
    return stat(path, &file) == 0 && S_ISFIFO(file.st_mode);
  }
  static const long calls[] = {SYS_nanosleep,       SYS_clock_nanosleep,
                               SYS_futex,           SYS_ppoll,
                               SYS_pselect6,        SYS_wait4,
                               SYS_waitid,          SYS_flock,
                               SYS_restart_syscall, ARCH_LEGACY_WAITING_CALLS};
  for (size_t i = 0; i < COUNT_OF(calls); i++)
    if (call == calls[i])
      return true;
  return false;
}

/* Leaves our own child's end for the main loop to collect. */
static bool wait_for_stop(int tid, bool is_child, int *signal) {
  siginfo_t info;
  if (waitid(P_PID, (id_t)tid, &info, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0)
    return false;
  bool is_stopped = info.si_code == CLD_TRAPPED;
  if (is_stopped || !is_child)
    waitpid(tid, NULL, __WALL);
  /* A signal that arrived first is passed on. */
  *signal = info.si_status >> 8 ? 0 : info.si_status;
  return is_stopped;
}

static bool stop_and_copy(struct sample *sample, bool is_child, _Atomic uint64_t *busy_since) {
  struct user_regs_struct registers;
  struct iovec set = {&registers, sizeof registers};
  int signal;
  if (ptrace(PTRACE_SEIZE, sample->tid, NULL, NULL) != 0)
    return false;
  ptrace(PTRACE_INTERRUPT, sample->tid, NULL, NULL);
  is_child &= sample->tid == sample->pid;
  if (!wait_for_stop(sample->tid, is_child, &signal))
    return false;
  if (ptrace(PTRACE_GETREGSET, sample->tid, (void *)NT_PRSTATUS, &set) == 0) {
    arch_order_registers(&registers, sample->registers);
    sample->has_all_registers = true;
    copy_stack(sample);
    sample->busy_since = *busy_since;
    /* The last sample's stop woke it, so /proc calls it running until it has had a processor. */
    if (arch_was_waiting(&registers))
      sample->flags = STALL_WAITING;
    /* It entered a system call just as it was stopped. Have the kernel start that again. */
    if (!signal && arch_restart_system_call(&registers))
      ptrace(PTRACE_SETREGSET, sample->tid, (void *)NT_PRSTATUS, &set);
  }
  /* This fails if it has been killed meanwhile. Its process cannot end until we have waited for it.
   */
  if (ptrace(PTRACE_DETACH, sample->tid, NULL, (void *)(intptr_t)signal) != 0)
    wait_for_stop(sample->tid, is_child, &signal);
  return sample->has_all_registers;
}

/* /proc gives a blocked thread's call, its six arguments, its stack pointer and its address. */
static bool read_blocked_call(struct sample *sample, long *call, unsigned long *first_argument) {
  struct buffer text = {0};
  uint64_t words[8] = {0};
  size_t count = 0;
  if (read_thread_file(sample->pid, sample->tid, "syscall", &text)) {
    char *at;
    *call = strtol(text.data, &at, 10);
    while (count < COUNT_OF(words) && *at == ' ')
      words[count++] = strtoull(at, &at, 16);
  }
  buffer_free(&text);
  if (count != COUNT_OF(words))
    return false;
  *first_argument = words[0];
  sample->registers[ARCH_STACK_POINTER] = words[6];
  sample->registers[ARCH_PROGRAM_COUNTER] = words[7];
  return true;
}

static const char *capture(struct sample *sample, bool is_child, _Atomic uint64_t *busy_since) {
  long call = -1;
  unsigned long fd = 0;
  /* A thread that is running now may still be in the middle of a long write, unless it has just
   * moved on from one callback to another. */
  bool is_blocked = read_blocked_call(sample, &call, &fd);
  for (int look = 0; look < 4 && !is_blocked && *busy_since == sample->busy_since; look++) {
    usleep(100);
    is_blocked = read_blocked_call(sample, &call, &fd);
  }
  if ((!is_blocked || resumes_unnoticed(sample, call, fd)) &&
      stop_and_copy(sample, is_child, busy_since))
    return NULL;
  if (is_blocked)
    copy_stack(sample);
  sample->busy_since = *busy_since;
  return sample->stack.length ? NULL : "ptrace was denied, or a debugger is attached";
}

static struct sample *take(int pid, int tid, bool is_child, _Atomic uint64_t *busy_since,
                           bool is_brief) {
  struct sample *sample = NEW(struct sample);
  sample->pid = pid;
  sample->tid = tid;
  sample->busy_since = *busy_since;
  const char *after_name = read_thread_file(sample->pid, sample->tid, "stat", &sample->maps)
                               ? strrchr(sample->maps.data, ')')
                               : NULL;
  char state = after_name && after_name[1] ? after_name[2] : 'X';
  if (state == 'X' || state == 'Z' || state == 'T' || (is_brief && !*busy_since && state != 'R')) {
    sample_free(sample);
    return NULL;
  }
  sample->flags = state == 'R' ? STALL_COMPUTING : STALL_WAITING;
  /* A process that has been killed can take a long time to give its memory back. */
  if (read_thread_file(sample->pid, sample->tid, "maps", &sample->maps) && !sample->maps.length) {
    sample_free(sample);
    return NULL;
  }
  sample->script = script_stack_open(pid, &sample->maps, is_brief);
  sample->problem = capture(sample, is_child, busy_since);
  sample->flags |= sample->problem ? STALL_NO_STACK : 0;
  return sample;
}

struct sample *sample_take(int pid, int tid, bool is_child, _Atomic uint64_t *busy_since) {
  return take(pid, tid, is_child, busy_since, false);
}

struct sample *sample_take_brief(int pid, int tid, bool is_child, _Atomic uint64_t *busy_since) {
  return take(pid, tid, is_child, busy_since, true);
}
