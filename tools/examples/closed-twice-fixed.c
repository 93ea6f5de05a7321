/* Look for: uv_walk visits both timers, but only the first gets a uv_close there, because
 * uv_is_closing says that the second has had one. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void close_each(uv_handle_t *handle, void *unused) {
  if (!uv_is_closing(handle))
    uv_close(handle, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t first, second;
  check(uv_timer_init(loop, &first));
  check(uv_timer_init(loop, &second));
  uv_close((uv_handle_t *)&second, NULL);
  uv_walk(loop, close_each, NULL);
  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
