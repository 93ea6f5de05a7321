/* The trace as one JSON object a line. docs/commands.md lists the keys. */
#include "views/json_lines.h"

#include "model/output.h"
#include "model/summary.h"
#include "text/words.h"
#include "views/json_facts.h"
#include "views/ordered.h"

/* How long a live trace waits for a poll, and for anything else, that holds other lines back. */
static const uint64_t POLL_PATIENCE_NS = 500000000, PATIENCE_NS = UINT64_C(5000000000);

struct json_lines {
  struct model *model;
  struct filter filter;
  struct ordered ordered;
  struct json_codes codes;
  struct buffer words;
  unsigned slot, work_slot; /* a work_cb is both a callback and work */
};

static inline void begin(struct json_lines *view, struct buffer *out, const char *event,
                         const struct thread *thread, const struct run_span *run, uint64_t time) {
  json_begin_object(out, NULL);
  json_word(out, "event", event);
  json_int(out, "pid", thread->process->pid);
  json_int(out, "tid", thread->tid ? thread->tid : thread->process->pid);
  json_uint(out, "start_ns", since_origin(view->model, time));
  if (!run)
    return;
  json_string(out, "loop", run->loop->name);
  json_uint(out, "iteration", run->iteration);
  json_word(out, "phase", step_name(run->step));
}

static inline void add_result(struct buffer *out, const char *key, int64_t result) {
  json_int(out, key, result);
  if (result < 0)
    json_error(out, result);
}

static void add_duration(struct buffer *out, const struct span *span) {
  if (span->returned)
    json_uint(out, "duration_ns", span->duration);
  else
    json_null(out, "duration_ns");
}

static void append_poll(struct json_lines *view, struct buffer *out, const struct thread *thread,
                        uint64_t open_for) {
  const struct poll *poll = &thread->poll;
  begin(view, out, "poll", thread, thread->run, poll->start);
  json_int(out, "timeout_ms", poll->timeout);
  append_poll_reason(buffer_clear(&view->words), poll);
  json_buffer(out, "reason", &view->words);
  json_word(out, "reason_code", reason_code(poll->reason));
  json_int(out, "events", poll->events);
  json_uint(out, "waits", poll->waits);
  json_uint(out, "duration_ns", poll->duration + open_for);
  json_flag(out, "continued", poll->continues);
  json_flag(out, "open", poll->is_waiting);
  json_end_object(out);
  append(out, "\n");
}

/* A loop that sleeps must not hold back the other threads: its poll goes out as it stands. */
static void give_up_on(struct json_lines *view, struct hole *hole, uint64_t now) {
  const struct thread *thread = hole->owner;
  if (!thread) {
    ordered_pass(&view->ordered);
    return;
  }
  const struct poll *poll = &thread->poll;
  if (filter_admits(&view->filter, thread, poll->cause, now - poll->start))
    append_poll(view, ordered_line(&view->ordered, hole), thread,
                poll->is_waiting ? now - poll->wait_start : 0);
  ordered_fill(&view->ordered, hole);
  VIEW_DATA(thread, view->slot) = NULL;
}

static void send_ready(struct json_lines *view) {
  for (struct hole *hole;
       (hole = ordered_send(&view->ordered, false)) && ordered_is_full(&view->ordered);)
    give_up_on(view, hole, view->model->time);
}

static void end_line(struct json_lines *view, struct buffer *out, struct hole *hole) {
  if (out) {
    json_flag(out, "late", hole && hole->is_passed);
    json_end_object(out);
    append(out, "\n");
  }
  if (hole)
    ordered_fill(&view->ordered, hole);
  send_ready(view);
}

static void on_span(void *context, const struct event *event) {
  struct json_lines *view = context;
  VIEW_DATA(event->span, view->slot) = ordered_reserve(&view->ordered, event->time, NULL);
}

