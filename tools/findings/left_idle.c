/* Checks on handles that are left open with nothing to do: after a call on them failed, or with a
 * connection that nobody reads. A loop does not wait for those, so it can end too early.
 *
 * They are looked for when a loop has run out of work, and count unless the program goes on to use
 * that loop. Closing everything afterwards does not put them right. */
#include "findings/endings.h"

enum { IGNORED_ERROR, UNREAD_CONNECTION, CLOSED_BEFORE_WRITTEN };

static const struct rule rules[] = {
    [IGNORED_ERROR] = {.code = "ignored-error",
                       .is_list = true,
                       .severity = SEVERITY_WARNING,
                       .rank = RANK_ENDING,
                       .fix =
                           "Check the result, report it with uv_strerror, and close the handle."},
    [UNREAD_CONNECTION] = {.code = "unread-connection",
                           .severity = SEVERITY_WARNING,
                           .rank = RANK_ENDING,
                           .statement = "a stream keeps its loop alive only while it is reading, "
                                        "listening or has a request",
                           .source = "uv_is_active, in \"uv_handle_t\"",
                           .fix = "Call uv_read_start once it is connected, or close it."},
    [CLOSED_BEFORE_WRITTEN] = {.code = "closed-before-written",
                               .severity = SEVERITY_WARNING,
                               .rank = RANK_ENDING,
                               .statement = "closing a stream cancels its writes",
                               .source = "uv_close, in \"uv_handle_t\"",
                               .fix =
                                   "Close it in the last write's callback, or in uv_shutdown's."},
};

/* What last happened to a handle that matters here. It is packed into the handle's view data. */
union fate {
  struct {
    uint32_t site;  /* the id of the failed call, or of where the connection arrived */
    uint16_t error; /* positive; 0 if there is none */
    uint8_t api;    /* that failed */
    bool is_connected : 1, has_read : 1, has_written : 1, is_told : 1, is_in_callback : 1;
    bool is_closed_in_haste : 1;
    bool is_cancelled : 1; /* of a request, by the program itself */
  };
  void *packed;
};

_Static_assert(sizeof(union fate) == sizeof(void *) && API_COUNT <= UINT8_MAX, "a fate fits");

struct recent {
  uint64_t failed_address; /* of the handle that failed last */
  int failed_pid;
  int passing_pid; /* the last process to send a handle to another */
};

static union fate fate_of(const struct checker *checker, const struct object *handle) {
  return (union fate){.packed = VIEW_DATA(handle, checker->slot)};
}

static void set_fate(const struct checker *checker, const struct object *handle, union fate fate) {
  VIEW_DATA(handle, checker->slot) = fate.packed;
}

static struct finding **pending_of(const struct checker *checker, const struct loop *loop) {
  return (struct finding **)&VIEW_DATA(loop, checker->slot);
}

static void note_failure(struct checker *checker, const struct event *event,
                         const struct object *handle, enum api api, int64_t error,
                         const struct code *site) {
  union fate fate = fate_of(checker, handle);
  if (fate.error || !is_users(site) || error == UV_EAGAIN || error == UV_EALREADY ||
      is_cancelled(error) || error < -UINT16_MAX)
    return;
  set_fate(checker, handle,
           (union fate){{site->id, (uint16_t)-error, (uint8_t)api,
                         .is_in_callback = event->type == EVENT_CALLBACK}});
  struct recent *recent = checker->state;
  recent->failed_address = handle->key;
  recent->failed_pid = event->thread->process->pid;
}

/* Whether the stream has a write that was made in the callback which is closing it now. */
static bool has_fresh_write(const struct event *event, const struct object *stream) {
  const struct span *caller = event->call->span.parent;
  const struct object *newest =
      stream->loop && stream->loop->objects ? stream->loop->objects->prev : NULL;
  return newest && newest->type == OBJECT_WRITE && newest->handle == stream && stream->bytes &&
         (!caller || newest->created_at >= caller->start);
}

