/* A linked experiment, as the manual shows it. */
#include <uvtrace.h>

static void on_event(const uvtrace_event *event, void *count) {
  *(int *)count += event->type == UVTRACE_EVENT_PHASE;
}

static void on_timer(uv_timer_t *timer) {
  printf("in %s\n", uvtrace_phase_name(uvtrace_current_phase(timer->loop)));
  uvtrace_mark("half way");
  uv_close((uv_handle_t *)timer, NULL);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  uv_timer_t timer;
  int phases = 0;
  if (uvtrace_subscribe(loop, on_event, &phases) < 0 || uvtrace_print(loop, stdout) < 0)
    return 1;
  uv_timer_init(loop, &timer);
  uvtrace_name(&timer, "alarm");
  uv_timer_start(&timer, on_timer, 0, 0);
  uv_run(loop, UV_RUN_DEFAULT);
  printf("%d phases\n", phases);
  return uv_loop_close(loop);
}
