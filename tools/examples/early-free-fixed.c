/* Look for: the handle is freed in its close callback, in the closing phase. That is the first
 * moment at which libuv has let go of it. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_close(uv_handle_t *timer) {
  free(timer);
}

static void on_timer(uv_timer_t *timer) {
  uv_close((uv_handle_t *)timer, on_close);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t *timer = malloc(sizeof *timer);
  check(timer ? uv_timer_init(loop, timer) : UV_ENOMEM);
  check(uv_timer_start(timer, on_timer, 0, 0));
  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
