/* Look for: one loop, however often uv_default_loop is called; a data field that libuv never
 * touches; and the two counts and the flag from which uv_run decides whether to go on. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void show(const char *when) {
  const uv_loop_t *loop = uv_default_loop();
  printf("%s: handles %u, requests %u, stop flag %u, data \"%s\"\n", when, loop->active_handles,
         loop->active_reqs.count, loop->stop_flag, (const char *)loop->data);
}

static void on_stat(uv_fs_t *request) {
  check((int)request->result);
  uv_fs_req_cleanup(request);
  show("request done");
  uv_stop(uv_default_loop());
  show("after uv_stop");
}

static void on_timer(uv_timer_t *timer) {
  printf("this timer is never due\n");
}

int main(void) {
  static char mine[] = "mine";
  uv_loop_t *loop = uv_default_loop();
  loop->data = mine;
  printf("the same loop again: %s\n", uv_default_loop() == loop ? "yes" : "no");
  show("at first");

  uv_timer_t timer;
  check(uv_timer_init(loop, &timer));
  check(uv_timer_start(&timer, on_timer, 60000, 0));
  show("timer started");

  uv_fs_t request;
  check(uv_fs_stat(loop, &request, ".", on_stat));
  show("request made");

  check(uv_run(loop, UV_RUN_DEFAULT));
  show("uv_run returned");

  uv_close((uv_handle_t *)&timer, NULL);
  check(uv_run(loop, UV_RUN_DEFAULT));
  show("timer closed");
  check(uv_loop_close(loop));
  return 0;
}
