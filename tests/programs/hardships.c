/* Scenes that are hard on a recorder: deaths, forks, threads, jumps and exhausted resources. */
#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static const char *how;
static uv_timer_t timer;
static long ticks, limit;

static void on_last_tick(uv_timer_t *handle) {
  printf("last words\n");
  fflush(stdout);
  if (strcmp(how, "kill") == 0)
    raise(SIGKILL);
  else if (strcmp(how, "crash") == 0)
    raise(SIGSEGV);
  else if (strcmp(how, "abort") == 0)
    abort();
  else if (strcmp(how, "exec") == 0)
    execl("/proc/self/exe", "hardships", "ticks", "2", NULL);
  _exit(3);
}

static void on_tick(uv_timer_t *handle) {
  if (++ticks == limit && how)
    MUST(uv_timer_start(handle, on_last_tick, 1, 0));
  else if (ticks == limit)
    uv_close(HANDLE(handle), NULL);
}

static void tick(const char *count) {
  limit = strtol(count, NULL, 10);
  start_timer(&timer, on_tick, 1, 1);
  run_loop();
}

static void die(const char *argument) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  how = argument;
  tick("5");
}

static void on_spin(uv_idle_t *handle) {
  if (++ticks == limit)
    uv_close(HANDLE(handle), NULL);
}

/* The timer is there from the start, and acts only at the very end. */
static void spin(const char *count) {
  static uv_idle_t idle;
  limit = strtol(count, NULL, 10);
  MUST(uv_timer_init(LOOP, &timer)); /* @old-timer */
  MUST(uv_idle_init(LOOP, &idle));
  MUST(uv_idle_start(&idle, on_spin));
  run_loop();
  printf("spun %ld\n", ticks);
  if (uv_loop_close(LOOP) != UV_EBUSY)
    exit(97);
}

/* Spins once `path` exists, and then removes it to show that it got through. */
static void spin_on_cue(const char *path) {
  MUST(uv_run(LOOP, UV_RUN_NOWAIT));
  printf("ready\n");
  fflush(stdout);
  for (int i = 0; i < 6000 && access(path, F_OK) != 0; i++)
    uv_sleep(10);
  spin("300000");
  fflush(stdout);
  unlink(path);
}

static void forks(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  pid_t child = fork();
  if (child == 0)
    MUST(uv_loop_fork(LOOP));
  limit = child == 0 ? 3 : 4;
  MUST(uv_timer_start(&timer, on_tick, 1, 1));
  run_loop();
  if (child && fork() == 0)
    execl("/proc/self/exe", "hardships", "ticks", "2", NULL);
  while (wait(NULL) > 0)
    continue;
}

static void become_daemon(const char *count) {
  if (MUST(fork()))
    exit(4);
  MUST(setsid());
  tick(count);
}

static void spawn_and_go(const char *count) {
  static uv_process_t child;
  static char path[] = "/proc/self/exe", scene[] = "ticks";
  MUST(uv_spawn(LOOP, &child,
                &(uv_process_options_t){.file = path,
                                        .args = (char *[]){path, scene, (char *)count, NULL},
                                        .flags = UV_PROCESS_DETACHED}));
  exit(4);
}

struct own_loop {
  uv_loop_t loop;
  uv_idle_t idle;
  uv_fs_t request;
  int count, number;
};

static void on_own_idle(uv_idle_t *idle) {
  struct own_loop *own = idle->data;
  if (++own->count % 100 == 0)
    printf("thread %d\n", own->number);
  if (own->count == 500)
    uv_close(HANDLE(idle), NULL);
}

static void run_own_loop(void *data) {
  struct own_loop *own = data;
  MUST(uv_loop_init(&own->loop));
  MUST(uv_idle_init(&own->loop, &own->idle));
  own->idle.data = own;
  MUST(uv_idle_start(&own->idle, on_own_idle));
  MUST(uv_fs_access(&own->loop, &own->request, ".", 0, uv_fs_req_cleanup));
  MUST(uv_run(&own->loop, UV_RUN_DEFAULT));
}

/* The loops stay open: libuv closes descriptors behind TSan's back, which then sees races on them.
 */
static void threads(const char *argument) {
  static struct own_loop loops[64];
  uv_thread_t ids[64];
  for (int i = 0; i < 64; i++) {
    loops[i].number = i;
    MUST(uv_thread_create(&ids[i], run_own_loop, &loops[i]));
  }
  for (int i = 0; i < 64; i++)
    MUST(uv_thread_join(&ids[i]));
}

static jmp_buf way_out;

static void jump_out(uv_timer_t *handle) {
  longjmp(way_out, 1);
}

static void jump(const char *argument) {
  if (setjmp(way_out) == 0)
    run_in_timer(jump_out);
  tick("2");
}

static void no_descriptors(const char *argument) {
  closefrom(0);
  for (int fd = 0; fd <= STDERR_FILENO; fd++)
    MUST(open("/dev/null", O_RDWR));
  MUST(uv_run(LOOP, UV_RUN_NOWAIT));
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16});
  while (open("/dev/null", O_RDONLY) >= 0)
    continue;
  static uv_fs_t request;
  MUST(uv_fs_access(LOOP, &request, ".", 0, uv_fs_req_cleanup));
  tick("3");
}

static uv_async_t async;
static volatile sig_atomic_t sends;

static void send_from_handler(int signal) {
  sends++;
  uv_async_send(&async); /* NOLINT(bugprone-signal-handler): libuv documents it as safe */
}

static void on_busy_idle(uv_idle_t *idle) {
  if (sends < 500)
    return;
  ualarm(0, 0);
  uv_close(HANDLE(idle), NULL);
}

static void signal_storm(const char *argument) {
  static uv_idle_t idle;
  MUST(uv_async_init(LOOP, &async, NULL));
  uv_unref(HANDLE(&async));
  MUST(uv_idle_init(LOOP, &idle));
  MUST(uv_idle_start(&idle, on_busy_idle));
  signal(SIGALRM, send_from_handler);
  ualarm(100, 100);
  run_loop();
  printf("%d\n", (int)sends);
}

static _Atomic int stalling_thread;

static void on_slow_idle(uv_idle_t *idle) {
  stalling_thread = gettid();
  uv_sleep(10);
  if (++ticks == 2000)
    _exit(1);
}

static void stall_often(void *unused) {
  static uv_idle_t idle;
  MUST(uv_idle_init(LOOP, &idle));
  MUST(uv_idle_start(&idle, on_slow_idle));
  run_loop();
}

/* Ends the process at a moment when the recorder has stopped another of its threads. */
static void exit_in_sample(const char *argument) {
  uv_thread_t thread;
  char path[64], status[256] = "";
  MUST(uv_thread_create(&thread, stall_often, NULL));
  while (!stalling_thread)
    uv_sleep(1);
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", stalling_thread);
  int fd = MUST(open(path, O_RDONLY));
  while (!strstr(status, ") t "))
    MUST((int)pread(fd, status, sizeof status - 1, 0));
  _exit(3);
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"ticks", tick},
      {"die", die},
      {"spin", spin},
      {"spin-on-cue", spin_on_cue},
      {"forks", forks},
      {"daemon", become_daemon},
      {"spawn-and-go", spawn_and_go},
      {"threads", threads},
      {"jump", jump},
      {"no-descriptors", no_descriptors},
      {"signal-storm", signal_storm},
      {"exit-in-sample", exit_in_sample},
      {0},
  };
  return play_scene(scenes, argc, argv);
}
