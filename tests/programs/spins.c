/* Loops that spin until a timer stops them. Each is correct with the further argument "fixed". */
#include "common.h"

static bool is_fixed, is_over;
static uv_timer_t deadline;
static uv_os_sock_t ends[2];

static void end(uv_timer_t *timer) {
  if (!is_fixed && !has_spun_enough())
    return;
  is_over = true;
  uv_stop(LOOP);
}

static void on_ready(uv_poll_t *poll, int status, int events) {}

static void writable(const char *argument) {
  static uv_poll_t poll;
  MUST(uv_poll_init(LOOP, &poll, ends[0]));
  MUST(uv_poll_start(&poll, is_fixed ? UV_READABLE : UV_WRITABLE, on_ready)); /* @writable */
  run_loop();
}

static void on_input(uv_poll_t *poll, int status, int events) {
  char byte;
  if (read(ends[0], &byte, 1) == 0 && is_fixed)
    uv_poll_stop(poll);
}

static void at_eof(const char *argument) {
  static uv_poll_t poll;
  close(ends[1]);
  MUST(uv_poll_init(LOOP, &poll, ends[0]));
  MUST(uv_poll_start(&poll, UV_READABLE, on_input)); /* @at-eof */
  run_loop();
}

/* The twin does the same, but each turn has real work in it. */
static void on_async(uv_async_t *async) {
  spin_for(is_fixed);
  uv_async_send(async->data); /* @async */
}

static void async(const char *argument) {
  static uv_async_t ping, pong;
  MUST(uv_async_init(LOOP, &ping, on_async));
  MUST(uv_async_init(LOOP, &pong, on_async));
  ping.data = &pong;
  pong.data = &ping;
  uv_async_send(&ping);
  run_loop();
}

static void on_timer(uv_timer_t *timer) {
  uv_timer_start(timer, on_timer, is_fixed, 0); /* @timer */
}

static void timer(const char *argument) {
  run_in_timer(on_timer);
}

static void nowait(const char *argument) {
  while (!is_over)
    uv_run(LOOP, is_fixed ? UV_RUN_ONCE : UV_RUN_NOWAIT); /* @nowait */
}

static void rerun(const char *argument) {
  if (!is_fixed)
    uv_timer_stop(&deadline);
  while (!is_over && (is_fixed || !has_spun_enough())) {
    uv_run(LOOP, UV_RUN_DEFAULT); /* @rerun */
    for (volatile int i = 0; i < 500; i++)
      continue;
  }
}

static void allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) { /* @no-buffer */
  static char byte;
  *buffer = uv_buf_init(&byte, is_fixed);
}

/* The twin is as busy as a loop can be, sending one byte back and forth. */
static void echo(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  if (size > 0)
    MUST((int)write(ends[1], "x", 1));
}

static void no_buffer(const char *argument) {
  static uv_pipe_t pipe;
  MUST(uv_pipe_init(LOOP, &pipe, 0));
  MUST(uv_pipe_open(&pipe, ends[0]));
  MUST(uv_read_start(STREAM(&pipe), allocate, echo));
  MUST((int)write(ends[1], "x", 1));
  run_loop();
}

static uv_tcp_t client;
static struct sockaddr_in refusing;
static void connect_again(uv_handle_t *closed);

static void on_refused(uv_connect_t *request, int status) {
  uv_close(HANDLE(&client), is_fixed ? NULL : connect_again);
}

static void connect_again(uv_handle_t *closed) {
  static uv_connect_t request;
  MUST(uv_tcp_init(LOOP, &client));
  spin_for_us(30); /* too slow for a spin of any other kind */
  MUST(uv_tcp_connect(&request, &client, (void *)&refusing, on_refused)); /* @reconnect */
}

static void reconnect(const char *argument) {
  int unheard = MUST(socket(AF_INET, SOCK_STREAM, 0));
  MUST(uv_ip4_addr("127.0.0.1", 0, &refusing));
  MUST(bind(unheard, (void *)&refusing, sizeof refusing));
  MUST(getsockname(unheard, (void *)&refusing, &(socklen_t){sizeof refusing}));
  connect_again(NULL);
  run_loop();
}

static void read_again(uv_fs_t *request) {
  static char byte;
  bool is_at_end = request->fs_type == UV_FS_READ && request->result == 0;
  uv_fs_req_cleanup(request);
  uv_buf_t buffer = uv_buf_init(&byte, 1);
  if (!(is_fixed && is_at_end))
    MUST(uv_fs_read(LOOP, request, ends[0], &buffer, 1, -1, read_again)); /* @read-at-end */
}

static void read_at_end(const char *argument) {
  static uv_fs_t request;
  close(ends[1]);
  read_again(&request);
  run_loop();
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"writable", writable},
      {"at-eof", at_eof},
      {"async", async},
      {"timer", timer},
      {"nowait", nowait},
      {"rerun", rerun},
      {"no-buffer", no_buffer},
      {"reconnect", reconnect},
      {"read-at-end", read_at_end},
      {0},
  };
  is_fixed = strcmp(argv[argc - 1], "fixed") == 0;
  MUST(uv_socketpair(SOCK_STREAM, 0, ends, 0, 0));
  if (strcmp(argv[argc - 1], "interrupted") == 0)
    alarm(1);
  else
    start_timer(&deadline, end, 150, 50);
  return play_scene(scenes, argc, argv);
}
