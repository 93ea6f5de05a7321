/* Look for: UV_RUN_NOWAIT goes round once without waiting, so the timer does not fire.
 * UV_RUN_ONCE goes round once but waits, so it does. UV_RUN_DEFAULT goes on until nothing is
 * left. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_tick(uv_timer_t *timer) {
  static int ticks;
  printf("tick %d\n", ++ticks);
  if (ticks == 3)
    uv_close((uv_handle_t *)timer, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t timer;
  check(uv_timer_init(loop, &timer));
  check(uv_timer_start(&timer, on_tick, 150, 30));

  printf("alive after NOWAIT: %d\n", uv_run(loop, UV_RUN_NOWAIT));
  printf("alive after ONCE: %d\n", uv_run(loop, UV_RUN_ONCE));
  printf("alive after DEFAULT: %d\n", uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
