/* Look for: uv_stop is not a jump. The iteration goes on to its end, though poll does not wait.
 * uv_run returns 1 because the loop is still alive, and a second uv_run carries on. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static uv_prepare_t prepare;
static uv_check_t checker;

static void on_prepare(uv_prepare_t *handle) {
  uv_stop(handle->loop);
  check(uv_prepare_stop(handle));
}

static void on_check(uv_check_t *handle) {
  printf("check still runs; the stop flag is %u\n", handle->loop->stop_flag);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  check(uv_prepare_init(loop, &prepare));
  check(uv_prepare_start(&prepare, on_prepare));
  check(uv_check_init(loop, &checker));
  check(uv_check_start(&checker, on_check));
  printf("alive: %d\n", uv_run(loop, UV_RUN_DEFAULT));

  uv_close((uv_handle_t *)&prepare, NULL);
  uv_close((uv_handle_t *)&checker, NULL);
  printf("alive: %d\n", uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