static void on_call_end(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  const struct object *handle = call->handle ? call->handle : call->object;
  enum role role = apis[call->api].role;
  bool is_start = role == ROLE_START || role == ROLE_REQUEST;
  if (is_start && call->loop && !call->loop->is_closed && !call->synchronous &&
      *pending_of(view, call->loop))
    discard_tentative(pending_of(view, call->loop));
  if (call->api == API_uv_cancel && handle && call->result == 0)
    set_fate(view, handle, (union fate){.is_cancelled = true});
  if (!handle || is_request(handle->type) || !call->span.returned)
    return;
  if (call->result < 0) {
    if (call->api != API_uv_process_kill)
      note_failure(view, event, handle, call->api, call->result,
                   users_site(call->site, handle->stack));
    return;
  }
  union fate fate = fate_of(view, handle);
  if (call->api == API_uv_write2 || call->api == API_uv_try_write2)
    ((struct recent *)((struct checker *)view)->state)->passing_pid = event->thread->process->pid;
  if (call->api == API_uv_accept && call->site)
    fate = (union fate){{call->site->id, .is_connected = true}};
  fate.error = is_start || call->result > 0 || call->api == fate.api ? 0 : fate.error;
  fate.has_read |= call->api == API_uv_read_start;
  fate.has_written |= call->arguments.bytes || call->api == API_uv_shutdown;
  fate.is_closed_in_haste |= call->api == API_uv_close && has_fresh_write(event, handle);
  set_fate(view, handle, fate);
}

static void check_cancelled_write(struct checker *checker, const struct event *event) {
  const struct callback_span *write = event->callback;
  if (!fate_of(checker, write->handle).is_closed_in_haste ||
      fate_of(checker, write->object).is_cancelled || !is_users(write->handle->asked))
    return;
  struct finding *finding = add_occurrence(
      checker, event,
      (struct occurrence){.rule = &rules[CLOSED_BEFORE_WRITTEN], .site = write->handle->asked});
  if (!finding)
    return;
  append_object(&finding->message, write->handle);
  append(&finding->message, " was closed straight after a write that it had not finished, so ");
  append_object(&finding->message, write->object);
  append(&finding->message, " was cancelled and the peer did not get all of its ");
  append_plural(&finding->message, write->object->bytes, "byte");
  append(&finding->message, ".");
  add_related(finding, write->object->created, "%s queued them", apis[write->object->api].name);
}

static void on_callback(void *view, const struct event *event) {
  const struct callback_span *callback = event->callback;
  if (!callback->handle)
    return;
  if (callback->kind == KIND_WRITE && callback->status == UV_ECANCELED)
    check_cancelled_write(view, event);
  if (callback->kind != KIND_CONNECT)
    return;
  const struct code *site = is_users(callback->function) ? callback->function : callback->asked_at;
  union fate fate = fate_of(view, callback->handle);
  if (callback->status < 0) {
    note_failure(view, event, callback->handle, callback->asked_with, callback->status, site);
  } else if (site) {
    fate.site = site->id;
    fate.is_connected = true;
    set_fate(view, callback->handle, fate);
  }
}

/* A program that complains after a failure has noticed it. */
static void on_output(void *view, const struct event *event) {
  const struct recent *recent = ((struct checker *)view)->state;
  const struct process *process = event->thread->process;
  struct object *handle = NULL;
  if (recent->failed_pid == process->pid)
    handle = process_find_object(process, recent->failed_address);
  union fate fate = handle ? fate_of(view, handle) : (union fate){0};
  if (!fate.error || fate.is_told)
    return;
  char name[64], meaning[128],
      *line = copy_text(event->message.text.bytes, event->message.text.length);
  fate.is_told = strcasestr(line, "err") || strcasestr(line, "fail") ||
                 strstr(line, uv_err_name_r(-fate.error, name, sizeof name)) ||
                 strcasestr(line, uv_strerror_r(-fate.error, meaning, sizeof meaning));
  set_fate(view, handle, fate);
  free(line);
}

/* Whether a result was checked cannot be seen. But a program that goes on to run its loop after one
 * of these has failed is nearly always waiting for input that cannot come. */
static bool opens_for_input(enum api api) {
  static const enum api opening[] = {API_uv_tcp_bind,       API_uv_udp_bind,      API_uv_pipe_bind,
                                     API_uv_pipe_bind2,     API_uv_listen,        API_uv_read_start,
                                     API_uv_udp_recv_start, API_uv_fs_event_start};
  for (size_t i = 0; i < COUNT_OF(opening); i++)
    if (api == opening[i])
      return true;
  return false;
}

