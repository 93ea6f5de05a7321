/* Look for: the file request takes microseconds to run, but is queued for 200 ms, because four
 * long jobs hold all four workers. pool-starved-fixed mends this. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

enum { JOBS = 4 };

static void long_job(uv_work_t *job) {
  uv_sleep(200);
}

static void on_access(uv_fs_t *request) {
  check((int)request->result);
  printf("the file request is done\n");
  uv_fs_req_cleanup(request);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_work_t jobs[JOBS];
  uv_fs_t request;
  check(uv_os_setenv("UV_THREADPOOL_SIZE", "4")); /* the default */
  for (int i = 0; i < JOBS; i++)
    check(uv_queue_work(loop, &jobs[i], long_job, NULL));
  check(uv_fs_access(loop, &request, ".", 0, on_access));

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
