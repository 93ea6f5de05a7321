/* Prints its own trace, and now and then a line of its own. */
#include <uvtrace.h>

static void on_idle(uv_idle_t *idle) {
  static int count;
  count++;
  if ((count >= 50 && count <= 53) || count == 80) {
    printf("said %d\n", count);
    fflush(stdout);
  }
  if (count == 100)
    uv_close((uv_handle_t *)idle, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_idle_t idle;
  return uvtrace_print(loop, stdout) || uv_idle_init(loop, &idle) ||
         uv_idle_start(&idle, on_idle) || uv_run(loop, UV_RUN_DEFAULT);
}