/* NULL if the filter leaves the span out. */
static struct buffer *begin_span(struct json_lines *view, const struct event *event,
                                 const char *name, struct hole *hole,
                                 const struct span_summary *summary) {
  const struct span *span = event->span;
  if (!filter_admits(&view->filter, event->thread, summary->object, span->duration))
    return NULL;
  struct buffer *out = hole ? ordered_line(&view->ordered, hole) : &view->ordered.held;
  begin(view, out, name, event->thread, event->thread->run, span->start);
  if (!as_task(span))
    json_name(out, "object", summary->object);
  if (summary->handle)
    json_name(out, "handle", summary->handle);
  const struct object *stream = summary->handle ? summary->handle : summary->object;
  if (stream && stream->peer)
    json_string(out, "peer", stream->peer);
  return out;
}

static void on_callback_end(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct callback_span *callback = event->callback;
  struct span_summary summary = summarize_callback(callback);
  struct hole *hole = VIEW_DATA(event->span, view->slot);
  struct buffer *out =
      summary.function ? begin_span(view, event, "callback", hole, &summary) : NULL;
  if (out) {
    const struct object *object = summary.object;
    json_word(out, "kind", summary.kind);
    json_function(out, &view->codes, summary.place);
    if (kinds[callback->kind].status == STATUS_EXIT) {
      json_int(out, "status", (int)summary.result);
      json_int(out, "signal", (int)(summary.result >> 32));
    } else if (summary.has_result) {
      add_result(out, "status", summary.result);
    }
    if (is_pool_request(object->type) && callback->kind != KIND_WORK && object->work.ended)
      json_uint(out, "delivery_ns", work_times(object, event->span->start).delivery);
    if (callback->kind == KIND_WRITE)
      json_uint(out, "completion_ns", event->span->start - object->created_at);
    json_flag(out, "phase_inferred", callback->is_phase_inferred);
    add_duration(out, event->span);
  }
  end_line(view, out, hole);
}

static void on_task_end(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct task *task = &event->task->task;
  struct span_summary summary = summarize_task(event->task);
  struct hole *hole = VIEW_DATA(event->span, view->slot);
  struct buffer *out = begin_span(view, event, "task", hole, &summary);
  if (out) {
    json_word(out, "kind", summary.kind);
    json_flag(out, "await", task->kind == TASK_AWAIT);
    if (task->function)
      json_raw(out, "function", json_code(&view->codes, task->function)->function);
    json_place(out, &view->codes, summary.place);
    json_flag(out, "start_inferred", event->task->is_start_inferred);
    if (task->scheduled_at)
      json_uint(out, "scheduled_ns", since_origin(view->model, task->scheduled_at));
    add_duration(out, event->span);
  }
  end_line(view, out, hole);
}

static void on_call_end(void *context, const struct event *event) {
  struct json_lines *view = context;
  struct span_summary summary = summarize_call(event->call);
  struct hole *hole = VIEW_DATA(event->span, view->slot);
  struct buffer *out = begin_span(view, event, "call", hole, &summary);
  if (out) {
    json_word(out, "function", summary.function);
    if (event->span->returned)
      add_result(out, "result", summary.result);
    else
      json_null(out, "result");
    json_place(out, &view->codes, summary.place);
    if (summary.path.length)
      json_bytes(out, "path", summary.path.bytes, summary.path.length);
    if (summary.is_timed)
      add_duration(out, event->span);
  }
  end_line(view, out, hole);
}

/* uv_run's result is an event of its own: to wait for it would hold back the whole trace. */
static void on_run(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct run_span *run = event->run;
  struct buffer *out = &view->ordered.held;
  bool is_end = event->type == EVENT_RUN_END;
  if (!filter_admits(&view->filter, event->thread, NULL, 0) || (is_end && !run->span.returned))
    return;
  begin(view, out, is_end ? "call" : "run", event->thread, run->outer_run, event->time);
  json_string(out, "object", run->loop->name);
  json_word(out, "mode", mode_name(run->mode));
  json_place(out, &view->codes, run->site);
  if (is_end) {
    json_word(out, "function", apis[API_uv_run].name);
    json_int(out, "result", run->result);
    append_run_end(buffer_clear(&view->words), run);
    json_buffer(out, "reason", &view->words);
  }
  end_line(view, out, NULL);
}

