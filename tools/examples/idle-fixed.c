/* Look for: ten iterations in place of idle's ten million, because each callback does a real
 * share of the work. The handle is closed, so uv_loop_close succeeds. */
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
  for (int i = 0; i < 1000000; i++)
    count++;
  if (count == 10000000)
    uv_close((uv_handle_t *)idle, NULL);
}

int main(void) {
  uv_idle_t idle;
  check(uv_idle_init(uv_default_loop(), &idle));
  check(uv_idle_start(&idle, count_up));

  printf("Idling...\n");
  check(uv_run(uv_default_loop(), UV_RUN_DEFAULT));

  check(uv_loop_close(uv_default_loop()));
  return 0;
}
