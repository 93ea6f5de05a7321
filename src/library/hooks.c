/* Tells a loop's hooks what its model reports. */
#include "library/watch.h"
#include "model/summary.h"
#include "text/words.h"

static void set_place(uvtrace_event *told, const struct code *code) {
  told->file = code ? code->file : NULL;
  told->line = code ? code->line : 0;
}

static inline void call_hooks(struct watch *watch, uvtrace_event *told) {
  told->loop = (uv_loop_t *)atomic_load_explicit(&watch->loop, memory_order_relaxed);
  /* A hook may subscribe others, which hear from the next event on. */
  for (size_t i = 0, count = watch->hook_count; i < count; i++)
    if (watch->hooks[i].cb)
      watch->hooks[i].cb(told, watch->hooks[i].data);
}

static uint64_t key_of(const struct object *object) {
  return object->number << 8 | object->type;
}

static const char *name_of(struct watch *watch, const struct object *object) {
  struct known_name *known =
      &watch->names[(object->number * 5 + object->type) % COUNT_OF(watch->names)];
  if (object->label) {
    append_object(buffer_clear(&watch->label), object);
    return buffer_text(&watch->label);
  }
  if (known->key != key_of(object)) {
    known->key = 0;
    append_object(buffer_clear(&known->text), object);
    buffer_text(&known->text);
    known->key = key_of(object);
  }
  return known->text.data;
}

static inline __attribute__((always_inline)) void tell(struct watch *watch,
                                                       const struct event *event,
                                                       const struct object *object,
                                                       uvtrace_event *told) {
  const struct run_span *run = event->thread->run;
  told->iteration = run ? run->iteration : 0;
  told->phase = run ? step_phase(run->step) : UVTRACE_PHASE_NONE;
  told->time_ns = told->inferred ? 0 : event->time - told->duration_ns;
  if (object) {
    told->object = (const void *)object->key;
    told->object_name = name_of(watch, object);
  }
  call_hooks(watch, told);
}

void tell_loss(struct watch *watch, uint64_t count, const char *why) {
  call_hooks(watch, &(uvtrace_event){.type = UVTRACE_EVENT_LOST,
                                     .phase = UVTRACE_PHASE_NONE,
                                     .time_ns = monotonic_ns(),
                                     .result = (int64_t)count,
                                     .text = why});
}

static void on_run(void *view, const struct event *event) {
  struct watch *watch = view;
  const struct run_span *run = event->run;
  uvtrace_event told = {.type = UVTRACE_EVENT_RUN, .function = apis[API_uv_run].name};
  set_place(&told, run->site);
  if (event->type == EVENT_RUN_END) {
    if (!run->span.returned)
      return;
    append_run_end(buffer_clear(&watch->words), run);
    told.type = UVTRACE_EVENT_RUN_END;
    told.text = buffer_text(&watch->words);
    told.result = run->result;
    told.duration_ns = run->span.duration;
  }
  tell(watch, event, NULL, &told);
}

static void on_phase(void *view, const struct event *event) {
  tell(view, event, NULL,
       &(uvtrace_event){.type = UVTRACE_EVENT_PHASE, .inferred = event->run->is_phase_inferred});
}

static inline __attribute__((always_inline)) void tell_span(struct watch *watch,
                                                            const struct event *event,
                                                            uvtrace_event_type type,
                                                            struct span_summary summary) {
  uvtrace_event told = {.type = type,
                        .kind = summary.kind,
                        .function = summary.function,
                        .result = summary.result,
                        .duration_ns = event->span->duration};
  set_place(&told, summary.place);
  tell(watch, event, summary.object, &told);
}

static void on_callback(void *view, const struct event *event) {
  if (event->callback->function)
    tell_span(view, event, UVTRACE_EVENT_CALLBACK, summarize_callback(event->callback));
}

static void on_callback_end(void *view, const struct event *event) {
  if (event->callback->function && event->span->returned)
    tell_span(view, event, UVTRACE_EVENT_CALLBACK_END, summarize_callback(event->callback));
}

static void on_call_end(void *view, const struct event *event) {
  if (event->span->returned)
    tell_span(view, event, UVTRACE_EVENT_CALL, summarize_call(event->call));
}

static void on_poll(void *view, const struct event *event) {
  struct watch *watch = view;
  const struct poll *poll = &event->thread->poll;
  uint64_t key = ((poll->cause ? key_of(poll->cause) : 0) << 8 | poll->reason) + 1;
  if (watch->reason.key != key || (poll->cause && poll->cause->label)) {
    watch->reason.key = 0;
    append_poll_reason(buffer_clear(&watch->reason.text), poll);
    watch->reason.key = poll->cause && poll->cause->label ? 0 : key;
  }
  tell(watch, event, reason_has_cause(poll->reason) ? poll->cause : NULL,
       &(uvtrace_event){.type = UVTRACE_EVENT_POLL,
                        .timeout_ms = poll->timeout,
                        .result = poll->events,
                        .duration_ns = poll->duration,
                        .text = buffer_text(&watch->reason.text)});
}

static void on_delivery(void *view, const struct event *event) {
  const struct object *request = event->callback->object;
  struct work_times times = work_times(request, event->time);
  tell(view, event, request,
       &(uvtrace_event){.type = UVTRACE_EVENT_WORK,
                        .function = apis[request->api].name,
                        .queued_ns = times.queued,
                        .duration_ns = times.running,
                        .text = request->uring ? "io_uring" : "pool"});
}

static void on_mark(void *view, const struct event *event) {
  struct watch *watch = view;
  append_bytes(buffer_clear(&watch->words), event->message.text.bytes, event->message.text.length);
  tell(watch, event, NULL,
       &(uvtrace_event){.type = UVTRACE_EVENT_MARK, .text = buffer_text(&watch->words)});
}

static void on_loop_end(void *view, const struct event *event) {
  struct watch *watch = view;
  watch->is_closed = watch->needs_tidying = true;
}

const event_handler hook_handlers[EVENT_COUNT] = {
    [EVENT_RUN] = on_run,
    [EVENT_RUN_END] = on_run,
    [EVENT_PHASE] = on_phase,
    [EVENT_CALLBACK] = on_callback,
    [EVENT_CALLBACK_END] = on_callback_end,
    [EVENT_CALL_END] = on_call_end,
    [EVENT_POLL] = on_poll,
    [EVENT_DELIVERY] = on_delivery,
    [EVENT_MARK] = on_mark,
    [EVENT_LOOP_END] = on_loop_end,
};
