/* Look for: after uv_update_time, poll waits the whole 100 ms. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static uint64_t started;

static void on_timer(uv_timer_t *timer) {
  printf("fired %s\n", uv_hrtime() - started < 95 * 1000000 ? "early" : "on time");
  uv_close((uv_handle_t *)timer, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t timer;
  check(uv_timer_init(loop, &timer));

  uv_sleep(150); /* stands for loading a configuration, say */
  started = uv_hrtime();
  uv_update_time(loop);
  check(uv_timer_start(&timer, on_timer, 100, 0));

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
