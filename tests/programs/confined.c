/* Programs that limit themselves, or make children without fork. See test_rings.py. */
#include "common.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { LINES = 3000 };

static void say(const char *text) {
  MUST((int)write(STDOUT_FILENO, text, strlen(text)));
}

static long address_space_kb(void) {
  char line[128] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  MUST(fgets(line, sizeof line, file) ? 0 : UV_EIO);
  fclose(file);
  return strtol(line, NULL, 10) * (getpagesize() / 1024);
}

static void on_tick(uv_timer_t *timer) {
  uv_close(HANDLE(timer), NULL);
}

static void run_own_loop(void *unused) {
  uv_loop_t loop;
  uv_timer_t timer;
  MUST(uv_loop_init(&loop));
  MUST(uv_timer_init(&loop, &timer));
  MUST(uv_timer_start(&timer, on_tick, 0, 0));
  MUST(uv_run(&loop, UV_RUN_DEFAULT));
  MUST(uv_loop_close(&loop));
}

static void run_thread(uv_thread_cb body) {
  uv_thread_t thread;
  MUST(uv_thread_create(&thread, body, NULL));
  MUST(uv_thread_join(&thread));
}

static void many_threads(const char *count) {
  for (long left = strtol(count, NULL, 10); left > 0; left--)
    run_thread(run_own_loop);
  run_own_loop(NULL);
  printf("%ld\n", address_space_kb());
}

static void chain_of_forks(const char *count) {
  for (long left = strtol(count, NULL, 10); left > 0; left--) {
    run_own_loop(NULL);
    if (MUST(fork()) > 0) {
      wait(NULL);
      _exit(0);
    }
  }
  run_own_loop(NULL);
  printf("%ld\n", address_space_kb());
}

static void lock_memory(const char *unused) {
  run_own_loop(NULL);
  MUST(mlockall(MCL_CURRENT | MCL_FUTURE) == 0 ? 0 : -errno);
  run_own_loop(NULL);
  /* This is locked too, so it fails if uvtrace has used the limit up. */
  MUST(mmap(NULL, 2 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -errno
                                                                                        : 0);
}

static uv_barrier_t all_here;

/* Uses libuv only once the limit is down, and stays until all the others have. */
static void call_when_limited(void *timer) {
  uv_barrier_wait(&all_here);
  MUST(uv_timer_stop(timer));
  uv_barrier_wait(&all_here);
}

static void no_address_space(const char *count_text) {
  static uv_thread_t threads[64];
  static uv_timer_t timers[64];
  unsigned count = (unsigned)strtol(count_text, NULL, 10);
  MUST(uv_barrier_init(&all_here, count + 1));
  for (unsigned i = 0; i < count; i++) {
    MUST(uv_timer_init(LOOP, &timers[i]));
    MUST(uv_thread_create(&threads[i], call_when_limited, &timers[i]));
  }
  rlim_t limit = (rlim_t)(address_space_kb() + 1024) * 1024;
  MUST(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}));
  uv_barrier_wait(&all_here);
  uv_barrier_wait(&all_here);
  for (unsigned i = 0; i < count; i++)
    MUST(uv_thread_join(&threads[i]));
  say("done\n");
}

/* Kills the process for the calls that a ring might tempt the probe to make. */
static void forbid_calls(void) {
#define FORBID(name) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
  struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 FORBID(shmat),
                                 FORBID(shmdt),
                                 FORBID(gettid),
                                 FORBID(getpid),
                                 FORBID(kill),
                                 FORBID(nanosleep),
                                 FORBID(clock_nanosleep),
                                 FORBID(sched_yield),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  MUST((int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
                    &(struct sock_fprog){sizeof filter / sizeof *filter, filter}));
}

/* Many times what a reserve ring holds, so that the writer has to wait. */
static void flood(void *unused) {
  static uv_timer_t timer;
  MUST(uv_timer_init(LOOP, &timer));
  for (int i = 0; i < LINES; i++)
    MUST(uv_timer_stop(&timer));
  uv_close(HANDLE(&timer), NULL);
  run_loop();
}

static void filtered(const char *unused) {
  run_own_loop(NULL);
  forbid_calls();
  run_thread(flood);
  if (MUST(fork()) == 0) {
    flood(NULL);
    _exit(0);
  }
  int status;
  wait(&status);
  _exit(status != 0);
}

static void strict(const char *unused) {
  static uv_timer_t timer;
  MUST(uv_timer_init(LOOP, &timer));
  MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
  MUST(uv_timer_stop(&timer));
  syscall(SYS_exit, 0);
}

static void flood_and_measure(void *unused) {
  free(malloc(1)); /* the thread's arena is not to be counted */
  long before = address_space_kb();
  flood(NULL);
  printf("%ld\n", address_space_kb() - before);
}

static void other_user(const char *unused) {
  run_own_loop(NULL);
  MUST(setuid(65534));
  run_thread(flood_and_measure);
}

static int child_body(void *unused) {
  for (int i = 0; i < LINES; i++)
    say("child\n");
  return 0;
}

/* A fork that libc knows nothing of, not even through the wrappers that come before it. */
static int unseen_fork(void) {
  long (*raw)(long, ...);
  uv_lib_t libc;
  MUST(uv_dlopen("libc.so.6", &libc));
  MUST(uv_dlsym(&libc, "syscall", (void **)&raw));
  return (int)raw(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static int start_child(const char *how) {
  static char stack[256 << 10] __attribute__((aligned(16)));
  int pid;
  if (strncmp(how, "clone", 5) == 0) {
    int flags = (strstr(how, "vm") ? CLONE_VM : 0) | (strstr(how, "vfork") ? CLONE_VFORK : 0);
    return clone(child_body, stack + sizeof stack, flags | SIGCHLD, NULL);
  }
  if (strcmp(how, "vfork") == 0)
    pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is tested */
  else if (strcmp(how, "_Fork") == 0)
    pid = _Fork();
  else if (strcmp(how, "syscall") == 0)
    pid = (int)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  else
    pid = unseen_fork();
  if (pid == 0)
    _exit(child_body(NULL)); /* NOLINT(clang-analyzer-unix.Vfork) */
  return pid;
}

static void child(const char *how) {
  static uv_timer_t timer;
  start_timer(&timer, on_tick, 0, 0);
  int pid = MUST(start_child(how));
  for (int i = 0; i < LINES; i++)
    say("parent\n");
  MUST(waitpid(pid, NULL, 0));
  run_loop();
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {{"threads", many_threads},
                                        {"forks", chain_of_forks},
                                        {"mlockall", lock_memory},
                                        {"no-address-space", no_address_space},
                                        {"filtered", filtered},
                                        {"strict", strict},
                                        {"other-user", other_user},
                                        {"child", child},
                                        {NULL, NULL}};
  return play_scene(scenes, argc, argv);
}
