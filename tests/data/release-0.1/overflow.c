/* Stops its recorder and fills its ring twice: briefly, for a pause, and then for a loss. */
#include "../../programs/common.h"

#include <signal.h>

static void flood(void) {
  static char line[60000];
  memset(line, 'x', sizeof line - 1);
  line[sizeof line - 1] = '\n';
  for (int i = 0; i < 80; i++)
    MUST((int)write(STDOUT_FILENO, line, sizeof line));
}

static void wake_recorder(void *unused) {
  uv_sleep(100);
  kill(getppid(), SIGCONT);
}

static void on_tick(uv_timer_t *timer) {
  static int ticks;
  uv_thread_t waker;
  if (++ticks == 1) {
    kill(getppid(), SIGSTOP);
    MUST(uv_thread_create(&waker, wake_recorder, NULL));
    flood();
    MUST(uv_thread_join(&waker));
  } else if (ticks == 2) {
    kill(getppid(), SIGSTOP);
    flood();
    kill(getppid(), SIGCONT);
  } else if (ticks == 5) {
    uv_close(HANDLE(timer), NULL);
  }
}

int main(void) {
  uv_timer_t timer;
  start_timer(&timer, on_tick, 1, 300);
  run_loop();
  return 0;
}
