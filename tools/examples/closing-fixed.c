/* Look for: a closing handle keeps the loop alive for one iteration, and its callback runs in
 * the closing phase. Only then is its memory free, and only then can the loop be closed. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_close(uv_handle_t *handle) {
  printf("the %s is closed\n", uv_handle_type_name(handle->type));
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t timer;
  check(uv_timer_init(loop, &timer));
  uv_close((uv_handle_t *)&timer, on_close);

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
