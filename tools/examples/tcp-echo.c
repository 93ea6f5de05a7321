/* Look for: connecting, accepting, reading and writing never touch the thread pool, because
 * epoll can say when a socket is ready. It cannot say that of a file, so the one file request
 * does. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static uv_tcp_t server, accepted, client;

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  static char inboxes[2][16];
  *buffer = uv_buf_init(inboxes[handle == (uv_handle_t *)&client], sizeof inboxes[0]);
}

static void on_write(uv_write_t *request, int status) {
  check(status);
}

static void on_server_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  static uv_write_t reply;
  if (count > 0) {
    uv_buf_t echo = uv_buf_init(buffer->base, (unsigned)count);
    check(uv_write(&reply, stream, &echo, 1, on_write));
  } else if (count < 0) {
    uv_close((uv_handle_t *)stream, NULL);
  }
}

static void on_connection(uv_stream_t *listener, int status) {
  check(status);
  check(uv_tcp_init(listener->loop, &accepted));
  check(uv_accept(listener, (uv_stream_t *)&accepted));
  check(uv_read_start((uv_stream_t *)&accepted, on_alloc, on_server_read));
  uv_close((uv_handle_t *)listener, NULL);
}

static void on_client_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  check((int)count);
  printf("echoed: %.*s\n", (int)count, buffer->base);
  uv_close((uv_handle_t *)stream, NULL);
}

static void on_connect(uv_connect_t *request, int status) {
  static char text[] = "ping";
  static uv_write_t ping;
  uv_buf_t buffer = uv_buf_init(text, 4);
  check(status);
  check(uv_write(&ping, request->handle, &buffer, 1, on_write));
  check(uv_read_start(request->handle, on_alloc, on_client_read));
}

static void on_access(uv_fs_t *request) {
  check((int)request->result);
  uv_fs_req_cleanup(request);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  struct sockaddr_in address;
  int length = sizeof address;
  check(uv_ip4_addr("127.0.0.1", 0, &address));
  check(uv_tcp_init(loop, &server));
  check(uv_tcp_bind(&server, (struct sockaddr *)&address, 0));
  check(uv_listen((uv_stream_t *)&server, 1, on_connection));
  check(uv_tcp_getsockname(&server, (struct sockaddr *)&address, &length));

  uv_connect_t connection;
  uv_fs_t request;
  check(uv_tcp_init(loop, &client));
  check(uv_tcp_connect(&connection, &client, (struct sockaddr *)&address, on_connect));
  check(uv_fs_access(loop, &request, ".", 0, on_access));

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
