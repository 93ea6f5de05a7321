/* The trace as one JSON object a line. docs/commands.md lists the keys. */
#include "views/json_lines.h"

#include "text/words.h"
#include "views/json.h"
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

static void append_number(struct buffer *out, const char *key, int64_t number) {
  append(out, key);
  append_signed(out, number);
}

static inline void begin(struct json_lines *view, struct buffer *out, const char *event,
                         const struct thread *thread, const struct span *run, uint64_t time) {
  append(out, "{\"event\":\"");
  append(out, event);
  append_number(out, "\",\"pid\":", thread->process->pid);
  append_number(out, ",\"tid\":", thread->tid ? thread->tid : thread->process->pid);
  append_number(out, ",\"start_ns\":", (int64_t)since_origin(view->model, time));
  if (!run)
    return;
  append(out, ",\"loop\":");
  append_json_text(out, run->loop->name);
  append_number(out, ",\"iteration\":", (int64_t)run->iteration);
  append(out, ",\"phase\":\"");
  append(out, step_name(run->step));
  append(out, "\"");
}

static void append_key_object(struct buffer *out, const char *key, const struct object *object) {
  append(out, key);
  append_json_object(out, object);
}

static void append_place_keys(struct json_lines *view, struct buffer *out,
                              const struct code *code) {
  append(out, ",");
  append(out, json_code(&view->codes, code)->place);
}

static void append_result(struct buffer *out, const char *key, int64_t result) {
  char name[64];
  append_number(out, key, result);
  if (result < 0) {
    append(out, ",\"error\":");
    append_json_text(out, uv_err_name_r((int)result, name, sizeof name));
  }
}

static void append_duration_key(struct buffer *out, const struct span *span) {
  if (span->returned)
    append_number(out, ",\"duration_ns\":", (int64_t)span->duration);
  else
    append(out, ",\"duration_ns\":null");
}

static void append_poll(struct json_lines *view, struct buffer *out, const struct thread *thread,
                        uint64_t open_for) {
  const struct poll *poll = &thread->poll;
  begin(view, out, "poll", thread, thread->run, poll->start);
  append_number(out, ",\"timeout_ms\":", poll->timeout);
  append_poll_reason(buffer_clear(&view->words), poll);
  append(out, ",\"reason\":");
  append_json_buffer(out, &view->words);
  append(out, ",\"reason_code\":\"");
  append(out, reason_code(poll->reason));
  append_number(out, "\",\"events\":", poll->events);
  append_number(out, ",\"waits\":", poll->waits);
  append_number(out, ",\"duration_ns\":", (int64_t)(poll->duration + open_for));
  append(out, poll->continues ? ",\"continued\":true" : "");
  append(out, poll->is_waiting ? ",\"open\":true}\n" : "}\n");
}

/* A loop that sleeps must not hold back the other threads: its poll goes out as it stands. */
static void give_up_on(struct json_lines *view, struct hole *hole, uint64_t now) {
  struct thread *thread = hole->owner;
  if (!thread) {
    ordered_pass(&view->ordered);
    return;
  }
  const struct poll *poll = &thread->poll;
  if (filter_admits(&view->filter, thread, poll->cause, now - poll->start))
    append_poll(view, ordered_line(&view->ordered, hole), thread,
                poll->is_waiting ? now - poll->wait_start : 0);
  ordered_fill(&view->ordered, hole);
  thread->view[view->slot] = NULL;
}

static void send_ready(struct json_lines *view) {
  for (struct hole *hole;
       (hole = ordered_send(&view->ordered, false)) && ordered_is_full(&view->ordered);)
    give_up_on(view, hole, view->model->time);
}

static void end_line(struct json_lines *view, struct buffer *out, struct hole *hole) {
  if (out)
    append(out, hole && hole->is_passed ? ",\"late\":true}\n" : "}\n");
  if (hole)
    ordered_fill(&view->ordered, hole);
  send_ready(view);
}

