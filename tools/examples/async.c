/* Look for: five sends from another thread, and one callback. A send says "wake up", not "here
 * is a message", so sends that come before the loop looks are merged. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_wake(uv_async_t *async) {
  printf("woken\n");
  uv_close((uv_handle_t *)async, NULL);
}

static void send_five(void *async) {
  for (int i = 0; i < 5; i++)
    check(uv_async_send(async));
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_async_t async;
  uv_thread_t sender;
  check(uv_async_init(loop, &async, on_wake));
  check(uv_thread_create(&sender, send_five, &async));
  check(uv_thread_join(&sender));

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
