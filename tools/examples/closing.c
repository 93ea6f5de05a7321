/* Look for: the close callback never runs, and uv_loop_close fails with EBUSY. uv_close only
 * begins a close; the loop's closing phase ends it. closing-fixed mends this. */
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

  /* This failure is the lesson, so it does not end the program with an error. */
  return uv_loop_close(loop) == UV_EBUSY ? 0 : 1;
}
