/* Look for: the error under the second uv_write. The first has sent its bytes, but its request is
 * in libuv's queue until its callback. reused-request-fixed mends this. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void open_pair(uv_loop_t *loop, uv_pipe_t *near, uv_pipe_t *far) {
  uv_os_sock_t ends[2];
  check(uv_socketpair(SOCK_STREAM, 0, ends, 0, 0));
  check(uv_pipe_init(loop, near, 0));
  check(uv_pipe_open(near, ends[0]));
  check(uv_pipe_init(loop, far, 0));
  check(uv_pipe_open(far, ends[1]));
}

static void on_written(uv_write_t *request, int status) {
  check(status);
}

int main(void) {
  static char text[] = "hello";
  uv_buf_t buffer = uv_buf_init(text, sizeof text);
  uv_pipe_t near, far;
  uv_write_t request;
  open_pair(uv_default_loop(), &near, &far);
  check(uv_write(&request, (uv_stream_t *)&near, &buffer, 1, on_written));
  check(uv_write(&request, (uv_stream_t *)&near, &buffer, 1, on_written));
  /* Going on could crash, hang or seem to work, so the lesson ends here. */
  return 0;
}
