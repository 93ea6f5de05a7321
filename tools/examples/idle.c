/* Look for: poll never waits while the idle handle is active, so ten million iterations go by at
 * full speed. Then uv_loop_close fails with EBUSY, because the handle was stopped but not
 * closed. idle-fixed mends both. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void count_up(uv_idle_t *idle) {
  static long count;
  if (++count == 10000000)
    check(uv_idle_stop(idle));
}

int main(void) {
  uv_idle_t idle;
  check(uv_idle_init(uv_default_loop(), &idle));
  check(uv_idle_start(&idle, count_up));

  printf("Idling...\n");
  check(uv_run(uv_default_loop(), UV_RUN_DEFAULT));

  /* This failure is the lesson, so it does not end the program with an error. */
  return uv_loop_close(uv_default_loop()) == UV_EBUSY ? 0 : 1;
}
