/* Look for: the work runs on a pool worker, and its after-work callback in the loop's poll
 * phase. A job that is running cannot be cancelled. One that is still queued can, and its
 * callback runs all the same, with ECANCELED. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static uv_sem_t started, released;

static void work(uv_work_t *job) {
  printf("working on the %s job\n", (const char *)job->data);
  uv_sem_post(&started);
  uv_sem_wait(&released);
}

static void after_work(uv_work_t *job, int status) {
  printf("the %s job: %s\n", (const char *)job->data, status ? uv_err_name(status) : "done");
}

int main(void) {
  static char names[2][8] = {"first", "second"};
  uv_loop_t *loop = uv_default_loop();
  uv_work_t first = {.data = names[0]}, second = {.data = names[1]};
  check(uv_os_setenv("UV_THREADPOOL_SIZE", "1")); /* so that the second job has to queue */
  check(uv_sem_init(&started, 0));
  check(uv_sem_init(&released, 0));

  check(uv_queue_work(loop, &first, work, after_work));
  check(uv_queue_work(loop, &second, work, after_work));
  uv_sem_wait(&started);
  if (uv_cancel((uv_req_t *)&first) != UV_EBUSY)
    return 1;
  check(uv_cancel((uv_req_t *)&second));
  uv_sem_post(&released);

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
