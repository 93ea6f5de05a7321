/* Calls that come at the wrong time in the life of a handle, a request or a loop. */
#include "twins.h"

#include <signal.h>

static uv_timer_t timer, other;
static uv_pipe_t ours, theirs;
static uv_loop_t loop;
static uv_buf_t word = {(char *)"word", 4};

static void on_connection(uv_stream_t *server, int status) {}
static void on_signal(uv_signal_t *handle, int signal) {}

static void used_before_init(const char *argument) {
  if (fixed)
    MUST(uv_timer_init(LOOP, &timer));
  uv_timer_stop(&timer); /* @used-before-init */
  finish();
}

static void failed_init(const char *argument) {
  static uv_poll_t watch;
  if (uv_poll_init(LOOP, &watch, 999) == 0 || !fixed)
    uv_close(HANDLE(&watch), NULL); /* @failed-init */
  finish();
}

static void handle_moved(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  other = timer;
  MUST(uv_timer_start(fixed ? &timer : &other, on_timer, 0, 0)); /* @handle-moved */
  finish();
}

static void wrong_handle_type(const char *argument) {
  static uv_udp_t udp;
  MUST(uv_udp_init(LOOP, &udp));
  MUST(uv_pipe_init(LOOP, &ours, 0));
  uv_stream_t *server = fixed ? STREAM(&ours) : STREAM(&udp);
  uv_listen(server, 1, on_connection); /* @wrong-handle-type */
  finish();
}

static void closed_twice(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  uv_close(HANDLE(&timer), NULL);
  if (!fixed)
    uv_close(HANDLE(&timer), NULL); /* @closed-twice */
  if (strcmp(argument, "and-run") == 0) {
    ualarm(200000, 0);
    run_loop();
  }
  finish();
}

static void used_while_closing(const char *argument) {
  static uv_async_t wake;
  MUST(uv_async_init(LOOP, &wake, NULL));
  uv_close(HANDLE(&wake), NULL);
  uv_unref(HANDLE(&wake)); /* libuv does not mind this */
  if (!fixed)
    uv_async_send(&wake); /* @used-while-closing */
  finish();
}

static void refused_while_closing(const char *argument) {
  static uv_write_t request;
  open_pair(LOOP, &ours, &theirs);
  if (!fixed)
    uv_close(HANDLE(&ours), NULL);
  uv_write(&request, STREAM(&ours), &word, 1, NULL); /* @refused-while-closing */
  finish();
}

static void used_after_close(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  uv_close(HANDLE(&timer), NULL);
  run_loop();
  if (fixed)
    MUST(uv_timer_init(LOOP, &timer));
  uv_timer_start(&timer, on_timer, 0, 0); /* @used-after-close */
  finish();
}

static void initialised_twice(const char *argument) {
  start_timer(&timer, on_timer, 0, 0);
  run_loop();
  if (!fixed)
    MUST(uv_timer_init(LOOP, &timer)); /* @initialised-twice */
  finish();
}

static void give_none(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  if (!fixed) {
    uv_close(handle, NULL); /* @stopped-in-alloc */
    finish();
  }
}

static void close_on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  uv_close(HANDLE(stream), NULL);
}

static void stopped_in_alloc(const char *argument) {
  open_pair(LOOP, &ours, &theirs);
  MUST(uv_try_write(STREAM(&theirs), &word, 1));
  MUST(uv_read_start(STREAM(&ours), give_none, close_on_read));
  run_loop();
}

static void write_again(uv_write_t *request, int status) {
  MUST(uv_write(request, STREAM(&ours), &word, 1, NULL));
}

static void request_in_flight(const char *argument) {
  static uv_write_t request;
  open_pair(LOOP, &ours, &theirs);
  MUST(uv_write(&request, STREAM(&ours), &word, 1, write_again));
  if (fixed)
    run_loop();
  MUST(uv_write(&request, STREAM(&ours), &word, 1, NULL)); /* @request-in-flight */
  finish();
}

static void cleanup_in_flight(const char *argument) {
  static uv_fs_t request;
  MUST(uv_fs_fstat(LOOP, &request, STDIN_FILENO, uv_fs_req_cleanup));
  if (fixed)
    run_loop();
  uv_fs_req_cleanup(&request); /* @cleanup-in-flight */
  finish();
}

static void loop_before_init(const char *argument) {
  if (fixed)
    MUST(uv_loop_init(&loop));
  uv_run(&loop, UV_RUN_DEFAULT); /* @loop-before-init */
}

