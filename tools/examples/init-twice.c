/* Look for: the error under the second uv_timer_init. A timer that has fired is no longer active,
 * but it is still in the loop's list of handles. init-twice-fixed mends this. */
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
  for (int i = 0; i < 2; i++) {
    check(uv_timer_init(loop, &timer));
    check(uv_timer_start(&timer, on_timer, 0, 0));
    check(uv_run(loop, UV_RUN_DEFAULT));
  }
  /* It seems to work, but the list is now corrupt, and uv_walk or uv_loop_close would meet that. */
  return 0;
}
