/* Look for: poll's timeout is always the time to the next timer. Two timers with one deadline
 * fire in the order in which they were started. A repeating timer is re-armed by libuv, and
 * uv_timer_again pushes a deadline back, as a watchdog needs. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static uv_timer_t first, second, ticker, watchdog;

static void on_first(uv_timer_t *timer) {
  printf("first\n");
  uv_close((uv_handle_t *)timer, NULL);
}

static void on_second(uv_timer_t *timer) {
  printf("second\n");
  uv_close((uv_handle_t *)timer, NULL);
}

static void on_tick(uv_timer_t *timer) {
  static int ticks;
  printf("tick %d\n", ++ticks);
  check(uv_timer_again(&watchdog));
  if (ticks == 3)
    uv_close((uv_handle_t *)timer, NULL);
}

static void on_silence(uv_timer_t *timer) {
  printf("no tick for 100 ms\n");
  uv_close((uv_handle_t *)timer, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  check(uv_timer_init(loop, &first));
  check(uv_timer_init(loop, &second));
  check(uv_timer_init(loop, &ticker));
  check(uv_timer_init(loop, &watchdog));

  check(uv_timer_start(&first, on_first, 20, 0));
  check(uv_timer_start(&second, on_second, 20, 0));
  check(uv_timer_start(&ticker, on_tick, 40, 40));
  check(uv_timer_start(&watchdog, on_silence, 100, 100));

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
