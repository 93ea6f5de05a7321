/* Checks on a loop that is slow although no single callback stalls it. */
#include "findings/endings.h"
#include "findings/votes.h"

enum { LONG_ITERATION, ACCEPT_QUEUE, TIMER_DRIFT };

static const struct rule rules[] = {
    [LONG_ITERATION] = {.code = "long-iteration",
                        .severity = SEVERITY_WARNING,
                        .fix = "Make each of these callbacks cheaper, move their work off the "
                               "loop's thread, or take on only some of them in each iteration."},
    [ACCEPT_QUEUE] = {.code = "accept-queue",
                      .severity = SEVERITY_WARNING,
                      .statement = "from 1.45, a listener accepts one connection in each iteration",
                      .source = "uv__server_io, in src/unix/stream.c",
                      .fix = "Shorten the iterations, or listen on a loop that does little else."},
    [TIMER_DRIFT] = {.code = "timer-drift",
                     .severity = SEVERITY_NOTE,
                     .statement = "a repeating timer is set again from the loop's current time, so "
                                  "lateness is never made up",
                     .source = "uv_timer_set_repeat, in \"uv_timer_t\"",
                     .fix =
                         "If the total matters, work out each timeout from a fixed starting time."},
};

/* In stall limits: the time away from poll, and the time that a queue of connections takes. */
enum { LONG_LIMITS = 3, QUEUE_LIMITS = 4 };
enum { FUNCTIONS_KEPT = 6, QUEUE_MIN = 20, FIRINGS_MIN = 10, QUICK_POLL_NS = 1000000 };

/* What a run has done since it last polled. */
struct stretch {
  uint64_t start, total, count;
  struct share {
    const struct code *function;
    enum object_type type;
    uint64_t total, count;
  } shares[FUNCTIONS_KEPT];
  struct votes lines; /* from samples */

  /* Polls in a row that each returned at once, with one connection. */
  struct {
    const struct code *site;
    uint64_t listener, start, end, count, iteration;
  } queue;
  bool was_poll_quick;
};

static struct stretch *stretch_of(const struct checker *checker, const struct event *event) {
  return event->thread->run ? VIEW_DATA(&event->thread->run->span, checker->slot) : NULL;
}

/* With no room left, the function that has had least time gives way. */
static struct share *share_of(struct stretch *stretch, const struct callback_span *callback) {
  struct share *least = stretch->shares;
  for (struct share *share = least; share < stretch->shares + FUNCTIONS_KEPT; share++) {
    if (share->function == callback->function)
      return share;
    if (!share->function || share->total < least->total)
      least = share;
    if (!share->function)
      break;
  }
  *least = (struct share){callback->function, callback->object->type};
  return least;
}

static void on_callback_end(void *view, const struct event *event) {
  const struct callback_span *callback = event->callback;
  uint64_t time = callback->span.duration;
  if (!callback->function || !is_in_phase(event) || time >= stall_limit(view))
    return;
  struct stretch *stretch = stretch_of(view, event);
  struct share *share = share_of(stretch, callback);
  const struct code *const *line = first_users_frame(callback->stall.stack);
  stretch->start = stretch->count++ ? stretch->start : callback->span.start;
  stretch->total += time;
  share->total += time;
  share->count++;
  if (line && !event->thread->process->runtime)
    votes_add(&stretch->lines, *line, 1);
}

static void on_sample(void *view, const struct event *event) {
  struct stretch *stretch = stretch_of(view, event);
  const struct runtime *runtime = event->thread->process->runtime;
  const struct code *const *line = first_users_frame(event->sample->stack);
  if (stretch && line && runtime && !runtime->is_loading(event->sample->stack))
    votes_add(&stretch->lines, *line, 1);
}

static int by_total(const void *a, const void *b) {
  const struct share *left = a, *right = b;
  return (left->total < right->total) - (left->total > right->total);
}

static void append_stretch(struct buffer *out, const struct stretch *stretch, uint64_t iteration,
                           const struct code *line) {
  append(out, "Around iteration ");
  append_count(out, iteration);
  append(out, " the loop did not poll for ");
  append_duration(out, stretch->total);
  append(out, ", while it ran ");
  append_plural(out, stretch->count, "short callback");
  for (size_t i = 0; i < 3 && stretch->shares[i].total >= stretch->total / 20 + 1; i++) {
    append(out, i ? ", " : ": ");
    append_duration(out, stretch->shares[i].total);
    append(out, " in ");
    append_count(out, stretch->shares[i].count);
    append(out, " of ");
    append_function_of(out, stretch->shares[i].function, stretch->shares[i].type);
  }
  append(out, ".");
  if (line) {
    append(out, " Samples found it most often in ");
    append_function(out, line);
    append(out, ".");
  }
}

static void end_stretch(struct checker *checker, const struct event *event,
                        struct stretch *stretch) {
  if (stretch->total / LONG_LIMITS >= stall_limit(checker)) {
    const struct code *line = votes_winner(&stretch->lines);
    qsort(stretch->shares, FUNCTIONS_KEPT, sizeof *stretch->shares, by_total);
    struct finding *finding =
        add_occurrence(checker, event,
                       (struct occurrence){.rule = &rules[LONG_ITERATION],
                                           .site = line ? line : stretch->shares[0].function,
                                           .is_sampled = true,
                                           .is_note = is_dedicated_worker(event->thread),
                                           .weight = stretch->total,
                                           .time = stretch->start});
    if (finding)
      append_stretch(&finding->message, stretch, event->thread->run->iteration, line);
  }
  /* Most stretches have one or two callbacks, which have taken the first shares. */
  for (size_t i = 0; i < MIN(stretch->count, FUNCTIONS_KEPT); i++)
    stretch->shares[i] = (struct share){0};
  if (stretch->lines.lines[0])
    stretch->lines = (struct votes){0};
  stretch->total = stretch->count = 0;
}

