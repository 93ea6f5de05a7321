/* Look for: prepare runs just before poll and check just after, so the pair can time the wait.
 * Unlike an idle handle, neither stops poll from waiting. */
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
static uint64_t before;

static void on_prepare(uv_prepare_t *handle) {
  before = uv_now(handle->loop);
}

static void on_check(uv_check_t *handle) {
  printf("the loop slept: %s\n", uv_now(handle->loop) - before >= 20 ? "yes" : "no");
}

static void on_timer(uv_timer_t *timer) {
  uv_close((uv_handle_t *)timer, NULL);
  uv_close((uv_handle_t *)&prepare, NULL);
  uv_close((uv_handle_t *)&checker, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t timer;
  check(uv_prepare_init(loop, &prepare));
  check(uv_prepare_start(&prepare, on_prepare));
  check(uv_check_init(loop, &checker));
  check(uv_check_start(&checker, on_check));
  check(uv_timer_init(loop, &timer));
  check(uv_timer_start(&timer, on_timer, 100, 0));

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
