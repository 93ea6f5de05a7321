/* <uvtrace.h>, linked in front of the real libuv. */
#include "suite.h"

#include <stdlib.h>
#include <uvtrace.h>

struct subject {
  uv_loop_t loop;
  uv_idle_t idle;
  uv_work_t work;
  uv_async_t async;
  int left;
  char log[4096];
  long counts[UVTRACE_EVENT_LOST + 1];
};

static void append(struct subject *subject, const char *a, const char *b) {
  size_t length = strlen(subject->log);
  snprintf(subject->log + length, sizeof subject->log - length, "%s%s ", a, b);
}

static void count_event(const uvtrace_event *event, void *data) {
  ((struct subject *)data)->counts[event->type]++;
}

static void log_phase(const uvtrace_event *event, void *data) {
  if (event->type == UVTRACE_EVENT_PHASE)
    append(data, uvtrace_phase_name(event->phase), event->inferred ? "" : "!");
}

static void log_names(const uvtrace_event *event, void *data) {
  if (event->type == UVTRACE_EVENT_CALLBACK || event->type == UVTRACE_EVENT_CALL)
    append(data, event->function, "");
  if (event->type != UVTRACE_EVENT_CALLBACK_END && event->object_name)
    append(data, event->object_name, "");
  if (event->text)
    append(data, event->text, ";");
}

static void on_idle(uv_idle_t *idle) {
  struct subject *subject = idle->data;
  if (uvtrace_current_phase(idle->loop) != UVTRACE_PHASE_IDLE)
    abort();
  if (--subject->left == 0)
    uv_close((uv_handle_t *)idle, NULL);
}

static void begin(struct subject *subject, int iterations, uv_idle_cb callback) {
  *subject = (struct subject){.left = iterations, .idle.data = subject};
  if (uv_loop_init(&subject->loop) || uv_idle_init(&subject->loop, &subject->idle) ||
      uv_idle_start(&subject->idle, callback))
    abort();
}

static void finish(struct subject *subject) {
  if (uv_run(&subject->loop, UV_RUN_DEFAULT) || uv_loop_close(&subject->loop))
    abort();
}

START_TEST(hooks_see_all_seven_phases_in_the_loaded_libuvs_order)
  {
    struct subject subject;
    begin(&subject, 2, on_idle);
    ck_assert_int_eq(uvtrace_subscribe(&subject.loop, log_phase, &subject), 0);
    finish(&subject);
    ck_assert_str_eq(subject.log,
                     uv_version() < 0x012d00
                         ? "timers pending idle! prepare poll! check closing "
                           "timers pending idle! prepare poll! check closing! "
                         : "timers pending idle! prepare poll! check closing "
                           "timers pending idle! prepare poll! check closing! timers ");
    ck_assert_int_eq(uvtrace_current_phase(&subject.loop), UVTRACE_PHASE_NONE);
  }
END_TEST

START_TEST(hooks_get_names_reasons_and_marks)
  {
    struct subject subject;
    begin(&subject, 2, on_idle);
    uvtrace_name(&subject.idle, "spinner");
    ck_assert_int_eq(uvtrace_subscribe(&subject.loop, log_names, &subject), 0);
    uvtrace_mark("go");
    finish(&subject);
    ck_assert_str_eq(
        subject.log,
        "go; on_idle spinner spinner spinner is active; on_idle spinner uv_close spinner "
        "spinner spinner is closing; no active handles or requests; uv_loop_close ");
  }
END_TEST

START_TEST(bad_subscriptions_are_refused)
  {
    struct subject subject;
    begin(&subject, 1, on_idle);
    ck_assert_int_eq(uvtrace_subscribe(NULL, count_event, NULL), UV_EINVAL);
    ck_assert_int_eq(uvtrace_subscribe(&subject.loop, NULL, NULL), UV_EINVAL);
    ck_assert_int_eq(uvtrace_unsubscribe(&subject.loop, count_event, &subject), UV_ENOENT);
    ck_assert_int_eq(uvtrace_subscribe(&subject.loop, count_event, &subject), 0);
    ck_assert_int_eq(uvtrace_subscribe(&subject.loop, count_event, &subject), UV_EEXIST);
    ck_assert_int_eq(uvtrace_unsubscribe(&subject.loop, count_event, &subject), 0);
    finish(&subject);
    ck_assert_int_eq(subject.counts[UVTRACE_EVENT_PHASE], 0);
    ck_assert_str_eq(uvtrace_phase_name((uvtrace_phase)99), "none");
  }
