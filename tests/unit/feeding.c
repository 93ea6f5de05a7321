/* Records reach hooks by a short way and a long one, and with no hook they are not made at all. */
#include "suite.h"

#include <errno.h>
#include <stdlib.h>
#include <uvtrace.h>

enum { TIMER_COUNT = 600, STEP_COUNT = 6000 };

static struct timer {
  uv_timer_t handle;
  long number; /* which timer of the loop's this is; 0 once its close callback has run */
} timers[TIMER_COUNT];

static uint64_t last_time;

/* It also spoils errno, as any hook may. */
static void log_event(const uvtrace_event *event, void *log) {
  fprintf(log, "%d %d %d %d %s %s %s %d %d %lld %s\n", event->type, (int)event->iteration,
          event->phase, event->inferred, event->object_name ? event->object_name : "",
          event->kind ? event->kind : "", event->function ? event->function : "", event->line,
          event->timeout_ms, (long long)event->result, event->text ? event->text : "");
  const struct timer *timer = event->object;
  if (event->type == UVTRACE_EVENT_CALL && timer >= timers && timer < timers + TIMER_COUNT) {
    char name[32];
    snprintf(name, sizeof name, "timer#%ld", timer->number);
    ck_assert_pstr_eq(event->object_name, name);
    ck_assert_uint_eq(event->duration_ns, 0);
    ck_assert_uint_ge(event->time_ns, last_time);
    last_time = event->time_ns;
  }
  errno = EDOM;
}

static void on_closed(uv_handle_t *handle) {
  ((struct timer *)handle)->number = 0;
}

static void on_timer(uv_timer_t *timer) {
  uv_close((uv_handle_t *)timer, on_closed);
}

static void on_written(uv_write_t *request, int status) {
  free(request);
}

static void close_handle(uv_handle_t *handle, void *unused) {
  if (!uv_is_closing(handle))
    uv_close(handle, NULL);
}

static void use_timer(uv_loop_t *loop, struct timer *timer, uint64_t choice, long *made) {
  errno = EILSEQ;
  if (!timer->number) {
    timer->number = ++*made;
    uv_timer_init(loop, &timer->handle);
  } else if (uv_is_closing((uv_handle_t *)timer)) {
    return;
  } else if (choice % 3) {
    uv_timer_start(&timer->handle, on_timer, choice % 3 == 1 ? 0 : 3600000, 0);
  } else {
    uv_close((uv_handle_t *)timer, on_closed);
  }
  ck_assert_int_eq(errno, EILSEQ);
}

/* Returns what a hook heard of a random program. Nothing in that depends on the time. */
static char *hear_program(uint64_t seed) {
  char *heard;
  size_t size;
  FILE *log = open_memstream(&heard, &size);
  uv_loop_t loop;
  uv_pipe_t pipe;
  uv_file ends[2];
  long made = 0;
  memset(timers, 0, sizeof timers);
  ck_assert_int_eq(uv_loop_init(&loop), 0);
  ck_assert_int_eq(uvtrace_subscribe(&loop, log_event, log), 0);
  ck_assert_int_eq(uv_pipe(ends, 0, 0), 0);
  ck_assert_int_eq(uv_pipe_init(&loop, &pipe, 0), 0);
  ck_assert_int_eq(uv_pipe_open(&pipe, ends[1]), 0);
  for (int i = 0; i < STEP_COUNT; i++) {
    uint64_t choice = next_random(&seed);
    if (choice % 20 == 0)
      uv_run(&loop, UV_RUN_NOWAIT);
    else if (choice % 20 == 1)
      uv_write(malloc(sizeof(uv_write_t)), (uv_stream_t *)&pipe, &(uv_buf_t){(char[]){'x'}, 1}, 1,
               on_written);
    else if (choice % 200 == 2)
      uvtrace_mark("here");
    else
      use_timer(&loop, &timers[(choice >> 8) % TIMER_COUNT], choice >> 32, &made);
  }
  uv_walk(&loop, close_handle, NULL);
  ck_assert_int_eq(uv_run(&loop, UV_RUN_DEFAULT), 0);
  ck_assert_int_eq(uv_loop_close(&loop), 0);
  ck_assert_int_gt(made, TIMER_COUNT);
  fclose(log);
  return heard;
}

START_TEST(hooks_hear_the_same_by_the_short_way_and_the_long)
  {
    static int never_an_object;
    char *by_short_way = hear_program(1);
    uvtrace_name(&never_an_object,
                 "unused"); /* while any name waits, all records go the long way */
    char *by_long_way = hear_program(1);
    ck_assert(strcmp(by_short_way, by_long_way) == 0);
    free(by_short_way);
    free(by_long_way);
  }
END_TEST

static void count_callbacks(const uvtrace_event *event, void *count) {
  *(int *)count += event->type == UVTRACE_EVENT_CALLBACK;
}

static void on_change(uv_fs_poll_t *poll, int status, const uv_stat_t *before,
                      const uv_stat_t *now) {}

static void on_poll_closed(uv_handle_t *handle) {}

/* To close a uv_fs_poll_t, libuv calls uv_close on a timer of its own, with a callback of its own.
 */
START_TEST(a_late_hook_hears_the_users_callbacks_and_none_of_libuvs)
  {
    uv_loop_t loop;
    uv_fs_poll_t poll;
    int count = 0;
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    ck_assert_int_eq(uv_fs_poll_init(&loop, &poll), 0);
    ck_assert_int_eq(uv_fs_poll_start(&poll, on_change, ".", 3600000), 0);
    while (loop.active_reqs.count)
      uv_run(&loop, UV_RUN_NOWAIT);
    /* The second use of a callback goes the short way. */
    ck_assert_int_eq(uv_timer_init(&loop, &timers->handle), 0);
    uv_close((uv_handle_t *)timers, on_poll_closed);
    uv_close((uv_handle_t *)&poll, on_poll_closed);
    ck_assert_int_eq(uvtrace_subscribe(&loop, count_callbacks, &count), 0);
    ck_assert_int_eq(uv_run(&loop, UV_RUN_DEFAULT), 0);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    ck_assert_int_eq(count, 2);
  }
END_TEST

UNIT_TESTS(hooks_hear_the_same_by_the_short_way_and_the_long,
           a_late_hook_hears_the_users_callbacks_and_none_of_libuvs)
