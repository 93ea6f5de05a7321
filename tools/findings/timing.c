/* Checks on spinning, and on timers that misfire. */
#include "findings/check.h"

enum { BUSY_LOOP, STALE_CLOCK, TIMER_STARVES_LOOP };

static const struct rule rules[] = {
    [BUSY_LOOP] = {.code = "busy-loop",
                   .severity = SEVERITY_WARNING,
                   .fix = "Stop the idle handle while there is nothing to do, and wait "
                          "with a timer, an async handle or I/O."},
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

static const uint64_t SPIN_NS = 50 * MS, EARLY_NS = 20 * MS;
enum { SPIN_ITERATIONS = 1000, SPIN_WORK_NS = 20000, REFIRINGS = 10 };

/* For each thread. */
struct timing {
  struct spin {
    uint64_t start, end, iterations, events;
    const struct code *site;
    struct buffer name;
  } spin;
  uint64_t pass; /* counts timers passes */
};

static struct timing *timing_of(const struct checker *checker, const struct thread *thread) {
  void **place = &VIEW_DATA(thread, checker->slot);
  return *place ? *place : (*place = NEW(struct timing));
}

static void end_spin(struct checker *checker, const struct event *event, struct spin *spin) {
  uint64_t elapsed = spin->end - spin->start, iterations = spin->iterations;
  spin->iterations = 0;
  /* An idle callback that does real work, or a loop with steady I/O, is not spinning. */
  if (iterations < SPIN_ITERATIONS || elapsed < SPIN_NS || elapsed / iterations > SPIN_WORK_NS ||
      spin->events > iterations / 10)
    return;
  struct finding *finding = add_occurrence(
      checker, event,
      (struct occurrence){
          .rule = &rules[BUSY_LOOP], .site = spin->site, .weight = elapsed, .time = spin->start});
  if (!finding)
    return;
  append_bytes(&finding->message, spin->name.data, spin->name.length);
  append(&finding->message, " was active, so poll never waited: the loop spun through ");
  append_plural(&finding->message, iterations, "iteration");
  append(&finding->message, " in ");
  append_duration(&finding->message, elapsed);
  append(&finding->message, ", using a whole core.");
}

static void on_poll(void *view, const struct event *event) {
  const struct poll *poll = &event->thread->poll;
  struct timing *timing = timing_of(view, event->thread);
  struct spin *spin = &timing->spin;
  timing->pass++;
  if (!(poll->state & LOOP_IDLE)) {
    if (spin->iterations)
      end_spin(view, event, spin);
    return;
  }
  if (!spin->iterations) {
    if (!poll->cause || poll->cause->type != OBJECT_IDLE)
      return;
    spin->start = poll->start;
    spin->events = 0;
    spin->site = poll->cause->asked;
    append_object(buffer_clear(&spin->name), poll->cause);
  }
  spin->iterations++;
  spin->events += poll->events > 0;
  spin->end = event->time;
}

static void on_thread_end(void *view, const struct event *event) {
  struct timing *timing = timing_of(view, event->thread);
  end_spin(view, event, &timing->spin);
  buffer_free(&timing->spin.name);
  free(timing);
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
