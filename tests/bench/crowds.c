/* Programs with many of one thing, to see how the views' time grows: crowds SCENE SIZE [stay]. */
#include "../programs/common.h"

#include <sys/resource.h>
#include <sys/wait.h>

static long size;
static bool stays;

static void close_timer(uv_timer_t *timer) {
  uv_close(HANDLE(timer), NULL);
}

/* Keeps everything as it is, for `uvtrace inspect`. The benchmark then kills the program. */
static void stay_if_asked(void) {
  static uv_timer_t timer;
  if (!stays)
    return;
  start_timer(&timer, close_timer, 60000, 0);
  puts("ready");
  fflush(stdout);
  run_loop();
}

static void run_timer_in_new_loop(uv_timer_cb callback) {
  uv_loop_t loop;
  uv_timer_t timer;
  MUST(uv_loop_init(&loop));
  MUST(uv_timer_init(&loop, &timer));
  MUST(uv_timer_start(&timer, callback, 0, 0));
  MUST(uv_run(&loop, UV_RUN_DEFAULT));
  MUST(uv_loop_close(&loop));
}

static void run_new_loop(void *unused) {
  run_timer_in_new_loop(close_timer);
}

static void loops(const char *unused) {
  for (long i = 0; i < size; i++)
    run_new_loop(NULL);
}

static void threads(const char *unused) {
  for (long i = 0; i < size; i++) {
    uv_thread_t thread;
    MUST(uv_thread_create(&thread, run_new_loop, NULL));
    MUST(uv_thread_join(&thread));
  }
}

static void processes(const char *unused) {
  run_new_loop(NULL);
  for (long i = 0; i < size; i++) {
    if (MUST(fork()) == 0) {
      run_new_loop(NULL);
      _exit(0);
    }
    wait(NULL);
  }
}

/* The loops are all open at once, and each is left with a live timer. */
static void open_loops(const char *unused) {
  static struct {
    uv_loop_t loop;
    uv_timer_t timer;
  } * all;
  all = calloc((size_t)size + 1, sizeof *all);
  for (long i = 0; i < size; i++) {
    MUST(uv_loop_init(&all[i].loop));
    MUST(uv_timer_init(&all[i].loop, &all[i].timer));
    MUST(uv_timer_start(&all[i].timer, close_timer, 60000, 0));
    uv_run(&all[i].loop, UV_RUN_NOWAIT);
  }
  stay_if_asked();
}

static uv_barrier_t all_running;

static void join_barrier(uv_timer_t *timer) {
  uv_barrier_wait(&all_running);
  MUST(uv_timer_start(timer, close_timer, stays ? 60000 : 0, 0));
}

static void run_until_all_run(void *unused) {
  run_timer_in_new_loop(join_barrier);
}

/* The threads are all in uv_run at once. */
static void live_threads(const char *unused) {
  uv_thread_t *all = calloc((size_t)size + 1, sizeof *all);
  MUST(uv_barrier_init(&all_running, (unsigned)size + 1));
  for (long i = 0; i < size; i++) {
    MUST(uv_thread_create(&all[i], run_until_all_run, NULL));
    uv_sleep(1); /* so that the earlier ones have stalled by the time that the later ones start */
  }
  uv_barrier_wait(&all_running);
  stay_if_asked();
  for (long i = 0; i < size; i++)
    MUST(uv_thread_join(&all[i]));
  free(all);
}

/* The loop runs once for every ten of its timers, and the program ends with all of them alive. */
static void handles(const char *unused) {
  static uv_timer_t *all;
  all = calloc((size_t)size + 1, sizeof *all);
  for (long i = 0; i < size; i++) {
    start_timer(&all[i], close_timer, 60000, 0);
    if (i % 10 == 0)
      uv_run(LOOP, UV_RUN_NOWAIT);
  }
  stay_if_asked();
}

static void free_stat(uv_fs_t *request) {
  uv_fs_req_cleanup(request);
  free(request);
}

static void free_write(uv_write_t *request, int status) {
  free(request);
}

/* All are in flight at once: half queue for the pool, and half for a reader that never reads. */
static void requests(const char *unused) {
  static uv_pipe_t writing_end, reading_end;
  static char message[1024];
  uv_buf_t buffer = uv_buf_init(message, sizeof message);
  open_pair(LOOP, &writing_end, &reading_end);
  for (long i = 0; i < size / 2; i++) {
    MUST(uv_fs_stat(LOOP, malloc(sizeof(uv_fs_t)), ".", free_stat));
    MUST(uv_write(malloc(sizeof(uv_write_t)), STREAM(&writing_end), &buffer, 1, free_write));
  }
  uv_run(LOOP, UV_RUN_NOWAIT);
  stay_if_asked();
  uv_close(HANDLE(&writing_end), NULL);
  run_loop();
}

/* It initialises a handle twice, and starts another that is closing. The benchmark writes a file
 * that does so on many lines, so that no two findings are alike. */
#define BREAK_RULES() \
  do { \
    if (size-- <= 0) \
      return; \
    uv_timer_t *twice = new_timer(), *closing = new_timer(); \
    uv_timer_init(LOOP, twice); \
    uv_close(HANDLE(closing), NULL); \
    uv_timer_start(closing, close_timer, 0, 0); \
  } while (0);

static uv_timer_t *new_timer(void) {
  uv_timer_t *timer = malloc(sizeof *timer);
  MUST(uv_timer_init(LOOP, timer));
  return timer;
}

static void break_rules(uv_timer_t *timer) {
#if __has_include("broken_rules.h")
#include "broken_rules.h"
#endif
}

static void findings(const char *unused) {
  run_in_timer(break_rules);
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"threads", threads},   {"live-threads", live_threads}, {"processes", processes},
      {"loops", loops},       {"open-loops", open_loops},     {"handles", handles},
      {"requests", requests}, {"findings", findings},         {0}};
  size = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  stays = argc > 3;
  /* Each loop takes several descriptors, and a user's soft limit is often 1,024. */
  struct rlimit files;
  MUST(getrlimit(RLIMIT_NOFILE, &files));
  MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}));
  return play_scene(scenes, argc, argv);
}
