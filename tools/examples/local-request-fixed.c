/* Look for: the write's callback comes after greet has returned. So the request is on the heap, and
 * the callback frees it. The uv_buf_t may be a local, since libuv copies it, but not its bytes. */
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
  free(request);
}

static void greet(uv_pipe_t *pipe) {
  static char text[] = "hello";
  uv_buf_t buffer = uv_buf_init(text, sizeof text);
  uv_write_t *request = malloc(sizeof *request);
  check(request ? uv_write(request, (uv_stream_t *)pipe, &buffer, 1, on_written) : UV_ENOMEM);
}

int main(void) {
  uv_pipe_t near, far;
  open_pair(uv_default_loop(), &near, &far);
  greet(&near);
  uv_close((uv_handle_t *)&far, NULL);
  check(uv_run(uv_default_loop(), UV_RUN_DEFAULT));
  return 0;
}
