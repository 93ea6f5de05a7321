/* Look for: one error, reported in two ways. The synchronous call returns a negative code. The
 * asynchronous call returns 0, because making the request worked, and the code comes later, as
 * the callback's status. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void describe(const char *how, int code) {
  printf("%s: %d, %s, %s\n", how, code, uv_err_name(code), uv_strerror(code));
}

static void on_open(uv_fs_t *request) {
  describe("status", (int)request->result);
  uv_fs_req_cleanup(request);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_fs_t request;

  describe("returned", uv_fs_open(loop, &request, "/no/such/file", UV_FS_O_RDONLY, 0, NULL));
  uv_fs_req_cleanup(&request);

  check(uv_fs_open(loop, &request, "/no/such/file", UV_FS_O_RDONLY, 0, on_open));
  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
