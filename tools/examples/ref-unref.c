/* Look for: the heartbeat fires while the job keeps the loop alive. Once the job is over, uv_run
 * returns although the heartbeat is still active, because it is unreferenced. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_heartbeat(uv_timer_t *timer) {
  printf("heartbeat, referenced: %d\n", uv_has_ref((uv_handle_t *)timer));
}

static void on_job(uv_timer_t *timer) {
  printf("the job is done\n");
  uv_close((uv_handle_t *)timer, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t heartbeat, job;
  check(uv_timer_init(loop, &heartbeat));
  check(uv_timer_start(&heartbeat, on_heartbeat, 40, 40));
  uv_unref((uv_handle_t *)&heartbeat);
  check(uv_timer_init(loop, &job));
  check(uv_timer_start(&job, on_job, 100, 0));

  check(uv_run(loop, UV_RUN_DEFAULT));
  printf("heartbeat still active: %d\n", uv_is_active((uv_handle_t *)&heartbeat));

  uv_close((uv_handle_t *)&heartbeat, NULL);
  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
