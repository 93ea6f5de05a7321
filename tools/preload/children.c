/* Announces a process, and keeps each of its children off its rings.
 *
 * A child with memory of its own finds `*preload.pid` zeroed by the kernel, however it was made. A
 * child of vfork or clone(CLONE_VM), called a guest here, has its parent's memory and thread-local
 * storage. The parent marks its thread beforehand, and the kernel is then asked who is running. */
#include "preload/preload.h"
#include "preload/rings.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The executable, the working directory and the arguments, each ended by a NUL. */
static struct {
  char text[3 * PATH_MAX];
  uint16_t length, flags;
} description;

enum guests { GUESTS_NONE, GUESTS_WHILE_SUSPENDED, GUESTS_AT_ANY_TIME };

static THREAD_LOCAL struct {
  int pid, tid; /* this thread's, when they were last known */
  enum guests guests;
  uint64_t fork_serial; /* of the FORK record that a child is to refer to, or 0 */
  bool is_spawning;
} lineage;

static int last_known_pid; /* unlike *preload.pid, a child inherits it */

static void describe_process(int argc, char **argv) {
  char *text = description.text;
  ssize_t length = readlink("/proc/self/exe", text, PATH_MAX - 1);
  char *end = text + (length > 0 ? length : 0) + 1;
  end += (getcwd(end, PATH_MAX) ? strlen(end) : 0) + 1;
  for (int i = 0; i < argc && strlen(argv[i]) < (size_t)(text + sizeof description.text - end); i++)
    end = stpcpy(end, argv[i]) + 1;
  description.length = (uint16_t)(end - text);
}

/* With the serial of a FORK record, the child gets what its parent had then, and needs no text. */
static void announce_process(int parent, uint64_t fork_serial, unsigned flags) {
  struct record record = {.type = RECORD_PROCESS, .process = {(uint64_t)parent, fork_serial}};
  if (!fork_serial) {
    record.flags = (uint16_t)(description.flags | flags);
    record.length = description.length;
  }
  emit(NULL, &record, description.text);
}

static void announce_child(int parent, uint64_t fork_serial) {
  announce_process(parent, fork_serial, PROCESS_FORKED);
  if (fork_serial)
    return;
  forget_announced_modules();
  if (probe.resolved)
    resolve_announce();
}

void announce_memory_guest(void) {
  announce_child(*preload.pid, 0);
}

/* glibc keeps each thread's id, and a thread's CPU clock is named after it. */
static int tid_from_libc(void) {
  clockid_t clock;
  return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : 0;
}

struct identity current_identity(void) {
  if (!lineage.tid)
    lineage.tid = preload.is_sandboxed ? tid_from_libc() : gettid();
  return (struct identity){*preload.pid, *preload.pid < 0 ? 0 : lineage.tid};
}

/* A child's first thread has the child's pid as its id. After a raw clone, libc still has the
 * parent thread's; -1 then stands for the pid, and the child's records are counted as lost. */
static int find_child_pid(void) {
  if (!preload.is_sandboxed)
    return getpid();
  int tid = tid_from_libc();
  return lineage.tid && tid != lineage.tid ? tid : -1;
}

static __attribute__((noinline)) void begin_in_this_process(void) {
  int saved = errno, parent = last_known_pid;
  bool is_first = !*preload.pid;
  if (is_first)
    last_known_pid = *preload.pid = find_child_pid();
  if (lineage.pid) { /* this is the thread that forked */
    memset(preload_thread.writers, 0, sizeof preload_thread.writers);
    lineage.tid = *preload.pid;
    lineage.guests = GUESTS_NONE;
  }
  preload_thread.writers_pid = lineage.pid = *preload.pid;
  if (is_first) {
    output_after_fork();
    if (!lineage.is_spawning)
      announce_child(parent, lineage.fork_serial);
  }
  lineage.fork_serial = 0;
  errno = saved;
}

void notice_fork(void) {
  if (!LIKELY(lineage.pid && lineage.pid == *preload.pid))
    begin_in_this_process();
}

/* The child inherits the objects of this moment, not of the moment at which it first runs.
 * uv_spawn's child only goes on to exec, and the new program announces itself. */
void before_fork(void) {
  static _Atomic uint64_t forks;
  notice_fork();
  current_identity();
  lineage.is_spawning = this_thread.in_libuv;
  lineage.fork_serial = lineage.is_spawning ? 0 : ++forks;
  if (lineage.fork_serial)
    emit(NULL, &(struct record){.type = RECORD_FORK, .fork.serial = lineage.fork_serial}, NULL);
}

void check_environment(char **variables) {
  static atomic_flag told = ATOMIC_FLAG_INIT;
  while (*variables && strncmp(*variables, SESSION_VARIABLE "=", strlen(SESSION_VARIABLE "=")) != 0)
    variables++;
  if (!*variables && !atomic_flag_test_and_set(&told))
    emit_notice(
        "a child was given an environment without uvtrace's variables, so it is not traced");
}

static void after_fork_in_parent(void) {
  lineage.fork_serial = 0;
  lineage.is_spawning = false;
}

static void after_fork_in_child(void) {
  if (*preload.pid == lineage.pid && !preload.is_sandboxed && *preload.pid != getpid())
    *preload.pid = 0; /* emulators accept MADV_WIPEONFORK and ignore it */
  notice_fork();
}

/* While the parent is suspended only the guest can write, so one ring is safe for both. That is
 * the lesser evil under a seccomp filter, where asking who is running might end the program. */
void before_sharing_memory(bool is_suspended) {
  notice_fork();
  if (is_suspended && preload.is_sandboxed)
    return;
  current_identity();
  if (lineage.guests != GUESTS_AT_ANY_TIME)
    lineage.guests = is_suspended ? GUESTS_WHILE_SUSPENDED : GUESTS_AT_ANY_TIME;
  preload_thread.writers_pid = INT_MIN;
}

bool is_memory_guest(struct identity *guest) {
  if (LIKELY(lineage.guests == GUESTS_NONE))
    return false;
  guest->tid = gettid();
  if (guest->tid != lineage.tid) {
    guest->pid = getpid();
    return true;
  }
  if (lineage.guests == GUESTS_WHILE_SUSPENDED) { /* the parent runs, so the guest has left */
    lineage.guests = GUESTS_NONE;
    preload_thread.writers_pid = lineage.pid;
  }
  return false;
}

bool children_prepare(void) {
  size_t size = (size_t)getpagesize();
  void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED)
    return false;
  madvise(page, size, MADV_WIPEONFORK);
  preload.pid = page;
  last_known_pid = *preload.pid = getpid();
  return true;
}

void children_start(int argc, char **argv, unsigned process_flags) {
  description.flags = (uint16_t)process_flags;
  describe_process(argc, argv);
  announce_process(getppid(), 0, 0);
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
