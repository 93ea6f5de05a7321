/* Tells the trace of a mistake as it is made.
 *
 * A check writes its message after it has added the occurrence, and a call gets its line only when
 * it ends. So the telling waits until all checks have seen the event, or the call's end. */
#include "findings/internal.h"

static void announce(void *view, const struct event *event) {
  struct findings *findings = view;
  struct announcement *waiting, *next;
  if (!findings->announcements || !event->thread ||
      (as_call(event->thread->top) && event->type != EVENT_CALL_END))
    return;
  LL_FOREACH_SAFE (findings->announcements, waiting, next) {
    if (waiting->thread != event->thread)
      continue;
    const struct finding *finding = waiting->finding;
    struct mistake mistake = {finding->rule->code,
                              severity_names[finding->severity],
                              finding->site,
                              {finding->message.data, finding->message.length}};
    struct event told = {EVENT_MISTAKE, event->time, event->thread, .mistake = &mistake};
    for (struct listener *to = findings->model->listeners[EVENT_MISTAKE]; to; to = to->next)
      to->handle(to->view, &told);
    LL_DELETE(findings->announcements, waiting);
    free(waiting);
  }
}

/* After these, the trace has said its last about the thread. */
static bool is_too_late(enum event_type type) {
  return type == EVENT_THREAD_END || type == EVENT_PROCESS_END;
}

/* Not before the first mistake, so that a correct program's trace does not pay for it. */
static void begin_announcing(struct findings *findings) {
  event_handler handlers[EVENT_COUNT] = {0};
  findings->is_announcing = true;
  for (int type = 0; type < EVENT_COUNT; type++)
    if (type != EVENT_MISTAKE && !is_too_late(type))
      handlers[type] = announce;
  model_listen(findings->model, handlers, findings);
}

void announce_soon(struct findings *findings, const struct event *event,
                   const struct finding *finding) {
  if (!findings->model->listeners[EVENT_MISTAKE] || is_too_late(event->type))
    return;
  if (!findings->is_announcing)
    begin_announcing(findings);
  struct announcement *announcement = NEW(struct announcement);
  *announcement = (struct announcement){finding, event->thread};
  LL_APPEND(findings->announcements, announcement);
}
