/* Look for: the same two lines printed twice. First they come from a loop written by hand, which
 * looks each event up in a table. Then libuv is the loop: each handle is an entry in the table,
 * and the trace shows the phase in which it is called. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

enum event { BELL, KNOCK, EVENT_COUNT };

static void on_bell(void) {
  printf("the bell rang\n");
}

static void on_knock(void) {
  printf("someone knocked\n");
}

static void textbook_loop(void) {
  void (*const callbacks[EVENT_COUNT])(void) = {[BELL] = on_bell, [KNOCK] = on_knock};
  const enum event queue[] = {BELL, KNOCK};
  for (size_t next = 0; next < sizeof queue / sizeof *queue; next++)
    callbacks[queue[next]]();
}

static uv_timer_t bell;
static uv_async_t knock;

static void bell_is_due(uv_timer_t *timer) {
  on_bell();
  uv_close((uv_handle_t *)timer, NULL);
  check(uv_async_send(&knock));
}

static void knock_arrived(uv_async_t *async) {
  on_knock();
  uv_close((uv_handle_t *)async, NULL);
}

int main(void) {
  printf("The textbook loop:\n");
  textbook_loop();

  printf("libuv's loop:\n");
  uv_loop_t *loop = uv_default_loop();
  check(uv_timer_init(loop, &bell));
  check(uv_timer_start(&bell, bell_is_due, 10, 0));
  check(uv_async_init(loop, &knock, knock_arrived));
  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
