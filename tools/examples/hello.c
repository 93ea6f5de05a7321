/* Look for: no iteration at all. uv_run returns at once, because nothing keeps the loop alive:
 * it has no active handle and no request. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

int main(void) {
  uv_loop_t *loop = malloc(sizeof *loop);
  if (loop == NULL)
    return 1;
  check(uv_loop_init(loop));

  printf("Now quitting.\n");
  check(uv_run(loop, UV_RUN_DEFAULT));

  check(uv_loop_close(loop));
  free(loop);
  return 0;
}
