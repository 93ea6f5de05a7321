/* Look for: the error under the second uv_close. uv_walk also visits the handles that are closing
 * already. A libuv with assertions aborts there. closed-twice-fixed mends this. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

/* So that the lesson ends in the same way with and without assertions, and leaves no core file. */
static void on_abort(int signal) {
  _Exit(0);
}

static void close_each(uv_handle_t *handle, void *unused) {
  uv_close(handle, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t first, second;
  signal(SIGABRT, on_abort);
  check(uv_timer_init(loop, &first));
  check(uv_timer_init(loop, &second));
  uv_close((uv_handle_t *)&second, NULL);
  uv_walk(loop, close_each, NULL);
  /* Going on could crash, hang or seem to work, so the lesson ends here. */
  return 0;
}