static void on_wait(void *context, const struct event *event) {
  struct json_lines *view = context;
  if (event->thread->poll.waits == 1)
    VIEW_DATA(event->thread, view->slot) =
        ordered_reserve(&view->ordered, event->time, (void *)event->thread);
}

static void on_poll(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct thread *thread = event->thread;
  struct hole *hole = VIEW_DATA(thread, view->slot);
  if (!filter_admits(&view->filter, thread, thread->poll.cause, thread->poll.duration)) {
    end_line(view, NULL, hole);
  } else if (hole) {
    append_poll(view, ordered_line(&view->ordered, hole), thread, 0);
    end_line(view, NULL, hole);
  } else if (!thread->poll.is_waiting) {
    struct buffer *out = &view->ordered.held;
    begin(view, out, "wake", thread, thread->run, event->time);
    json_int(out, "events", thread->poll.events);
    json_uint(out, "waited_ns", thread->poll.duration);
    end_line(view, out, NULL);
  }
}

static void on_work_begin(void *context, const struct event *event) {
  struct json_lines *view = context;
  VIEW_DATA(event->span, view->work_slot) = ordered_reserve(&view->ordered, event->time, NULL);
}

/* Work that a worker ran is that worker's event. Any other is known only once it is back. */
static void on_work(void *context, const struct event *event) {
  struct json_lines *view = context;
  struct span_summary summary = summarize_callback(event->callback);
  const struct object *request = summary.object;
  bool is_on_worker = event->type == EVENT_WORK_END;
  if (!is_on_worker && request->work.worker)
    return;
  struct hole *hole = is_on_worker ? VIEW_DATA(event->span, view->work_slot) : NULL;
  struct buffer *out = begin_span(view, event, "work", hole, &summary);
  if (out) {
    json_word(out, "op", operation_name(request->api));
    json_word(out, "via", request->uring ? "io_uring" : "pool");
    uint64_t before = event->span->start - request->created_at;
    if (is_on_worker) {
      json_uint(out, "worker", request->work.worker);
      json_uint(out, "queued_ns", before);
      add_duration(out, event->span);
    } else if (is_cancelled(summary.result)) {
      json_boolean(out, "cancelled", true);
      json_uint(out, "duration_ns", 0);
      json_uint(out, "queued_ns", before);
    } else {
      json_null(out, "queued_ns");
      json_uint(out, "duration_ns", before);
    }
    if (request->text)
      json_string(out, "path", request->text);
  }
  end_line(view, out, hole);
}

static void add_print_origin(struct json_lines *view, struct buffer *out,
                             const struct print_origin *origin) {
  json_begin_object(out, "printed");
  if (origin)
    json_uint(out, "start_ns", since_origin(view->model, origin->time));
  if (origin && origin->is_in_run) {
    json_uint(out, "iteration", origin->iteration);
    json_word(out, "phase", step_name(origin->step));
  }
  if (origin && origin->callback)
    json_function(out, &view->codes, origin->callback);
  json_end_object(out);
}

