/* Checks on calls that libuv does not allow. */
#include "findings/check.h"

static struct finding *add_error(struct findings *findings, const struct event *event,
                                 enum finding_code code, const char *fix) {
  const struct span *span = event->span;
  return add_occurrence(
      findings, event,
      (struct occurrence){
          .code = code, .severity = SEVERITY_ERROR, .site = span->site, .fix = fix});
}

static void append_use(struct buffer *out, const struct span *call) {
  append(out, apis[call->api].name);
  if (call->object) {
    append(out, " on ");
    append_object(out, call->handle ? call->handle : call->object);
  }
}

static void check_use(void *findings, const struct event *event) {
  const struct span *call = event->span;
  struct loop *loop = call->loop;
  enum role role = apis[call->api].role;
  if (!loop || call->synchronous || role == ROLE_OTHER || call->api == API_uv_async_send ||
      call->api == API_uv_fs_req_cleanup)
    return;
  struct finding *finding;
  if (loop->runner && loop->runner != event->thread &&
      (finding =
           add_error(findings, event, FINDING_WRONG_THREAD,
                     "Only uv_async_send is safe from another thread, and a mutex does not help. "
                     "Send, and make the call in the async handle's callback."))) {
    append_use(&finding->message, call);
    append_format(&finding->message, " was called on thread %d while thread %d was running ",
                  event->thread->tid, loop->runner->tid);
    append_safe(&finding->message, loop->name);
    append(&finding->message, ".");
  }
  if (!loop->is_inherited || call->api == API_uv_loop_fork || role == ROLE_LOOP_CLOSE)
    return;
  loop->is_inherited = false; /* the first use is the one to name */
  if ((finding = add_error(findings, event, FINDING_FORK_WITHOUT_LOOP_FORK,
                           "Call uv_loop_fork in the child before it uses the loop."))) {
    append(&finding->message, "A forked child called ");
    append_use(&finding->message, call);
    append(&finding->message, " while ");
    append_safe(&finding->message, loop->name);
    append(&finding->message, " still shared its epoll and wake-up descriptors with the parent.");
  }
}

static void on_run(void *view, const struct event *event) {
  const struct span *run = event->span, *outer = run->outer_run;
  const char *name = run->loop->name;
  if (run->resumed)
    return;
  check_use(view, event);
  while (outer && outer->loop != run->loop)
    outer = outer->outer_run;
  struct finding *finding =
      outer ? add_error(
                  view, event, FINDING_NESTED_RUN,
                  "uv_run is not re-entrant. Return from the callback, and go on in a later one.")
            : NULL;
  if (finding) {
    append(&finding->message, "uv_run was called on ");
    append_safe(&finding->message, name);
    append(&finding->message, " from inside one of that loop's own callbacks.");
  }
}

static void on_replaced(void *view, const struct event *event) {
  const struct object *old = event->object;
  const struct span *call = event->span;
  /* The handles of a loop that will never run again are nobody's concern. */
  if (!old->closing || !call || call->type != SPAN_CALL || apis[call->api].role != ROLE_INIT ||
      !old->loop || (old->loop != call->loop && !old->loop->runner) ||
      ((struct findings *)view)->model->lost)
    return;
  struct finding *finding =
      add_error(view, event, FINDING_REUSED_WHILE_CLOSING,
                "A handle belongs to libuv until its close callback. Reuse or free it there.");
  if (finding) {
    append_format(&finding->message, "%s reused the memory of ", apis[call->api].name);
    append_object(&finding->message, old);
    append(&finding->message, ", which was closed at ");
    append_place(&finding->message, old->asked);
    append(&finding->message, " and had not had its close callback.");
  }
}

const event_handler misuse_checks[EVENT_COUNT] = {
    [EVENT_CALL] = check_use, [EVENT_RUN] = on_run, [EVENT_REPLACED] = on_replaced};