static void add_ignored(struct checker *checker, const struct event *event,
                        const struct object *handle, union fate fate) {
  struct finding *finding =
      add_tentative(checker, pending_of(checker, handle->loop), event,
                    (struct occurrence){.rule = &rules[IGNORED_ERROR],
                                        .site = checker->model->codes[fate.site - 1],
                                        .is_note = fate.is_told || !opens_for_input(fate.api)});
  if (!finding)
    return;
  struct buffer *out = &finding->message;
  append_format(out, "%s on ", apis[fate.api].name);
  append_object(out, handle);
  append(out, handle->text ? " (" : "");
  append_safe(out, handle->text ? handle->text : "");
  append(out, handle->text ? ")" : "");
  append(out, fate.is_in_callback ? " told this callback " : " failed with ");
  append_error(out, -(int64_t)fate.error);
  append(out, ". The handle did nothing after that, and the loop did not wait for it.");
  if (fate.api == API_uv_listen && fate.error == -UV_EADDRINUSE)
    append(out, " libuv reports this error of uv_tcp_bind's only at uv_listen.");
}

static void add_unread(struct checker *checker, const struct event *event,
                       const struct object *handle, union fate fate) {
  const struct process *process = event->thread->process;
  const struct recent *recent = checker->state;
  /* It may have been handed to another process, or be meant only for writing. */
  bool may_be_meant =
      fate.has_written || process->counts[OBJECT_PROCESS] || recent->passing_pid == process->pid;
  const struct code *site = checker->model->codes[fate.site - 1];
  struct finding *finding =
      !is_users(site) ? NULL
                      : add_tentative(checker, pending_of(checker, handle->loop), event,
                                      (struct occurrence){.rule = &rules[UNREAD_CONNECTION],
                                                          .site = site,
                                                          .is_note = may_be_meant});
  if (!finding)
    return;
  append_object(&finding->message, handle);
  append(&finding->message, " was connected here, but uv_read_start was never called on it. ");
  append(&finding->message, event->type == EVENT_RUN_END
                                ? "So the loop ended with the connection still open."
                                : "So nothing that the peer sends is noticed, nor its leaving.");
}

static void find_idle_handles(struct checker *checker, const struct event *event,
                              const struct loop *loop, uint64_t made_before) {
  discard_tentative(pending_of(checker, loop));
  for (const struct object *handle = loop->objects; handle; handle = handle->next) {
    union fate fate = fate_of(checker, handle);
    if (is_request(handle->type) || handle->active || handle->closing ||
        handle->created_at > made_before)
      continue;
    if (fate.error)
      add_ignored(checker, event, handle, fate);
    else if (fate.is_connected && !fate.has_read &&
             !(fate.has_written && event->type != EVENT_RUN_END))
      add_unread(checker, event, handle, fate);
  }
}

static void on_run_end(void *view, const struct event *event) {
  const struct run_span *run = event->run;
  if (run->span.returned && !run->result && !run->loop->is_closed && is_judged(view, event) &&
      !*pending_of(view, run->loop) &&
      (run->mode == UV_RUN_DEFAULT || run->loop->iterations != run->first_iteration))
    find_idle_handles(view, event, run->loop, event->time);
}

static void on_process_ending(void *view, const struct event *event) {
  const struct process *process = event->thread->process;
  if (!was_given_up_on(process) || !is_judged(view, event))
    return;
  for (const struct loop *loop = process->loops; loop; loop = loop->hh.next)
    if (loop->runner && loop->runner->poll.is_waiting)
      find_idle_handles(view, event, loop, event->time - MIN(event->time, 200 * MS));
}

static void on_loop_end(void *view, const struct event *event) {
  confirm_tentative(view, pending_of(view, event->loop));
}

const struct checks left_idle_checks = {RULES(rules), .uses_slot = true,
                                        .state_size = sizeof(struct recent),
                                        .handlers = {
                                            [EVENT_CALL_END] = on_call_end,
                                            [EVENT_CALLBACK] = on_callback,
                                            [EVENT_OUTPUT] = on_output,
                                            [EVENT_RUN_END] = on_run_end,
                                            [EVENT_PROCESS_ENDING] = on_process_ending,
                                            [EVENT_LOOP_END] = on_loop_end,
                                        }};
