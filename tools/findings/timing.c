/* Checks on spinning, and on timers that misfire. */
#include "findings/check.h"

enum { STALE_CLOCK, TIMER_STARVES_LOOP };

static const struct rule rules[] = {
    [STALE_CLOCK] = {.code = "stale-clock",
                     .severity = SEVERITY_WARNING,
                     .statement = "timeouts count from the time that the loop last cached",
                     .source = "uv_timer_start, in \"uv_timer_t\"",
                     .fix = "After long work, call uv_update_time before you start the timer."},
    [TIMER_STARVES_LOOP] =
        {.code = "timer-starves-loop",
         .severity = SEVERITY_WARNING,
         .fix = "Use a timeout of at least 1, or an idle handle, or libuv 1.48 or later."},
};

static const uint64_t EARLY_NS = 20 * MS;
enum { REFIRINGS = 10 };

/* For each thread. */
struct timing {
  uint64_t pass; /* counts timers passes */
};

static struct timing *timing_of(const struct checker *checker, const struct thread *thread) {
  void **place = &VIEW_DATA(thread, checker->slot);
  return *place ? *place : (*place = NEW(struct timing));
}

static void on_poll(void *view, const struct event *event) {
  timing_of(view, event->thread)->pass++;
}

static void on_thread_end(void *view, const struct event *event) {
  free(timing_of(view, event->thread));
}

static void check_stale_clock(struct checker *checker, const struct event *event) {
  const struct callback_span *callback = event->callback;
  uint64_t asked = callback->object->timer.timeout,
           waited = callback->span.start - callback->timer.armed_at;
  if (!callback->timer.armed_at || asked > UINT64_MAX / MS ||
      waited + MAX(EARLY_NS, asked * MS / 20) > asked * MS)
    return;
  struct finding *finding = add_occurrence(checker, event,
                                           (struct occurrence){.rule = &rules[STALE_CLOCK],
                                                               .site = callback->asked_at,
                                                               .weight = asked * MS - waited});
  if (!finding)
    return;
  append_object(&finding->message, callback->object);
  append_format(&finding->message, " was set for %llu ms but fired after ",
                (unsigned long long)asked);
  append_duration(&finding->message, waited);
  append(&finding->message, ". Timers count from the loop's cached time, which was out of date.");
}

/* The timer's view data holds the pass in which it last fired, and how often. */
static void check_starvation(struct checker *checker, const struct event *event) {
  const struct callback_span *callback = event->callback;
  void **place = &VIEW_DATA(callback->object, checker->slot);
  uint64_t pass = (uint32_t)timing_of(checker, event->thread)->pass, last = (uintptr_t)*place;
  uint64_t firings = last >> 32 == pass ? MIN((uint32_t)last + UINT64_C(1), UINT32_MAX) : 1;
  *place = (void *)(uintptr_t)(pass << 32 | firings);
  if (firings < REFIRINGS)
    return;
  struct finding *finding = add_occurrence(checker, event,
                                           (struct occurrence){.rule = &rules[TIMER_STARVES_LOOP],
                                                               .site = callback->asked_at,
                                                               .weight = firings,
                                                               .is_update = firings > REFIRINGS});
  if (!finding)
    return;
  append_object(&finding->message, callback->object);
  append(&finding->message, " restarted itself with a timeout of 0 and fired ");
  append_count(&finding->message, firings);
  append(&finding->message, " times in one timers pass. No I/O could run meanwhile.");
}

static void on_timer(void *view, const struct event *event) {
  check_stale_clock(view, event);
  check_starvation(view, event);
}

const struct checks timing_checks = {RULES(rules), .uses_slot = true,
                                     .handlers = {
                                         [EVENT_TIMER] = on_timer,
                                         [EVENT_POLL] = on_poll,
                                         [EVENT_THREAD_END] = on_thread_end,
                                     }};
