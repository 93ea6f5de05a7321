/* Look for: one uv_timer_init, and two starts of the same timer. A handle is initialised once, and
 * can be started and stopped any number of times until it is closed. */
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
  puts("fired");
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t timer;
  check(uv_timer_init(loop, &timer));
  for (int i = 0; i < 2; i++) {
    check(uv_timer_start(&timer, on_timer, 0, 0));
    check(uv_run(loop, UV_RUN_DEFAULT));
  }
  uv_close((uv_handle_t *)&timer, NULL);
  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
