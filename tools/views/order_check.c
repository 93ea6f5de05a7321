/* Checks the order in which things were seen to run against a version's order, or its diagram's.
 *
 * It goes by callbacks and waits alone. The model's empty phases and its iterations come from the
 * recorded version's order, so they could never disagree with it. */
#include "views/order_check.h"

#include "text/words.h"

#include <stdarg.h>

/* How far one uv_run has come in the order that it is checked against. */
struct walk {
  const struct order *order;
  int cursor; /* -1 before the first iteration */
  enum step last;
  bool has_polled, is_blind, has_departed;
};

static void depart(struct order_check *check, const struct event *event, struct walk *walk,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));

static void depart(struct order_check *check, const struct event *event, struct walk *walk,
                   const char *format, ...) {
  const struct run_span *run = event->thread->run;
  char problem[256];
  walk->has_departed = true;
  if (check->departures++)
    return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  append(&check->departure, "iteration ");
  append_count(&check->departure, run->iteration);
  append(&check->departure, " of ");
  append_safe(&check->departure, run->loop->name);
  if (event->thread->process->number > 1)
    append_format(&check->departure, " in process %d", event->thread->process->pid);
  append_format(&check->departure, " (%s): %s", mode_name(run->mode), problem);
}

static void see(struct order_check *check, const struct event *event, enum step step,
                bool is_new_poll) {
  struct walk *walk = VIEW_DATA(&event->thread->run->span, check->slot);
  const struct order *order = walk->order;
  if (walk->has_departed || (step == walk->last && !is_new_poll))
    return;
  enum step last = walk->last;
  walk->last = step;
  if (walk->cursor < 0 && order->lead && order_find(order->lead, 0, step) >= 0)
    return;

  int poll = order_find(order, 0, STEP_POLL), cursor = order_find(order, walk->cursor + 1, step);
  bool wraps = cursor < 0;
  if (wraps)
    cursor = order_find(order, 0, step);
  bool has_polled = walk->is_blind || (walk->has_polled && !wraps);
  if (cursor < 0 || (wraps && (!order->repeats || !(walk->has_polled || walk->is_blind))))
    depart(check, event, walk, "%s ran after %s, where %s is expected before %s", step_name(step),
           step_name(last), step_name(step), step_name(last));
  else if (cursor > poll && !has_polled)
    depart(check, event, walk, "%s ran before poll, where poll is expected before %s",
           step_name(step), step_name(step));
  walk->cursor = cursor;
  walk->has_polled = cursor >= poll;
  walk->is_blind = false;
}

static void on_run(void *view, const struct event *event) {
  struct order_check *check = view;
  unsigned own = event->thread->process->version, version = check->against ? check->against : own;
  struct walk *walk = VIEW_DATA(event->span, check->slot) = NEW(struct walk);
  walk->order = (check->against_docs ? order_of_docs : order_of_libuv)(version, event->run->mode);
  walk->cursor = -1;
  walk->last = STEP_NONE;
  walk->is_blind = event->run->resumed;
  check->runs++;
}

static void on_run_end(void *view, const struct event *event) {
  struct order_check *check = view;
  struct walk *walk = VIEW_DATA(event->span, check->slot);
  /* A resumed run may have polled before it was seen. */
  if (event->span->returned && !event->run->resumed && walk->cursor >= 0 && !walk->has_polled &&
      !walk->has_departed)
    depart(check, event, walk, "%s ran after the last poll, where %s is expected before poll",
           step_name(walk->last), step_name(walk->last));
  free(walk);
}

static void on_callback(void *view, const struct event *event) {
  if (is_in_phase(event))
    see(view, event, event->thread->run->step, false);
}

static void on_callback_end(void *view, const struct event *event) {
  struct order_check *check = view;
  const struct callback_span *callback = event->callback;
  const struct run_span *run = event->thread->run;
  if (!is_in_phase(event) || !callback->function)
    return;
  struct box *box = run->is_lead ? &check->lead : &check->boxes[run->step];
  box->count++;
  box->ns += own_time(&callback->span);
  check->requests_in_closing += run->step == STEP_CLOSING && callback->kind != KIND_CLOSE;
}

static void on_wait(void *view, const struct event *event) {
  const struct poll *poll = &event->thread->poll;
  see(view, event, STEP_POLL, poll->waits == 1 && !poll->continues);
}

static void on_poll(void *view, const struct event *event) {
  struct order_check *check = view;
  check->iterations += !event->thread->poll.continues;
  check->waiting_ns += event->thread->poll.duration;
}

static void on_libuv(void *view, const struct event *event) {
  struct order_check *check = view;
  if (!check->runs)
    check->version = event->thread->process->version;
}

void order_check_attach(struct order_check *check, struct model *model) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_RUN] = on_run,           [EVENT_RUN_END] = on_run_end,
      [EVENT_CALLBACK] = on_callback, [EVENT_CALLBACK_END] = on_callback_end,
      [EVENT_WAIT] = on_wait,         [EVENT_POLL] = on_poll,
      [EVENT_LIBUV] = on_libuv,
  };
  check->slot = model_add_view(model, handlers, check);
}