static void loop_after_close(const char *argument) {
  MUST(uv_loop_init(&loop));
  MUST(uv_loop_close(&loop));
  if (fixed)
    MUST(uv_loop_init(&loop));
  uv_stop(&loop); /* @loop-after-close */
}

static void loop_initialised_twice(const char *argument) {
  start_timer(&timer, on_timer, 0, 0);
  MUST(uv_loop_init(fixed ? &loop : LOOP)); /* @loop-initialised-twice */
  finish();
}

static void close_loop(uv_handle_t *handle) {
  uv_loop_close(handle->loop); /* @loop-closed-in-use */
  _exit(0);
}

static void loop_closed_in_use(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  uv_close(HANDLE(&timer), fixed ? NULL : close_loop);
  run_loop();
  finish();
}

static void null_handle(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  uv_close(fixed ? HANDLE(&timer) : NULL, NULL); /* @null-handle */
  finish();
}

static void wild_handle(const char *argument) {
  uv_timer_t *unmapped = (uv_timer_t *)0x10000000;
  MUST(uv_timer_init(LOOP, &timer));
  uv_timer_stop(fixed ? &timer : unmapped); /* @wild-handle */
  finish();
}

static void null_request(const char *argument) {
  static uv_write_t request;
  open_pair(LOOP, &ours, &theirs);
  uv_write(fixed ? &request : NULL, STREAM(&ours), &word, 1, NULL); /* @null-request */
  finish();
}

static void no_buffers(const char *argument) {
  open_pair(LOOP, &ours, &theirs);
  uv_try_write(STREAM(&ours), &word, fixed ? 1 : 0); /* @no-buffers */
  finish();
}

static void missing_callback(const char *argument) {
  static uv_signal_t watch;
  MUST(uv_signal_init(LOOP, &watch));
  MUST(uv_signal_start(&watch, fixed ? on_signal : NULL, SIGUSR1)); /* @missing-callback */
  raise(SIGUSR1);
  uv_run(LOOP, UV_RUN_NOWAIT);
  finish();
}

static void serve_one(uv_connection_cb callback) {
  static uv_tcp_t server;
  struct sockaddr_in address;
  listen_on_loopback(&server, &address, callback);
  MUST(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address));
  run_loop();
}

static void accept_and_close(uv_stream_t *server, uv_loop_t *clients_loop) {
  static uv_tcp_t client;
  MUST(uv_tcp_init(clients_loop, &client));
  MUST(uv_accept(server, STREAM(&client))); /* @accept-across-loops */
  uv_close(HANDLE(&client), NULL);
  uv_close(HANDLE(server), NULL);
}

static void accept_elsewhere(uv_stream_t *server, int status) {
  MUST(uv_loop_init(&loop));
  accept_and_close(server, fixed ? server->loop : &loop);
}

static void accept_across_loops(const char *argument) {
  serve_one(accept_elsewhere);
}

static void accept_later(uv_timer_t *handle) {
  if (fixed)
    accept_and_close(handle->data, LOOP);
  else
    ualarm(50000, 0);
}

static void put_off(uv_stream_t *server, int status) { /* @no-accept */
  start_timer(&timer, accept_later, 20, 0);
  timer.data = server;
}

static void no_accept(const char *argument) {
  serve_one(put_off);
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"used-before-init", used_before_init},
      {"failed-init", failed_init},
      {"handle-moved", handle_moved},
      {"wrong-handle-type", wrong_handle_type},
      {"closed-twice", closed_twice},
      {"used-while-closing", used_while_closing},
      {"refused-while-closing", refused_while_closing},
      {"used-after-close", used_after_close},
      {"initialised-twice", initialised_twice},
      {"stopped-in-alloc", stopped_in_alloc},
      {"request-in-flight", request_in_flight},
      {"cleanup-in-flight", cleanup_in_flight},
      {"loop-before-init", loop_before_init},
      {"loop-after-close", loop_after_close},
      {"loop-initialised-twice", loop_initialised_twice},
      {"loop-closed-in-use", loop_closed_in_use},
      {"null-handle", null_handle},
      {"wild-handle", wild_handle},
      {"null-request", null_request},
      {"no-buffers", no_buffers},
      {"missing-callback", missing_callback},
      {"accept-across-loops", accept_across_loops},
      {"no-accept", no_accept},
      {0},
  };
  return play_twin(scenes, argc, argv);
}
