/* fork_storm COUNT forks that many children, one after another. Each runs the loop that it
 * inherits. */
#include "common.h"

#include <sys/wait.h>

static void on_timer(uv_timer_t *timer) {}

int main(int argc, char **argv) {
  uv_timer_t timer;
  start_timer(&timer, on_timer, 0, 0);
  for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
    if (MUST(fork()) == 0) {
      MUST(uv_loop_fork(LOOP));
      run_loop();
      _exit(0);
    }
    MUST(wait(NULL));
  }
  return 0;
}
