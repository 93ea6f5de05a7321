/* Tells a loop's hooks what its model reports. */
#include "library/watch.h"
#include "model/summary.h"
#include "text/words.h"

static void set_place(uvtrace_event *told, const struct code *code) {
  told->file = code ? code->file : NULL;
  told->line = code ? code->line : 0;
}

void hooks_prepare(struct watch *watch, const uv_loop_t *loop) {
  for (size_t type = 0; type < COUNT_OF(watch->events); type++)
    watch->events[type] =
        (uvtrace_event){.type = type, .loop = (uv_loop_t *)loop, .phase = UVTRACE_PHASE_NONE};
}

/* A hook may subscribe others, which hear from the next event on. */
__attribute__((noinline)) static void call_each_hook(const struct watch *watch,
                                                     const uvtrace_event *told) {
  for (size_t i = 0, count = watch->hook_count; i < count; i++)
    if (watch->hooks[i].cb)
      watch->hooks[i].cb(told, watch->hooks[i].data);
}

ALWAYS_INLINE void call_hooks(const struct watch *watch, const uvtrace_event *told) {
  if (LIKELY(watch->hook_count == 1 && watch->hooks->cb))
    watch->hooks->cb(told, watch->hooks->data);
  else
    call_each_hook(watch, told);
}

static uint64_t key_of(const struct object *object) {
  return object->number << 8 | object->type;
}

__attribute__((noinline)) static const char *make_name(struct known_name *known,
                                                       const struct object *object) {
  known->key = 0;
  append_object(buffer_clear(&known->text), object);
  const char *name = buffer_text(&known->text);
  known->key = object->label ? 0 : key_of(object);
  return name;
}

ALWAYS_INLINE const char *name_of(struct watch *watch, const struct object *object) {
  struct known_name *known =
      &watch->names[object->key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - KNOWN_NAME_BITS)];
  return LIKELY(known->key == key_of(object) && !object->label) ? known->text.data
                                                                : make_name(known, object);
}

ALWAYS_INLINE void set_object(struct watch *watch, uvtrace_event *told,
                              const struct object *object) {
  told->object = object ? (const void *)object->key : NULL;
  told->object_name = object ? name_of(watch, object) : NULL;
}

ALWAYS_INLINE void tell(struct watch *watch, const struct event *event, uvtrace_event *told,
                        uint64_t time) {
  const struct run_span *run = event->thread->run;
  told->iteration = run ? run->iteration : 0;
  told->phase = run ? step_phase(run->step) : UVTRACE_PHASE_NONE;
  told->time_ns = time;
  call_hooks(watch, told);
}

/* For something that ends now, and took this long. */
ALWAYS_INLINE void tell_timed(struct watch *watch, const struct event *event, uvtrace_event *told,
                              uint64_t duration) {
  told->duration_ns = duration;
  tell(watch, event, told, event->time - duration);
}

void tell_loss(struct watch *watch, uint64_t count, const char *why) {
  uvtrace_event *told = &watch->events[UVTRACE_EVENT_LOST];
  told->time_ns = monotonic_ns();
  told->result = (int64_t)count;
  told->text = why;
  call_each_hook(watch, told);
}

static void on_run(void *view, const struct event *event) {
  struct watch *watch = view;
  const struct run_span *run = event->run;
  bool is_end = event->type == EVENT_RUN_END;
  if (is_end && !run->span.returned)
    return;
  uvtrace_event *told = &watch->events[is_end ? UVTRACE_EVENT_RUN_END : UVTRACE_EVENT_RUN];
  told->function = apis[API_uv_run].name;
  set_place(told, run->site);
  if (is_end) {
    append_run_end(buffer_clear(&watch->words), run);
    told->text = buffer_text(&watch->words);
    told->result = run->result;
  }
  tell_timed(watch, event, told, is_end ? run->span.duration : 0);
}

static void on_phase(void *view, const struct event *event) {
  struct watch *watch = view;
  uvtrace_event *told = &watch->events[UVTRACE_EVENT_PHASE];
  told->inferred = event->run->is_phase_inferred;
  tell(watch, event, told, told->inferred ? 0 : event->time);
}

ALWAYS_INLINE void tell_span(struct watch *watch, const struct event *event,
                             uvtrace_event_type type, struct span_summary summary) {
  uvtrace_event *told = &watch->events[type];
  told->kind = summary.kind;
  told->function = summary.function;
  told->result = summary.result;
  set_place(told, summary.place);
  set_object(watch, told, summary.object);
  tell_timed(watch, event, told, event->span->duration);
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
  uvtrace_event *told = &watch->events[UVTRACE_EVENT_POLL];
  told->timeout_ms = poll->timeout;
  told->result = poll->events;
  told->text = buffer_text(&watch->reason.text);
  set_object(watch, told, reason_has_cause(poll->reason) ? poll->cause : NULL);
  tell_timed(watch, event, told, poll->duration);
}

static void on_delivery(void *view, const struct event *event) {
  struct watch *watch = view;
  const struct object *request = event->callback->object;
  struct work_times times = work_times(request, event->time);
  uvtrace_event *told = &watch->events[UVTRACE_EVENT_WORK];
  told->function = apis[request->api].name;
  told->queued_ns = times.queued;
  told->text = request->uring ? "io_uring" : "pool";
  set_object(watch, told, request);
  tell_timed(watch, event, told, times.running);
}

static void on_mark(void *view, const struct event *event) {
  struct watch *watch = view;
  uvtrace_event *told = &watch->events[UVTRACE_EVENT_MARK];
  append_bytes(buffer_clear(&watch->words), event->message.text.bytes, event->message.text.length);
  told->text = buffer_text(&watch->words);
  tell(watch, event, told, event->time);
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
