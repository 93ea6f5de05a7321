/* What hooks are told of uv_async_send, and of names. */
#include "suite.h"

#include <signal.h>
#include <stdlib.h>
#include <uvtrace.h>

static long sends, lost;
static char log_of_names[256];

static void count_sends(const uvtrace_event *event, void *data) {
  sends += event->type == UVTRACE_EVENT_CALL && strcmp(event->function, "uv_async_send") == 0;
  lost += event->type == UVTRACE_EVENT_LOST ? event->result : 0;
}

static void log_names(const uvtrace_event *event, void *data) {
  size_t length = strlen(log_of_names);
  if (event->type == UVTRACE_EVENT_CALLBACK)
    snprintf(log_of_names + length, sizeof log_of_names - length, "%s ", event->object_name);
}

static void close_handle(uv_handle_t *handle, void *unused) {
  if (!uv_is_closing(handle))
    uv_close(handle, NULL);
}

static void finish(uv_loop_t *loop) {
  uv_walk(loop, close_handle, NULL);
  ck_assert_int_eq(uv_run(loop, UV_RUN_DEFAULT), 0);
  ck_assert_int_eq(uv_loop_close(loop), 0);
}

static void begin(uv_loop_t *loop, uvtrace_cb hook) {
  ck_assert_int_eq(uv_loop_init(loop), 0);
  if (hook)
    ck_assert_int_eq(uvtrace_subscribe(loop, hook, NULL), 0);
}

static uv_async_t wakers[2000];

static void send_many(void *unused) {
  for (int i = 0; i < 20000; i++)
    uv_async_send(&wakers[i % 3]);
}

static void send_on_signal(int number) {
  uv_async_send(&wakers[0]); /* NOLINT(bugprone-signal-handler): libuv allows it */
}

START_TEST(every_send_is_seen_from_threads_and_signal_handlers)
  {
    uv_loop_t loop;
    uv_thread_t threads[2];
    begin(&loop, count_sends);
    for (int i = 0; i < 3; i++)
      ck_assert_int_eq(uv_async_init(&loop, &wakers[i], NULL), 0);
    signal(SIGUSR1, send_on_signal);
    for (int i = 0; i < 1000; i++)
      raise(SIGUSR1);
    for (int i = 0; i < 2; i++)
      ck_assert_int_eq(uv_thread_create(&threads[i], send_many, NULL), 0);
    for (int i = 0; i < 1000; i++)
      uv_run(&loop, UV_RUN_NOWAIT);
    for (int i = 0; i < 2; i++)
      uv_thread_join(&threads[i]);
    finish(&loop);
    ck_assert_int_eq(sends, 41000);
    ck_assert_int_eq(lost, 0);
  }
END_TEST

START_TEST(sends_that_find_no_room_are_counted)
  {
    uv_loop_t loop;
    begin(&loop, count_sends);
    for (int i = 0; i < 2000; i++)
      ck_assert_int_eq(uv_async_init(&loop, &wakers[i], NULL), 0);
    for (int i = 0; i < 2000; i++)
      uv_async_send(&wakers[i]);
    ck_assert_int_eq(uvtrace_unsubscribe(&loop, count_sends, NULL), 0);
    ck_assert_int_eq(sends + lost, 2000);
    finish(&loop);
  }
END_TEST

static void close_timer(uv_timer_t *timer) {
  uv_close((uv_handle_t *)timer, NULL);
}

static void fire(uv_loop_t *loop, uv_timer_t *timer, const char *name) {
  ck_assert_int_eq(uv_timer_init(loop, timer), 0);
  uvtrace_name(timer, name);
  ck_assert_int_eq(uv_timer_start(timer, close_timer, 0, 0), 0);
  ck_assert_int_eq(uv_run(loop, UV_RUN_DEFAULT), 0);
}

static void name_new_timers(const uvtrace_event *event, void *data) {
  if (event->type == UVTRACE_EVENT_CALL && strcmp(event->function, "uv_timer_init") == 0)
    uvtrace_name(event->object, "mine");
  log_names(event, data);
}

START_TEST(a_hook_can_name_an_object)
  {
    uv_loop_t loop;
    uv_timer_t timer;
    begin(&loop, name_new_timers);
    fire(&loop, &timer, NULL);
    finish(&loop);
    ck_assert_str_eq(log_of_names, "mine ");
  }
END_TEST

START_TEST(a_name_ends_with_its_object_on_whichever_loop)
  {
    uv_loop_t watched, other, late;
    uv_timer_t timer;
    begin(&watched, log_names);
    begin(&other, log_names);
    begin(&late, NULL);
    fire(&other, &timer, "first");
    fire(&watched, &timer, NULL);
    fire(&late, &timer, "unseen");
    fire(&watched, &timer, NULL);
    ck_assert_int_eq(uvtrace_subscribe(&late, log_names, NULL), 0);
    fire(&late, &timer, NULL);
    uvtrace_name(&timer, "ahead");
    fire(&other, &timer, NULL);
    fire(&watched, &timer, NULL);
    ck_assert_str_eq(log_of_names, "first timer#1 timer#2 timer#1 ahead timer#3 ");
    finish(&watched);
    finish(&other);
    finish(&late);
  }
END_TEST

UNIT_TESTS(every_send_is_seen_from_threads_and_signal_handlers, sends_that_find_no_room_are_counted,
           a_hook_can_name_an_object, a_name_ends_with_its_object_on_whichever_loop)
