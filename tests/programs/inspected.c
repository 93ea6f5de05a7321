/* Programs for `uvtrace inspect` to look at. Each prints a line once it is in the state to be seen.
 */
#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

static volatile unsigned long sink;

static void say_ready(void) {
  puts("ready");
  fflush(stdout);
}

static void on_never(uv_timer_t *timer) {
  abort();
}

static void on_ready(uv_timer_t *timer) {
  say_ready();
}

/* The first timer keeps the loop alive. */
static void run_ready(void) {
  static uv_timer_t keeper;
  start_timer(&keeper, on_never, 3600000, 0);
  run_in_timer(on_ready);
}

__attribute__((noinline)) static void compute(void) {
  say_ready();
  for (;;)
    sink++; /* @compute */
}

static void stall_timer(uv_timer_t *timer) {
  compute();
}
static void stall_idle(uv_idle_t *idle) {
  compute();
}
static void stall_prepare(uv_prepare_t *prepare) {
  compute();
}
static void stall_check(uv_check_t *check) {
  compute();
}
static void stall_poll(uv_async_t *async) {
  compute();
}
static void stall_closing(uv_handle_t *handle) {
  compute();
}

static void stall(const char *phase) {
  static union uv_any_handle handle;
  static uv_timer_t soon;
  if (strcmp(phase, "idle") == 0) {
    uv_idle_init(LOOP, &handle.idle);
    uv_idle_start(&handle.idle, stall_idle);
  } else if (strcmp(phase, "prepare") == 0) {
    uv_prepare_init(LOOP, &handle.prepare);
    uv_prepare_start(&handle.prepare, stall_prepare);
  } else if (strcmp(phase, "check") == 0) {
    uv_check_init(LOOP, &handle.check);
    uv_check_start(&handle.check, stall_check);
    uv_timer_init(LOOP, &soon);
    uv_close(HANDLE(&soon), NULL); /* so that poll does not wait */
  } else if (strcmp(phase, "poll") == 0) {
    uv_async_init(LOOP, &handle.async, stall_poll);
    uv_async_send(&handle.async);
  } else if (strcmp(phase, "closing") == 0) {
    uv_timer_init(LOOP, &handle.timer);
    uv_close(&handle.handle, stall_closing);
  } else {
    start_timer(&soon, stall_timer, 3600000, 0);
    start_timer(&handle.timer, stall_timer, 0, 0);
  }
  run_loop();
}

static void block(void) {
  int ends[2];
  char byte;
  MUST(pipe(ends));
  sink += (unsigned long)read(ends[0], &byte, 1); /* @block */
  abort();
}

static void on_blocking_timer(uv_timer_t *timer) {
  say_ready();
  block();
}

static void blocked(const char *argument) {
  run_in_timer(on_blocking_timer);
}

/* Like code from a just-in-time compiler, the copy has no unwind table. */
static void on_generating_timer(uv_timer_t *timer) {
  void *code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#ifdef __x86_64__
  memcpy(code, "\x31\xed\xeb\xfe", 4); /* clear the frame pointer, and jump to itself */
#else
  memcpy(code, "\x00\x00\x00\x14", 4);
  __builtin___clear_cache(code, (char *)code + 4);
#endif
  say_ready();
  ((void (*)(void))code)();
  abort();
}

static void generated(const char *argument) {
  run_in_timer(on_generating_timer);
}

static void before_run(const char *argument) {
  static uv_timer_t timer;
  start_timer(&timer, on_never, 0, 0);
  compute();
}

static void on_spin_idle(uv_idle_t *idle) {}
static void on_spin_poll(uv_poll_t *poll, int status, int events) {}

static void spin(const char *driver) {
  static union uv_any_handle handle;
  int ends[2];
  if (strcmp(driver, "idle") == 0) {
    uv_idle_init(LOOP, &handle.idle);
    uv_idle_start(&handle.idle, on_spin_idle);
  } else {
    MUST(pipe(ends));
    uv_poll_init(LOOP, &handle.poll, ends[1]);
    uv_poll_start(&handle.poll, UV_WRITABLE, on_spin_poll);
  }
  run_ready();
}

static uv_sem_t started;

static void stuck_job(uv_work_t *work) {
  uv_sem_post(&started);
  block();
}

static void on_file(uv_fs_t *request) {}

/* Of four workers, one opens a pipe that has no writer, and three are stuck. Two jobs wait. */
static void full_pool(const char *fifo) {
  static uv_work_t jobs[5];
  static uv_fs_t request;
  uv_sem_init(&started, 0);
  MUST(uv_fs_copyfile(LOOP, &request, fifo, "/dev/null", 0, on_file));
  for (int i = 0; i < 5; i++)
    MUST(uv_queue_work(LOOP, &jobs[i], stuck_job, NULL));
  for (int i = 0; i < 3; i++)
    uv_sem_wait(&started);
  run_ready();
}

static void on_written(uv_write_t *request, int status) {}

static void on_connected(uv_connect_t *request, int status) {
  static char bytes[1 << 20];
  static uv_write_t writes[32];
  for (int i = 0; i < 32; i++)
    MUST(uv_write(&writes[i], request->handle, &(uv_buf_t){bytes, sizeof bytes}, 1, on_written));
  say_ready();
}

