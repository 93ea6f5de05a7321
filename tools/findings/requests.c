/* Checks that a request is left alone until its callback. */
#include "findings/mistakes.h"

enum { REQUEST_IN_FLIGHT, CLEANUP_IN_FLIGHT };

static const struct rule rules[] = {
    [REQUEST_IN_FLIGHT] =
        {.code = "request-in-flight",
         BREACH,
         .statement = "a request can be used again only once its callback has begun",
         .source = "uv_write_t, in \"uv_stream_t\"",
         .fix = "Give each operation a request of its own, and free it in its callback."},
    [CLEANUP_IN_FLIGHT] = {.code = "cleanup-in-flight",
                           BREACH,
                           .statement = "a file request is cleaned up after it has finished",
                           .source = "uv_fs_req_cleanup, in \"File system operations\"",
                           .fix = "Call uv_fs_req_cleanup in the request's callback."},
};

static void on_replaced(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct object *old = event->object;
  const struct call_span *call = as_call(event->thread->top);
  if (!is_request(old->type) || !call || !apis[call->api].creates || !old->key ||
      checker->model->lost)
    return;
  struct finding *finding = add_breach(
      checker, event,
      (struct breach){&rules[REQUEST_IN_FLIGHT], call->site, .object = old, .harms = old->loop});
  if (!finding)
    return;
  append_format(&finding->message, "%s reused the memory of ", apis[call->api].name);
  append_object(&finding->message, old);
  append(&finding->message, ", which had not had its callback.");
  append_unchecked_remark(&finding->message, event->thread->process);
  add_history(finding, old);
}

static void on_call(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct call_span *call = event->call;
  const struct object *request = call->object;
  if (call->api != API_uv_fs_req_cleanup || !request || request->type != OBJECT_FS ||
      request->ended || checker->model->lost)
    return;
  struct finding *finding = add_breach(
      checker, event, (struct breach){&rules[CLEANUP_IN_FLIGHT], call->site, .object = request});
  if (!finding)
    return;
  append_call_on(&finding->message, call->api, request);
  append(&finding->message,
         " before its callback, which frees the path and buffers that it still needs.");
  add_history(finding, request);
}

const struct checks request_checks = {
    RULES(rules), .call_roles = ROLE_BIT(FOLLOW_UP),
    .handlers = {[EVENT_CALL] = on_call, [EVENT_REPLACED] = on_replaced}};