static void on_span(void *context, const struct event *event) {
  struct json_lines *view = context;
  event->span->view[view->slot] = ordered_reserve(&view->ordered, event->time, NULL);
}

/* NULL if the filter leaves the span out. */
static struct buffer *begin_span(struct json_lines *view, const struct event *event,
                                 const char *name, struct hole *hole) {
  const struct span *span = event->span;
  if (!filter_admits(&view->filter, event->thread, span->object, span->duration))
    return NULL;
  struct buffer *out = hole ? ordered_line(&view->ordered, hole) : &view->ordered.held;
  begin(view, out, name, event->thread, event->thread->run, span->start);
  append_key_object(out, ",\"object\":", span->object);
  if (span->handle)
    append_key_object(out, ",\"handle\":", span->handle);
  return out;
}

static void on_callback_end(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct span *span = event->span;
  struct hole *hole = span->view[view->slot];
  struct buffer *out = span->callback ? begin_span(view, event, "callback", hole) : NULL;
  if (out) {
    append(out, ",\"kind\":\"");
    append(out, kinds[span->kind].name);
    append(out, "\",\"function\":");
    append(out, json_code(&view->codes, span->callback)->function);
    append_place_keys(view, out, span->callback);
    if (kinds[span->kind].status == STATUS_EXIT)
      append_format(out, ",\"status\":%d,\"signal\":%d", (int)span->result,
                    (int)(span->result >> 32));
    else if (kinds[span->kind].status != STATUS_NONE)
      append_result(out, ",\"status\":", span->result);
    if (is_pool_request(span->object->type) && span->kind != KIND_WORK && span->object->work.ended)
      append_number(out,
                    ",\"delivery_ns\":", (int64_t)work_times(span->object, span->start).delivery);
    append(out, span->inferred ? ",\"phase_inferred\":true" : "");
    append_duration_key(out, span);
  }
  end_line(view, out, hole);
}

static void on_call_end(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct span *span = event->span;
  struct hole *hole = span->view[view->slot];
  struct buffer *out = begin_span(view, event, "call", hole);
  if (out) {
    append(out, ",\"function\":\"");
    append(out, apis[span->api].name);
    if (span->returned)
      append_result(out, "\",\"result\":", span->result);
    else
      append(out, "\",\"result\":null");
    append_place_keys(view, out, span->site);
    if (span->text.length) {
      append(out, ",\"path\":");
      append_json_buffer(out, &span->text);
    }
    if (span->synchronous || span->api == API_uv_spawn)
      append_duration_key(out, span);
  }
  end_line(view, out, hole);
}

/* uv_run's result is an event of its own: to wait for it would hold back the whole trace. */
static void on_run(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct span *run = event->span;
  struct buffer *out = &view->ordered.held;
  bool is_end = event->type == EVENT_RUN_END;
  if (!filter_admits(&view->filter, event->thread, NULL, 0) || (is_end && !run->returned))
    return;
  begin(view, out, is_end ? "call" : "run", event->thread, run->outer_run, event->time);
  append(out, ",\"object\":");
  append_json_text(out, run->loop->name);
  append_format(out, ",\"mode\":\"%s\"", mode_name(run->mode));
  append_place_keys(view, out, run->site);
  if (is_end) {
    append_number(out, ",\"function\":\"uv_run\",\"result\":", run->result);
    append_run_end(buffer_clear(&view->words), run);
    append(out, ",\"reason\":");
    append_json_buffer(out, &view->words);
  }
  end_line(view, out, NULL);
}

static void on_wait(void *context, const struct event *event) {
  struct json_lines *view = context;
  if (event->thread->poll.waits == 1)
    event->thread->view[view->slot] = ordered_reserve(&view->ordered, event->time, event->thread);
}