static void backlog(const char *port) {
  static uv_tcp_t client;
  static uv_connect_t request;
  struct sockaddr_in address;
  MUST(uv_ip4_addr("127.0.0.1", atoi(port), &address));
  MUST(uv_tcp_init(LOOP, &client));
  MUST(uv_tcp_connect(&request, &client, (struct sockaddr *)&address, on_connected));
  run_loop();
}

static void many(const char *count) {
  for (int i = atoi(count); i > 0; i--)
    start_timer(malloc(sizeof(uv_timer_t)), on_never, 3600000 + (uint64_t)i, 0);
  run_in_timer(on_ready);
}

static void on_short_lived(uv_check_t *check) {}

static void free_handle(uv_handle_t *handle) {
  free(handle);
}

static void on_churn(uv_idle_t *idle) {
  static uv_check_t *open[64];
  for (int i = 0; i < 16; i++) {
    uv_check_t **place = &open[rand() % 64];
    if (*place)
      uv_close(HANDLE(*place), free_handle);
    uv_check_init(LOOP, *place = malloc(sizeof **place));
    uv_check_start(*place, on_short_lived);
  }
}

/* 99 timers stay, besides run_ready's. Each is made between handles that come and go. */
static void churn(const char *argument) {
  static uv_idle_t idle;
  for (int i = 0; i < 99; i++) {
    on_churn(NULL);
    start_timer(malloc(sizeof(uv_timer_t)), on_never, 3600000, 0);
  }
  uv_idle_init(LOOP, &idle);
  uv_idle_start(&idle, on_churn);
  run_ready();
}

/* Of nine timers, the seventh leads back to the third, or to nowhere. */
static void broken(const char *how) {
  static uv_timer_t timers[9];
  for (int i = 0; i < 9; i++)
    start_timer(&timers[i], on_never, 3600000, 0);
  void *next = strcmp(how, "cycle") == 0 ? (void *)&timers[2].handle_queue : (void *)0xdead0;
  memcpy(&timers[6].handle_queue, &next, sizeof next);
  run_ready();
}

static void *run_own_loop(void *argument) {
  uv_loop_t *loop = malloc(sizeof *loop);
  static uv_timer_t timers[2];
  uv_loop_init(loop);
  uv_timer_init(loop, &timers[0]);
  uv_timer_start(&timers[0], on_ready, 0, 0);
  uv_timer_init(loop, &timers[1]);
  uv_timer_start(&timers[1], on_never, 3600000, 0);
  uv_run(loop, UV_RUN_DEFAULT);
  return NULL;
}

static void main_exits(const char *argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, run_own_loop, NULL);
  pthread_exit(NULL);
}

static void on_outer_timer(uv_timer_t *timer) {
  run_own_loop(NULL);
}

static void nested(const char *argument) {
  run_in_timer(on_outer_timer);
}

static void on_long_call(uv_idle_t *idle) {
  static char bytes[16 << 20];
  int zero = open("/dev/zero", O_RDONLY);
  if (read(zero, bytes, sizeof bytes) != sizeof bytes)
    exit(1);
  close(zero);
}

/* Its read and its wait would return early if its thread were stopped at the wrong moment. */
static void on_sensitive(uv_idle_t *idle) {
  struct epoll_event event;
  int waiter = epoll_create1(0);
  on_long_call(idle);
  if (epoll_wait(waiter, &event, 1, 1) != 0)
    exit(1);
  close(waiter);
  spin_for(2);
}

static void run_idle(uv_idle_cb callback) {
  static uv_idle_t idle;
  uv_idle_init(LOOP, &idle);
  uv_idle_start(&idle, callback);
  run_ready();
}

static void long_calls(const char *argument) {
  run_idle(on_long_call);
}

static void sensitive(const char *argument) {
  run_idle(on_sensitive);
}

/* The test that started it becomes its tracer. */
static void traced(const char *argument) {
  MUST((int)ptrace(PTRACE_TRACEME, 0, NULL, NULL));
  run_ready();
}

/* Runs the rest of its arguments with perf events refused, as a container's filter does. */
static int without_perf(char **words) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}));
  return MUST(execv(*words, words));
}

static void embedded(const char *argument) {
  static uv_timer_t timer;
  start_timer(&timer, on_never, 600000, 0);
  uv_run(LOOP, UV_RUN_NOWAIT);
  say_ready();
  poll(&(struct pollfd){uv_backend_fd(LOOP), POLLIN}, 1, -1);
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {{"stall", stall},
                                        {"blocked", blocked},
                                        {"generated", generated},
                                        {"before-run", before_run},
                                        {"spin", spin},
                                        {"full-pool", full_pool},
                                        {"backlog", backlog},
                                        {"many", many},
                                        {"churn", churn},
                                        {"broken", broken},
                                        {"main-exits", main_exits},
                                        {"nested", nested},
                                        {"sensitive", sensitive},
                                        {"long-calls", long_calls},
                                        {"traced", traced},
                                        {"embedded", embedded},
                                        {0}};
  if (argc > 2 && strcmp(argv[1], "without-perf") == 0)
    return without_perf(argv + 2);
  /* Under Yama, the inspector is no ancestor of this process. */
  prctl(PR_SET_PTRACER, getenv("UNREADABLE") ? 0 : PR_SET_PTRACER_ANY);
  prctl(PR_SET_DUMPABLE, !getenv("UNREADABLE"));
  return play_scene(scenes, argc, argv);
}