static void on_message(void *context, const struct event *event) {
  static const char *const names[EVENT_COUNT] = {
      [EVENT_OUTPUT] = "output", [EVENT_MARK] = "mark", [EVENT_NOTICE] = "notice"};
  struct json_lines *view = context;
  struct buffer *out = &view->ordered.held;
  if (event->type != EVENT_NOTICE && !filter_admits(&view->filter, event->thread, NULL, 0))
    return;
  begin(view, out, names[event->type], event->thread, event->thread->run, event->time);
  if (event->type == EVENT_OUTPUT)
    json_word(out, "stream", event->message.flags & OUTPUT_STDERR ? "stderr" : "stdout");
  json_flag(out, "unplaced", event->message.flags & OUTPUT_UNPLACED);
  if (event->type == EVENT_OUTPUT &&
      event->message.flags & (OUTPUT_UNFINISHED | OUTPUT_ENDS_IN_CRLF))
    json_word(out, "ending", event->message.flags & OUTPUT_UNFINISHED ? "" : "\\r\\n");
  if (event->message.flags & OUTPUT_LATE)
    add_print_origin(view, out, event->message.origin);
  json_bytes(out, "text", event->message.text.bytes, event->message.text.length);
  end_line(view, out, NULL);
}

static void on_mistake(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct mistake *mistake = event->mistake;
  struct buffer *out = &view->ordered.held;
  if (view->filter.pid && view->filter.pid != event->thread->process->pid)
    return;
  begin(view, out, "finding", event->thread, event->thread->run, event->time);
  json_word(out, "code", mistake->code);
  json_word(out, "severity", mistake->severity);
  json_bytes(out, "message", mistake->message.bytes, mistake->message.length);
  json_function(out, &view->codes, mistake->site);
  end_line(view, out, NULL);
}

static void on_gc(void *context, const struct event *event) {
  struct json_lines *view = context;
  struct buffer *out = &view->ordered.held;
  if (!filter_admits(&view->filter, event->thread, NULL, event->gc.duration))
    return;
  begin(view, out, "gc", event->thread, event->thread->run, event->time - event->gc.duration);
  json_word(out, "kind", event->gc.is_major ? "major" : "minor");
  json_uint(out, "duration_ns", event->gc.duration);
  end_line(view, out, NULL);
}

static void on_lost(void *context, const struct event *event) {
  struct json_lines *view = context;
  begin(view, &view->ordered.held, "lost", event->thread, NULL, event->time);
  json_uint(&view->ordered.held, "count", event->lost);
  end_line(view, &view->ordered.held, NULL);
}

struct json_lines *json_lines_new(struct model *model, FILE *out, struct filter filter) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_RUN] = on_run,         [EVENT_RUN_END] = on_run,
      [EVENT_CALLBACK] = on_span,   [EVENT_CALLBACK_END] = on_callback_end,
      [EVENT_CALL] = on_span,       [EVENT_CALL_END] = on_call_end,
      [EVENT_TASK] = on_span,       [EVENT_TASK_END] = on_task_end,
      [EVENT_WAIT] = on_wait,       [EVENT_POLL] = on_poll,
      [EVENT_OUTPUT] = on_message,  [EVENT_MARK] = on_message,
      [EVENT_NOTICE] = on_message,  [EVENT_LOST] = on_lost,
      [EVENT_MISTAKE] = on_mistake, [EVENT_GC] = on_gc,
  };
  static const event_handler work_handlers[EVENT_COUNT] = {
      [EVENT_WORK_BEGIN] = on_work_begin, [EVENT_WORK_END] = on_work, [EVENT_DELIVERY] = on_work};
  struct json_lines *view = NEW(struct json_lines);
  view->model = model;
  view->filter = filter;
  view->ordered.out = out;
  view->slot = model_add_view(model, handlers, view);
  view->work_slot = model_add_view(model, work_handlers, view);
  return view;
}

void json_lines_catch_up(struct json_lines *view, uint64_t now) {
  now = MAX(now, view->model->time);
  for (struct hole *hole; (hole = ordered_send(&view->ordered, true)) &&
                          now - hole->time > (hole->owner ? POLL_PATIENCE_NS : PATIENCE_NS);)
    give_up_on(view, hole, now);
}

void json_lines_free(struct json_lines *view) {
  ordered_send(&view->ordered, true);
  ordered_free(&view->ordered);
  json_codes_free(&view->codes);
  buffer_free(&view->words);
  free(view);
}
