/* Look for: a signal's callback is not a signal handler. libuv's handler only wakes the loop,
 * and the callback runs later, in poll, where it may do anything. A child's exit arrives the
 * same way. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static uv_process_t child;

static void on_child_exit(uv_process_t *process, int64_t status, int signal) {
  printf("the child ended: status %d, signal %d\n", (int)status, signal);
  uv_close((uv_handle_t *)process, NULL);
}

static void on_signal(uv_signal_t *handle, int signal) {
  printf("got signal %d, so ending the child\n", signal);
  check(uv_process_kill(&child, SIGTERM));
  uv_close((uv_handle_t *)handle, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  char program[] = "sleep", seconds[] = "5";
  char *arguments[] = {program, seconds, NULL};
  uv_process_options_t options = {.file = program, .args = arguments, .exit_cb = on_child_exit};
  check(uv_spawn(loop, &child, &options));

  uv_signal_t watcher;
  check(uv_signal_init(loop, &watcher));
  check(uv_signal_start(&watcher, on_signal, SIGUSR1));
  check(uv_kill(uv_os_getpid(), SIGUSR1));
  printf("the signal is sent\n");

  check(uv_run(loop, UV_RUN_DEFAULT));
  check(uv_loop_close(loop));
  return 0;
}
