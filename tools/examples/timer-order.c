/* Look for: which comes first in this one iteration. Before libuv 1.45 it is the timer, and from
 * 1.45 it is check. Record this with two versions (--libuv), and compare them with uvtrace diff. */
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
  printf("timer\n");
}

static void on_check(uv_check_t *handle) {
  printf("check\n");
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t timer;
  uv_check_t checker;
  check(uv_timer_init(loop, &timer));
  check(uv_timer_start(&timer, on_timer, 0, 0));
  check(uv_check_init(loop, &checker));
  check(uv_check_start(&checker, on_check));
  check(uv_run(loop, UV_RUN_NOWAIT));

  uv_close((uv_handle_t *)&timer, NULL);
  uv_close((uv_handle_t *)&checker, NULL);
  check(uv_run(loop, UV_RUN_NOWAIT));
  check(uv_loop_close(loop));
  return 0;
}
