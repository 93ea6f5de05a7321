/* A library that runs one timer, whose callback is named by -DCALLBACK. */
#include "common.h"

#ifdef FORKED_VERSION
unsigned uv_version(void) {
  return FORKED_VERSION;
}
#endif

static void CALLBACK(uv_timer_t *timer) {
  printf("%s on %x\n", __func__, uv_version());
  uv_close(HANDLE(timer), NULL);
}

#ifdef AT_LOAD
__attribute__((constructor))
#endif
void play(void);

void play(void) {
  static uv_timer_t timer;
  start_timer(&timer, CALLBACK, 1, 0);
  run_loop();
}
