/* Look for: the same work now runs on a pool worker, so the second timer fires on time, before
 * the work is done. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void compute(uv_work_t *request) {
  uint64_t until = uv_hrtime() + 200 * UINT64_C(1000000);
  while (uv_hrtime() < until)
    continue;
  printf("computed\n");
}

static void on_job(uv_timer_t *timer) {
  static uv_work_t request;
  check(uv_queue_work(timer->loop, &request, compute, NULL));
  uv_close((uv_handle_t *)timer, NULL);
}

static void on_urgent(uv_timer_t *timer) {
  printf("urgent\n");
  uv_close((uv_handle_t *)timer, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t job, urgent;
  check(uv_timer_init(loop, &job));
  check(uv_timer_start(&job, on_job, 10, 0));
  check(uv_timer_init(loop, &urgent));
  check(uv_timer_start(&urgent, on_urgent, 30, 0));

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
