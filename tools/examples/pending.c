/* Look for: three writes, all with status 0, whose callbacks run in three phases. The small one
 * finishes inside uv_write and is put off to pending. The large one has to wait for room, and
 * finishes in poll. The last one's stream is closed at once, so it is reported from closing. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static uv_pipe_t sender, receiver;
static uv_write_t small, large, last;
static char bytes[24 * 1024];

static void send_bytes(uv_write_t *request, unsigned count, uv_write_cb callback) {
  uv_buf_t buffer = uv_buf_init(bytes, count);
  check(uv_write(request, (uv_stream_t *)&sender, &buffer, 1, callback));
}

static void on_last(uv_write_t *request, int status) {
  printf("last write: status %d, closing %d\n", status,
         uv_is_closing((uv_handle_t *)request->handle));
}

static void write_and_close(uv_check_t *handle) {
  send_bytes(&last, 1, on_last);
  uv_close((uv_handle_t *)&sender, NULL);
  uv_close((uv_handle_t *)&receiver, NULL);
  uv_close((uv_handle_t *)handle, NULL);
}

static void on_large(uv_write_t *request, int status) {
  static uv_check_t later;
  printf("large write: status %d\n", status);
  check(uv_check_init(request->handle->loop, &later));
  check(uv_check_start(&later, write_and_close));
}

static void on_small(uv_write_t *request, int status) {
  printf("small write: status %d, queue %zu\n", status, request->handle->write_queue_size);
  send_bytes(&large, sizeof bytes, on_large);
}

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  static char inbox[64 * 1024];
  *buffer = uv_buf_init(inbox, sizeof inbox);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  check((int)count);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_os_sock_t ends[2];
  int room = 8 * 1024;
  check(uv_socketpair(SOCK_STREAM, 0, ends, 0, 0));
  check(uv_pipe_init(loop, &sender, 0));
  check(uv_pipe_open(&sender, ends[0]));
  check(uv_send_buffer_size((uv_handle_t *)&sender, &room));
  check(uv_pipe_init(loop, &receiver, 0));
  check(uv_pipe_open(&receiver, ends[1]));
  check(uv_read_start((uv_stream_t *)&receiver, on_alloc, on_read));

  send_bytes(&small, 1, on_small);
  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
