/* One scene for each finding. With the argument "fixed", it is the scene's correct twin.
 * A comment that begins with @ marks the line that the finding must name. */
#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static bool fixed;
static uv_timer_t timer, other;

static void nothing(uv_timer_t *handle) {}

static void unclosed_handle(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer)); /* @unclosed-handle */
  MUST(uv_timer_start(&timer, nothing, 0, 0));
  run_loop();
  if (uv_loop_close(LOOP) == UV_EBUSY && fixed) {
    uv_close(HANDLE(&timer), NULL);
    run_loop();
    MUST(uv_loop_close(LOOP));
  }
}

static void close_not_finished(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  uv_close(HANDLE(&timer), NULL); /* @close-not-finished */
  if (fixed)
    run_loop();
  (void)uv_loop_close(LOOP);
}

static void keeps_alive(const char *argument) {
  static uv_async_t forgotten, unreferenced;
  MUST(uv_async_init(LOOP, &forgotten, NULL)); /* @keeps-alive */
  MUST(uv_async_init(LOOP, &unreferenced, NULL));
  uv_unref(HANDLE(&unreferenced));
  if (fixed)
    uv_unref(HANDLE(&forgotten));
  if (strcmp(argument, "forever") != 0)
    ualarm(200000, 0);
  run_loop();
}

static void on_idle(uv_idle_t *handle) {}

static void end_spin(uv_timer_t *handle) {
  if (fixed || has_spun_enough())
    uv_stop(LOOP);
}

static void busy_loop(const char *argument) {
  static uv_idle_t idle;
  MUST(uv_idle_init(LOOP, &idle));
  if (!fixed)
    MUST(uv_idle_start(&idle, on_idle)); /* @busy-loop */
  start_timer(&timer, end_spin, 150, 50);
  run_loop();
}

static void crunch(uv_work_t *request) {
  uint64_t until = uv_hrtime() + 150 * UINT64_C(1000000);
  while (uv_hrtime() < until) /* @stall */
    continue;
}

static void on_stall(uv_timer_t *handle) {
  static uv_work_t request;
  if (fixed)
    MUST(uv_queue_work(LOOP, &request, crunch, NULL));
  else
    crunch(NULL);
}

static void stall(const char *argument) {
  run_in_timer(on_stall);
}

static void private_stall(const char *argument) {
  MUST(prctl(PR_SET_DUMPABLE, 0));
  stall(argument);
}

static void long_part(void) {
  spin_for(900); /* @long-part */
}

static void in_two_parts(uv_timer_t *handle) {
  long_part();
  uv_sleep(300);
}

static void stall_with_a_tail(const char *argument) {
  run_in_timer(in_two_parts);
}

/* A pipe that gets one byte after 100 ms. */
static void write_later(void *fd) {
  uv_sleep(100);
  MUST((int)write(*(int *)fd, "x", 1));
}

static int slow_pipe(void) {
  static int ends[2];
  uv_thread_t writer;
  MUST(uv_pipe(ends, 0, 0));
  MUST(uv_thread_create(&writer, write_later, &ends[1]));
  return ends[0];
}

static void read_slowly(uv_timer_t *handle) {
  static uv_fs_t request;
  static char byte;
  uv_buf_t buffer = uv_buf_init(&byte, 1);
  uv_fs_cb callback = fixed ? uv_fs_req_cleanup : NULL;
  int fd = slow_pipe();
  MUST(uv_fs_read(LOOP, &request, fd, &buffer, 1, -1, callback)); /* @sync-io */
}

static void sync_io(const char *argument) {
  run_in_timer(read_slowly);
}

static void sleep_job(uv_work_t *request) {
  uv_sleep(100);
}

static void pool_wait(const char *argument) {
  static uv_work_t jobs[4];
  static uv_fs_t request;
  MUST(uv_os_setenv("UV_THREADPOOL_SIZE", fixed ? "5" : "4"));
  for (int i = 0; i < 4; i++)
    MUST(uv_queue_work(LOOP, &jobs[i], sleep_job, NULL));
  MUST(uv_fs_access(LOOP, &request, ".", 0, uv_fs_req_cleanup)); /* @pool-wait */
  run_loop();
}

static void stale_clock(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  uv_sleep(150);
  if (fixed)
    uv_update_time(LOOP);
  MUST(uv_timer_start(&timer, nothing, 150, 0)); /* @stale-clock */
  run_loop();
}

static void rearm(uv_timer_t *handle) {
  static int count;
  if (++count < 50)
    MUST(uv_timer_start(handle, rearm, fixed ? 1 : 0, 0)); /* @timer-starves-loop */
}

static void timer_starves_loop(const char *argument) {
  run_in_timer(rearm);
}

static uv_async_t wake;

static void start_other(uv_async_t *handle) {
  MUST(uv_timer_start(&other, nothing, 0, 0)); /* @wrong-thread */
}

static void from_thread(void *unused) {
  if (fixed)
    MUST(uv_async_send(&wake));
  else
    start_other(NULL);
}