END_TEST

static void leave_after_three(const uvtrace_event *event, void *data) {
  struct subject *subject = data;
  if (event->type == UVTRACE_EVENT_CALLBACK && ++subject->counts[event->type] == 3)
    ck_assert_int_eq(uvtrace_unsubscribe(event->loop, leave_after_three, data), 0);
}

static void subscribe_half_way(uv_idle_t *idle) {
  struct subject *subject = idle->data;
  if (subject->left == 10)
    ck_assert_int_eq(uvtrace_subscribe(idle->loop, leave_after_three, subject), 0);
  on_idle(idle);
}

START_TEST(a_callback_can_subscribe_and_a_hook_can_leave)
  {
    struct subject subject;
    begin(&subject, 20, subscribe_half_way);
    finish(&subject);
    ck_assert_int_eq(subject.counts[UVTRACE_EVENT_CALLBACK], 3);
  }
END_TEST

START_TEST(print_folds_repeats_and_ends_with_the_loop)
  {
    struct subject subject;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    begin(&subject, 1000, on_idle);
    ck_assert_int_eq(uvtrace_print(&subject.loop, out), 0);
    finish(&subject);
    fclose(out);
    ck_assert_ptr_nonnull(strstr(text, "idle      on_idle (idle#1)"));
    ck_assert_ptr_nonnull(strstr(text, " to 999: the same"));
    ck_assert_ptr_nonnull(strstr(text, "uv_loop_close"));
    free(text);
  }
END_TEST

static void send_from_worker(uv_work_t *work) {
  uv_async_send(work->data);
}

static void close_async(uv_work_t *work, int status) {
  uv_close(work->data, NULL);
}

static void run_subject(void *data) {
  struct subject *subject = data;
  begin(subject, 200, on_idle);
  subject->work.data = &subject->async;
  if (uv_async_init(&subject->loop, &subject->async, NULL) ||
      uvtrace_subscribe(&subject->loop, count_event, subject) ||
      uv_queue_work(&subject->loop, &subject->work, send_from_worker, close_async) ||
      uv_run(&subject->loop, UV_RUN_DEFAULT))
    abort();
}

START_TEST(sixty_four_loops_each_see_their_own_events)
  {
    static struct subject subjects[64];
    uv_thread_t threads[64];
    for (int i = 0; i < 64; i++)
      ck_assert_int_eq(uv_thread_create(&threads[i], run_subject, &subjects[i]), 0);
    for (int i = 0; i < 64; i++)
      ck_assert_int_eq(uv_thread_join(&threads[i]), 0);
    /* Only now: libuv closes descriptors behind TSan's back, which then sees races on them. */
    for (int i = 0; i < 64; i++) {
      ck_assert_int_eq(uv_loop_close(&subjects[i].loop), 0);
      ck_assert_int_eq(subjects[i].counts[UVTRACE_EVENT_CALLBACK], 200 + 2);
      ck_assert_int_eq(subjects[i].counts[UVTRACE_EVENT_WORK], 1);
      /* uv_queue_work, uv_async_send, two of uv_close, and uv_loop_close */
      ck_assert_int_eq(subjects[i].counts[UVTRACE_EVENT_CALL], 5);
    }
  }
END_TEST

UNIT_TESTS(hooks_see_all_seven_phases_in_the_loaded_libuvs_order, hooks_get_names_reasons_and_marks,
           bad_subscriptions_are_refused, a_callback_can_subscribe_and_a_hook_can_leave,
           print_folds_repeats_and_ends_with_the_loop, sixty_four_loops_each_see_their_own_events)