static void on_poll(void *view, const struct event *event) {
  struct stretch *stretch = stretch_of(view, event);
  stretch->was_poll_quick = event->thread->poll.duration < QUICK_POLL_NS;
  end_stretch(view, event, stretch);
}

static void end_queue(struct checker *checker, const struct event *event, struct stretch *stretch) {
  uint64_t count = stretch->queue.count, elapsed = stretch->queue.end - stretch->queue.start;
  stretch->queue.count = 0;
  if (count < QUEUE_MIN || elapsed / QUEUE_LIMITS < stall_limit(checker) ||
      elapsed / count < QUICK_POLL_NS)
    return;
  struct finding *finding = add_occurrence(checker, event,
                                           (struct occurrence){.rule = &rules[ACCEPT_QUEUE],
                                                               .site = stretch->queue.site,
                                                               .weight = elapsed,
                                                               .time = stretch->queue.start});
  if (!finding)
    return;
  append(&finding->message, "A connection was waiting already at each of ");
  append_count(&finding->message, count);
  append(&finding->message,
         " polls in a row, and each iteration accepted only one. An iteration took ");
  append_duration(&finding->message, elapsed / (count - 1));
  append(&finding->message, " on average, so accepting them took ");
  append_duration(&finding->message, elapsed);
  append(&finding->message, ".");
}

static void on_callback(void *view, const struct event *event) {
  if (event->callback->kind != KIND_CONNECTION || !is_in_phase(event) ||
      event->thread->process->version < LIBUV_TIMERS_LAST)
    return;
  struct stretch *stretch = stretch_of(view, event);
  const struct object *listener = event->callback->object;
  uint64_t iteration = event->thread->run->iteration;
  bool is_going_on = stretch->queue.count && iteration <= stretch->queue.iteration + 1;
  if (is_going_on && listener->key != stretch->queue.listener)
    return;
  if (!is_going_on || !stretch->was_poll_quick)
    end_queue(view, event, stretch);
  if (!stretch->queue.count++)
    stretch->queue.start = event->time;
  stretch->queue.end = event->time;
  stretch->queue.iteration = iteration;
  stretch->queue.listener = listener->key;
  stretch->queue.site =
      listener->origin.site ? listener->origin.site : users_site(listener->asked, listener->stack);
}

static void on_run(void *view, const struct event *event) {
  VIEW_DATA(event->span, ((struct checker *)view)->slot) = NEW(struct stretch);
}

static void on_run_end(void *view, const struct event *event) {
  struct stretch *stretch = stretch_of(view, event);
  end_stretch(view, event, stretch);
  end_queue(view, event, stretch);
  free(stretch);
}

/* A repeating timer's view data holds how often it has fired since it was started, and in the bits
 * above that how many milliseconds it has fallen behind. */
static void on_timer(void *view, const struct event *event) {
  const struct callback_span *callback = event->callback;
  const struct object *timer = callback->object;
  uint64_t repeat = timer->timer.repeat, due = callback->timer.due_ms;
  if (!repeat || !is_users(callback->asked_at) || timer->timer.due - due < repeat)
    return;
  void **place = &VIEW_DATA(timer, ((struct checker *)view)->slot);
  uint64_t before = callback->timer.armed_at ? 0 : (uintptr_t)*place,
           late = timer->timer.due - due - repeat;
  uint64_t firings = (uint32_t)before + UINT64_C(1), behind = (uint32_t)((before >> 32) + late);
  *place = (void *)(uintptr_t)(behind << 32 | (uint32_t)firings);
  if (firings < FIRINGS_MIN || behind * MS < stall_limit(view) || behind * 100 / firings < repeat)
    return;
  struct finding *finding =
      add_occurrence(view, event,
                     (struct occurrence){.rule = &rules[TIMER_DRIFT],
                                         .site = callback->asked_at,
                                         .weight = behind << 24 | (firings & 0xffffff),
                                         .is_update = true});
  if (!finding)
    return;
  append_object(&finding->message, timer);
  append_format(&finding->message, " repeats every %llu ms, but after ",
                (unsigned long long)repeat);
  append_plural(&finding->message, firings, "firing");
  append(&finding->message, " it had fallen behind by ");
  append_count(&finding->message, behind);
  append(&finding->message, " ms in all.");
}

const struct checks iteration_checks = {RULES(rules), .uses_slot = true,
                                        .handlers = {
                                            [EVENT_RUN] = on_run,
                                            [EVENT_RUN_END] = on_run_end,
                                            [EVENT_POLL] = on_poll,
                                            [EVENT_CALLBACK] = on_callback,
                                            [EVENT_CALLBACK_END] = on_callback_end,
                                            [EVENT_SAMPLE] = on_sample,
                                            [EVENT_TIMER] = on_timer,
                                        }};