static void use_thread(uv_timer_t *handle) {
  uv_thread_t thread;
  MUST(uv_thread_create(&thread, from_thread, NULL));
  MUST(uv_thread_join(&thread));
}

static void run_on_thread(void *unused) {
  run_loop();
}

/* Setting a loop up on one thread and running it on another is legal, so both twins do. */
static void wrong_thread(const char *argument) {
  uv_thread_t thread;
  MUST(uv_timer_init(LOOP, &other));
  MUST(uv_async_init(LOOP, &wake, start_other));
  uv_unref(HANDLE(&wake));
  start_timer(&timer, use_thread, 0, 0);
  MUST(uv_thread_create(&thread, run_on_thread, NULL));
  MUST(uv_thread_join(&thread));
}

static void run_inside(uv_timer_t *handle) {
  static uv_loop_t own;
  MUST(uv_loop_init(&own));
  MUST(uv_run(fixed ? &own : LOOP, UV_RUN_NOWAIT)); /* @nested-run */
}

static void nested_run(const char *argument) {
  run_in_timer(run_inside);
}

static void reused_while_closing(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  uv_close(HANDLE(&timer), NULL);
  if (fixed)
    run_loop();
  MUST(uv_timer_init(LOOP, &timer)); /* @reused-while-closing */
}

static void stat_again(uv_fs_t *request) {
  static int count;
  if (fixed && count)
    uv_fs_req_cleanup(request);
  if (count++ < 20)
    MUST(uv_fs_stat(LOOP, request, ".", stat_again)); /* @missing-fs-cleanup */
}

static void missing_fs_cleanup(const char *argument) {
  static uv_fs_t request;
  stat_again(&request);
  run_loop();
}

static uv_pipe_t sender, receiver;

static void send_more(uv_timer_t *handle) {
  static uv_write_t requests[16];
  static char bytes[256 << 10];
  static int sent;
  uv_buf_t buffer = uv_buf_init(bytes, sizeof bytes);
  if (sent < 16 && !(fixed && sender.write_queue_size))
    MUST(uv_write(&requests[sent++], STREAM(&sender), &buffer, 1, NULL)); /* @write-backlog */
}

static void give_up_on_receiver(uv_timer_t *handle) {
  uv_timer_stop(&timer);
  uv_close((uv_handle_t *)&sender, NULL);
  uv_close((uv_handle_t *)&receiver, NULL);
}

static void write_backlog(const char *argument) {
  open_pair(LOOP, &sender, &receiver);
  start_timer(&timer, send_more, 0, 1);
  start_timer(&other, give_up_on_receiver, 200, 0);
  run_loop();
}

static void fork_without_loop_fork(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  if (fork() == 0) {
    if (fixed)
      MUST(uv_loop_fork(LOOP));
    MUST(uv_timer_start(&timer, nothing, 0, 0)); /* @fork-without-loop-fork */
    run_loop();
    _exit(0);
  }
  wait(NULL);
}

static const char *way;

/* Each way of waiting must run its course, although the recorder takes the stack meanwhile. */
static void wait_in_callback(uv_timer_t *handle) {
  static char bytes[1 << 20];
  struct epoll_event event;
  uint64_t start = uv_hrtime();
  bool is_whole;
  if (strcmp(way, "usleep") == 0) {
    is_whole = usleep(300000) == 0; /* @usleep */
  } else if (strcmp(way, "read") == 0) {
    int fd = slow_pipe();
    is_whole = read(fd, bytes, 1) == 1; /* @read */
  } else if (strcmp(way, "epoll") == 0) {
    int fd = epoll_create1(0);
    is_whole = epoll_wait(fd, &event, 1, 300) == 0; /* @epoll */
  } else if (strcmp(way, "write") == 0) {
    int fd = fileno(popen("sleep 0.3; cat >/dev/null", "w"));
    is_whole = write(fd, bytes, sizeof bytes) == sizeof bytes; /* @write */
  } else {
    is_whole = pause(); /* @forever */
  }
  if (!is_whole || uv_hrtime() - start < 95000000)
    exit(97);
}

static void wait_somehow(const char *argument) {
  way = argument;
  run_in_timer(wait_in_callback);
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"unclosed-handle", unclosed_handle},
      {"close-not-finished", close_not_finished},
      {"keeps-alive", keeps_alive},
      {"busy-loop", busy_loop},
      {"stall", stall},
      {"sync-io", sync_io},
      {"pool-wait", pool_wait},
      {"stale-clock", stale_clock},
      {"timer-starves-loop", timer_starves_loop},
      {"wrong-thread", wrong_thread},
      {"nested-run", nested_run},
      {"reused-while-closing", reused_while_closing},
      {"missing-fs-cleanup", missing_fs_cleanup},
      {"write-backlog", write_backlog},
      {"fork-without-loop-fork", fork_without_loop_fork},
      {"private-stall", private_stall},
      {"stall-with-a-tail", stall_with_a_tail},
      {"wait", wait_somehow},
      {0},
  };
  fixed = argc > 2 && strcmp(argv[2], "fixed") == 0;
  return play_scene(scenes, argc, argv);
}
