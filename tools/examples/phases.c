/* Look for: a callback in each of the seven phases, in libuv's order and not in the order in
 * which main set them up. The write finishes at once, so its callback is put off to pending. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static uv_timer_t timer;
static uv_idle_t idle;
static uv_prepare_t prepare;
static uv_check_t checker;
static uv_async_t async;
static uv_pipe_t output;

static void on_close(uv_handle_t *handle) {
  printf("closing: %s\n", uv_handle_type_name(handle->type));
}

static void on_timer(uv_timer_t *handle) {
  printf("timers\n");
  uv_close((uv_handle_t *)handle, on_close);
}

static void on_write(uv_write_t *request, int status) {
  check(status);
  printf("pending\n");
  uv_close((uv_handle_t *)request->handle, NULL);
}

static void on_idle(uv_idle_t *handle) {
  printf("idle\n");
  uv_close((uv_handle_t *)handle, NULL);
}

static void on_prepare(uv_prepare_t *handle) {
  printf("prepare\n");
  uv_close((uv_handle_t *)handle, NULL);
}

static void on_async(uv_async_t *handle) {
  printf("poll\n");
  uv_close((uv_handle_t *)handle, NULL);
}

static void on_check(uv_check_t *handle) {
  printf("check\n");
  uv_close((uv_handle_t *)handle, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  check(uv_check_init(loop, &checker));
  check(uv_check_start(&checker, on_check));
  check(uv_async_init(loop, &async, on_async));
  check(uv_async_send(&async));
  check(uv_prepare_init(loop, &prepare));
  check(uv_prepare_start(&prepare, on_prepare));
  check(uv_idle_init(loop, &idle));
  check(uv_idle_start(&idle, on_idle));

  char byte = 'x';
  uv_buf_t buffer = uv_buf_init(&byte, 1);
  uv_file ends[2];
  uv_write_t request;
  check(uv_pipe(ends, 0, 0));
  check(uv_pipe_init(loop, &output, 0));
  check(uv_pipe_open(&output, ends[1]));
  check(uv_write(&request, (uv_stream_t *)&output, &buffer, 1, on_write));

  check(uv_timer_init(loop, &timer));
  check(uv_timer_start(&timer, on_timer, 0, 0));

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
