/* Programs that hang outside poll. Each is correct with the further argument "fixed". */
#include "common.h"

#include <fcntl.h>
#include <poll.h>

static bool is_fixed;
static uv_sem_t done;
static uv_mutex_t first, second;
static uv_barrier_t both;

static void post(uv_timer_t *timer) {
  uv_sem_post(&done);
}

static void before_run(const char *argument) {
  static uv_timer_t timer;
  MUST(uv_sem_init(&done, 0));
  start_timer(&timer, post, 0, 0);
  if (is_fixed)
    run_loop();
  uv_sem_wait(&done); /* @hang */
}

static void leave(int number) {
  _exit(0);
}

static void with_handler(const char *argument) {
  signal(SIGTERM, leave);
  before_run(argument);
}

static void stop(uv_timer_t *timer) {
  uv_stop(LOOP);
}

static void clean_up(uv_fs_t *request) {
  uv_fs_req_cleanup(request);
}

static void at_exit(const char *argument) {
  static uv_fs_t request;
  static uv_timer_t timer;
  static char byte;
  uv_buf_t buffer = uv_buf_init(&byte, 1);
  int ends[2];
  MUST(pipe(ends));
  MUST(uv_fs_read(LOOP, &request, ends[0], &buffer, 1, -1, clean_up)); /* @at-exit */
  if (is_fixed)
    close(ends[1]);
  else
    start_timer(&timer, stop, 50, 0);
  run_loop();
}

static void wait_in_job(uv_work_t *request) {
  uv_sem_wait(&done); /* @in-job */
}

static void in_job(const char *argument) {
  static uv_work_t request;
  MUST(uv_sem_init(&done, is_fixed));
  MUST(uv_queue_work(LOOP, &request, wait_in_job, NULL));
  run_loop();
}

static void lock_backwards(void *unused) {
  if (!is_fixed)
    uv_mutex_lock(&second);
  uv_barrier_wait(&both);
  uv_mutex_lock(&first); /* @other-lock */
}

static void lock_forwards(uv_timer_t *timer) {
  uv_thread_t thread;
  uv_mutex_lock(&first);
  MUST(uv_thread_create(&thread, lock_backwards, NULL));
  uv_barrier_wait(&both);
  uv_mutex_lock(&second); /* @deadlock */
  uv_mutex_unlock(&first);
  MUST(uv_thread_join(&thread));
}

static void deadlock(const char *argument) {
  MUST(uv_mutex_init(&first));
  MUST(uv_mutex_init(&second));
  MUST(uv_barrier_init(&both, 2));
  run_in_timer(lock_forwards);
}

static void inside_libuv(const char *argument) {
  static uv_pipe_t ours, theirs;
  static uv_write_t request;
  static char plenty[512 << 10];
  uv_buf_t bytes = uv_buf_init(plenty, is_fixed ? 1 : sizeof plenty);
  open_pair(LOOP, &ours, &theirs);
  MUST(uv_send_buffer_size(HANDLE(&ours), &(int){4096}));
  MUST(uv_stream_set_blocking(STREAM(&ours), true));
  MUST(uv_write(&request, STREAM(&ours), &bytes, 1, NULL)); /* @inside-libuv */
  run_loop();
}

static void never_called(uv_stream_t *server, int status) {}

static void serve(void *unused) {
  static uv_tcp_t server;
  struct sockaddr_in address;
  listen_on_loopback(&server, &address, never_called);
  run_loop();
}

static void healthy(const char *argument) {
  uv_thread_t thread;
  MUST(uv_thread_create(&thread, serve, NULL));
  MUST(uv_thread_join(&thread));
}

static void embedded(const char *argument) {
  static uv_timer_t timer;
  start_timer(&timer, stop, 60000, 0);
  while (uv_run(LOOP, UV_RUN_NOWAIT))
    poll(&(struct pollfd){uv_backend_fd(LOOP), POLLIN}, 1, uv_backend_timeout(LOOP));
}

static void give_one_byte(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  static char byte;
  *buffer = uv_buf_init(&byte, 1);
}

static void close_when_drained(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  if (size <= 0)
    uv_close((uv_handle_t *)stream, NULL);
}

/* A read that fills its buffer makes libuv read again at once. */
static void made_blocking(const char *argument) {
  static uv_pipe_t reader;
  int ends[2];
  MUST(pipe(ends));
  MUST(write(ends[1], "x", 1));
  MUST(uv_pipe_init(LOOP, &reader, 0));
  MUST(uv_pipe_open(&reader, ends[0]));
  MUST(fcntl(ends[0], F_SETFL, is_fixed ? O_NONBLOCK : 0)); /* @made-blocking */
  MUST(uv_read_start((uv_stream_t *)&reader, give_one_byte, close_when_drained));
  run_loop();
}

static void close_check(uv_check_t *check) {
  uv_close((uv_handle_t *)check, NULL);
}

static void check_alone(const char *argument) {
  static uv_check_t check;
  static uv_timer_t timer;
  MUST(uv_check_init(LOOP, &check));
  MUST(uv_check_start(&check, close_check)); /* @check-alone */
  if (is_fixed)
    start_timer(&timer, stop, 5, 0);
  run_loop();
}

static void post_for_async(uv_async_t *async) {
  uv_sem_post(&done);
  uv_close(HANDLE(async), NULL);
}

static void run_on_thread(void *unused) {
  uv_run(LOOP, UV_RUN_DEFAULT); /* @sent-too-late */
}

static void sent_too_late(const char *argument) {
  static uv_async_t async;
  uv_thread_t thread;
  MUST(uv_sem_init(&done, 0));
  MUST(uv_async_init(LOOP, &async, post_for_async));
  if (!is_fixed)
    uv_unref(HANDLE(&async));
  MUST(uv_thread_create(&thread, run_on_thread, NULL));
  MUST(is_fixed ? 0 : uv_thread_join(&thread));
  MUST(uv_async_send(&async));
  uv_sem_wait(&done);
  MUST(uv_thread_join(&thread));
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"hang", before_run},
      {"embedded", embedded},
      {"with-handler", with_handler},
      {"at-exit", at_exit},
      {"in-job", in_job},
      {"inside-libuv", inside_libuv},
      {"healthy", healthy},
      {"deadlock", deadlock},
      {"made-blocking", made_blocking},
      {"check-alone", check_alone},
      {"sent-too-late", sent_too_late},
      {0},
  };
  is_fixed = strcmp(argv[argc - 1], "fixed") == 0;
  if (strcmp(argv[argc - 1], "forever") != 0)
    alarm(is_fixed ? 60 : 1);
  return play_scene(scenes, argc, argv);
}
