/* Look for: with a fifth worker, the file request is hardly queued at all, and is back long
 * before the four jobs. The pool's size is read once, at its first use. */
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
  check(uv_os_setenv("UV_THREADPOOL_SIZE", "5"));
  for (int i = 0; i < JOBS; i++)
    check(uv_queue_work(loop, &jobs[i], long_job, NULL));
  check(uv_fs_access(loop, &request, ".", 0, on_access));

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