static void on_poll(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct thread *thread = event->thread;
  struct hole *hole = thread->view[view->slot];
  if (!filter_admits(&view->filter, thread, thread->poll.cause, thread->poll.duration)) {
    end_line(view, NULL, hole);
  } else if (hole) {
    append_poll(view, ordered_line(&view->ordered, hole), thread, 0);
    end_line(view, NULL, hole);
  } else if (!thread->poll.is_waiting) {
    struct buffer *out = &view->ordered.held;
    begin(view, out, "wake", thread, thread->run, event->time);
    append_number(out, ",\"events\":", thread->poll.events);
    append_number(out, ",\"waited_ns\":", (int64_t)thread->poll.duration);
    end_line(view, out, NULL);
  }
}

static void on_work_begin(void *context, const struct event *event) {
  struct json_lines *view = context;
  event->span->view[view->work_slot] = ordered_reserve(&view->ordered, event->time, NULL);
}

/* Work that a worker ran is that worker's event. Any other is known only once it is back. */
static void on_work(void *context, const struct event *event) {
  struct json_lines *view = context;
  const struct object *request = event->object;
  bool is_on_worker = event->type == EVENT_WORK_END;
  if (!is_on_worker && request->work.worker)
    return;
  struct hole *hole = is_on_worker ? event->span->view[view->work_slot] : NULL;
  struct buffer *out = begin_span(view, event, "work", hole);
  if (out) {
    append_format(out, ",\"op\":\"%s\",\"via\":\"%s\"", operation_name(request->api),
                  request->uring ? "io_uring" : "pool");
    uint64_t before = event->span->start - request->created_at;
    if (is_on_worker) {
      append_number(out, ",\"worker\":", request->work.worker);
      append_number(out, ",\"queued_ns\":", (int64_t)before);
      append_duration_key(out, event->span);
    } else if (is_cancelled(event->span->result)) {
      append_number(out, ",\"cancelled\":true,\"duration_ns\":0,\"queued_ns\":", (int64_t)before);
    } else {
      append_number(out, ",\"queued_ns\":null,\"duration_ns\":", (int64_t)before);
    }
    if (request->text) {
      append(out, ",\"path\":");
      append_json_text(out, request->text);
    }
  }
  end_line(view, out, hole);
}

static void on_text(void *context, const struct event *event) {
  struct json_lines *view = context;
  struct buffer *out = &view->ordered.held;
  bool is_output = event->type == EVENT_OUTPUT;
  if (event->type != EVENT_NOTICE && !filter_admits(&view->filter, event->thread, NULL, 0))
    return;
  begin(view, out,
        is_output                   ? "output"
        : event->type == EVENT_MARK ? "mark"
                                    : "notice",
        event->thread, event->thread->run, event->time);
  if (is_output)
    append(out, event->flags & OUTPUT_STDERR ? ",\"stream\":\"stderr\"" : ",\"stream\":\"stdout\"");
  append(out, event->flags & OUTPUT_UNPLACED ? ",\"unplaced\":true,\"text\":" : ",\"text\":");
  append_json(out, event->text, event->length);
  end_line(view, out, NULL);
}

static void on_lost(void *context, const struct event *event) {
  struct json_lines *view = context;
  begin(view, &view->ordered.held, "lost", event->thread, NULL, event->time);
  append_number(&view->ordered.held, ",\"count\":", (int64_t)event->count);
  end_line(view, &view->ordered.held, NULL);
}

struct json_lines *json_lines_new(struct model *model, FILE *out, struct filter filter) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_RUN] = on_run,       [EVENT_RUN_END] = on_run,
      [EVENT_CALLBACK] = on_span, [EVENT_CALLBACK_END] = on_callback_end,
      [EVENT_CALL] = on_span,     [EVENT_CALL_END] = on_call_end,
      [EVENT_WAIT] = on_wait,     [EVENT_POLL] = on_poll,
      [EVENT_OUTPUT] = on_text,   [EVENT_MARK] = on_text,
      [EVENT_NOTICE] = on_text,   [EVENT_LOST] = on_lost,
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
