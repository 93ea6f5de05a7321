/* Look for: the error under uv_close. uv_close only begins a close, and libuv uses the handle
 * again in the closing phase, after it has been freed. early-free-fixed mends this. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_timer(uv_timer_t *timer) {
  uv_close((uv_handle_t *)timer, NULL);
  free(timer);
  /* Going on could crash, hang or seem to work, so the lesson ends here. */
  exit(0);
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
