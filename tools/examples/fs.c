/* Look for: the same four calls twice. Without a callback, each does its work at once, on this
 * thread. With one, it goes to the thread pool (or to io_uring), and its callback runs in poll. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static const char path[] = "/proc/version";
static char bytes[5];
static uv_file file;

/* Every request needs uv_fs_req_cleanup once its result has been read. */
static int finish(uv_fs_t *request) {
  int result = (int)request->result;
  uv_fs_req_cleanup(request);
  check(result);
  return result;
}

static void on_stat(uv_fs_t *request) {
  printf("mode %o\n", (unsigned)request->statbuf.st_mode);
  finish(request);
}

static void on_close(uv_fs_t *request) {
  finish(request);
  check(uv_fs_stat(uv_default_loop(), request, path, on_stat));
}

static void on_read(uv_fs_t *request) {
  printf("read \"%.*s\"\n", finish(request), bytes);
  check(uv_fs_close(uv_default_loop(), request, file, on_close));
}

static void on_open(uv_fs_t *request) {
  uv_buf_t buffer = uv_buf_init(bytes, sizeof bytes);
  file = finish(request);
  check(uv_fs_read(uv_default_loop(), request, file, &buffer, 1, 0, on_read));
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_buf_t buffer = uv_buf_init(bytes, sizeof bytes);
  uv_fs_t request;

  check(uv_fs_open(loop, &request, path, UV_FS_O_RDONLY, 0, NULL));
  file = finish(&request);
  check(uv_fs_read(loop, &request, file, &buffer, 1, 0, NULL));
  printf("read \"%.*s\"\n", finish(&request), bytes);
  check(uv_fs_close(loop, &request, file, NULL));
  finish(&request);
  check(uv_fs_stat(loop, &request, path, NULL));
  on_stat(&request);

  check(uv_fs_open(loop, &request, path, UV_FS_O_RDONLY, 0, on_open));
  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
