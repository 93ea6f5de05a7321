/* Trace Event JSON, for Perfetto and Chrome's DevTools. */
#include "views/trace_events.h"

#include "model/summary.h"
#include "recording/reader.h"
#include "text/banner.h"
#include "text/words.h"
#include "views/async_file.h"
#include "views/json_facts.h"

enum { WRITE_SIZE = 1 << 20 };

/* An iteration or a phase lasts from the first thing seen in it to the end of the last. */
struct extent {
  uint64_t start, end;
  bool is_used;
};

struct run_state {
  struct extent iteration, phase;
  enum step step;
  struct extent wait; /* held back: a poll phase that only waited needs no second slice */
  int timeout;
};

struct lane {
  struct buffer head; /* how each of the thread's events begins */
};

struct timeline {
  struct model *model;
  struct async_file file;
  struct filter filter;
  struct buffer out, words;
  struct json_codes codes;
  uint64_t flows;
  unsigned slot;
};

JSON_INLINE void json_microseconds(struct buffer *out, const char *key, uint64_t ns) {
  unsigned rest = (unsigned)(ns % 1000);
  json_key(out, key);
  if (ns < 1000)
    append(out, "0");
  else
    append_unsigned(out, ns / 1000);
  char *at = buffer_room(out, 4);
  at[0] = '.';
  at[1] = (char)('0' + rest / 100);
  at[2] = (char)('0' + rest / 10 % 10);
  at[3] = (char)('0' + rest % 10);
  out->length += 4;
}

static struct lane *lane_of(struct timeline *timeline, const struct thread *thread) {
  struct lane *lane = VIEW_DATA(thread, timeline->slot);
  if (lane)
    return lane;
  lane = VIEW_DATA(thread, timeline->slot) = NEW(struct lane);
  append(&lane->head, ",\n");
  json_begin_object(&lane->head, NULL);
  json_int(&lane->head, "pid", thread->process->pid);
  json_int(&lane->head, "tid", thread->tid);
  return lane;
}

static inline __attribute__((always_inline)) struct buffer *
begin(struct timeline *timeline, const struct thread *thread, const char *type, uint64_t time) {
  struct buffer *out = &timeline->out;
  const struct buffer *head = &lane_of(timeline, thread)->head;
  if (out->length >= WRITE_SIZE)
    async_file_write(&timeline->file, out);
  append_bytes(out, head->data, head->length);
  json_word(out, "ph", type);
  json_microseconds(out, "ts", since_origin(timeline->model, time));
  return out;
}

/* Each level ends a nanosecond before the one around it. Readers add times up as floating-point
 * numbers, and would otherwise find some slices sticking out of their parents. */
static inline struct buffer *begin_slice(struct timeline *timeline, const struct thread *thread,
                                         uint64_t start, uint64_t end, unsigned level) {
  struct buffer *out = begin(timeline, thread, "X", start);
  json_microseconds(out, "dur", end - start - MIN(end - start, level));
  return out;
}

JSON_INLINE void add_names(struct buffer *out, const char *category, const char *name) {
  json_word(out, "cat", category);
  json_word(out, "name", name);
}

/* Ends `args`, and the event. */
static inline void end_with_args(struct buffer *out) {
  json_end_object(out);
  json_end_object(out);
}

static unsigned level_of(const struct span *span) {
  return 3U * span->depth + 1;
}

static void include(struct extent *extent, uint64_t start, uint64_t end) {
  *extent = (struct extent){extent->is_used ? extent->start : start, end, true};
}

static void append_wait(struct timeline *timeline, const struct thread *thread,
                        struct run_state *run, bool is_whole_phase) {
  struct buffer *out = begin_slice(timeline, thread, run->wait.start, run->wait.end,
                                   level_of(&thread->run->span) + (is_whole_phase ? 2 : 3));
  add_names(out, is_whole_phase ? "phase" : "wait", is_whole_phase ? "poll" : "wait");
  if (run->timeout) {
    json_begin_object(out, "args");
    json_int(out, "timeout_ms", run->timeout);
    json_end_object(out);
  }
  json_end_object(out);
  run->wait.is_used = false;
}

/* Notes that something is shown in the current phase. */
static struct run_state *use_phase(struct timeline *timeline, const struct thread *thread,
                                   uint64_t start, uint64_t end) {
  struct run_state *run = thread->run ? VIEW_DATA(&thread->run->span, timeline->slot) : NULL;
  if (!run || thread->run->step == STEP_NONE)
    return NULL;
  if (run->wait.is_used)
    append_wait(timeline, thread, run, false);
  include(&run->phase, start, end);
  include(&run->iteration, start, end);
  run->step = thread->run->step;
  return run;
}

static void end_phase(struct timeline *timeline, const struct thread *thread,
                      struct run_state *run) {
  if (run->wait.is_used && run->wait.start == run->phase.start) {
    append_wait(timeline, thread, run, true);
  } else if (run->phase.is_used) {
    if (run->wait.is_used)
      append_wait(timeline, thread, run, false);
    struct buffer *out = begin_slice(timeline, thread, run->phase.start, run->phase.end,
                                     level_of(&thread->run->span) + 2);
    add_names(out, "phase", step_name(run->step));
    json_end_object(out);
  }
  run->phase.is_used = false;
}

/* Phases are told apart by what is seen in them, so the empty ones cost nothing here. */
static void leave_other_phase(struct timeline *timeline, const struct thread *thread) {
  struct run_state *run = thread->run ? VIEW_DATA(&thread->run->span, timeline->slot) : NULL;
  if (run && run->step != thread->run->step)
    end_phase(timeline, thread, run);
}

static void on_iteration_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  struct run_state *run = VIEW_DATA(event->span, timeline->slot);
  end_phase(timeline, event->thread, run);
  if (!run->iteration.is_used)
    return;
  struct buffer *out = begin_slice(timeline, event->thread, run->iteration.start,
                                   run->iteration.end, level_of(event->span) + 1);
  add_names(out, "loop", "iteration");
  json_begin_object(out, "args");
  json_uint(out, "n", event->run->iteration);
  end_with_args(out);
  run->iteration.is_used = false;
}

static void on_run(void *view, const struct event *event) {
  VIEW_DATA(event->span, ((struct timeline *)view)->slot) = NEW(struct run_state);
}

static void on_run_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  const struct run_span *run = event->run;
  free(VIEW_DATA(&run->span, timeline->slot));
  if (!filter_admits(&timeline->filter, event->thread, NULL, run->span.duration))
    return;
  struct buffer *out =
      begin_slice(timeline, event->thread, run->span.start, event->time, level_of(&run->span));
  add_names(out, "run", "uv_run");
  json_begin_object(out, "args");
  json_word(out, "mode", mode_name(run->mode));
  json_string(out, "loop", run->loop->name);
  end_with_args(out);
}

static void on_poll(void *view, const struct event *event) {
  struct timeline *timeline = view;
  const struct poll *poll = &event->thread->poll;
  if (!filter_admits(&timeline->filter, event->thread, poll->cause, poll->duration))
    return;
  leave_other_phase(timeline, event->thread);
  struct run_state *run = use_phase(timeline, event->thread, poll->start, poll->end);
  if (run) {
    run->wait = (struct extent){poll->start, poll->end, true};
    run->timeout = poll->timeout;
  }
}

/* The id of the arrow from the call that made a request, through its worker, to its callback. */
static uintptr_t flow_of(const struct timeline *timeline, const struct object *object) {
  return object ? (uintptr_t)VIEW_DATA(object, timeline->slot) : 0;
}

static void append_flow(struct timeline *timeline, const struct event *event, const char *type,
                        const struct object *request) {
  if (!flow_of(timeline, request))
    return;
  struct buffer *out = begin(timeline, event->thread, type, event->span->start);
  add_names(out, "request", "request");
  json_uint(out, "id", flow_of(timeline, request));
  if (*type == 'f')
    json_word(out, "bp", "e");
  json_end_object(out);
}

/* `name` is JSON. Returns false if the filter leaves the span out. */
static bool append_span(struct timeline *timeline, const struct event *event, const char *category,
                        const char *name, const struct span_summary *summary) {
  const struct span *span = event->span;
  if (!filter_admits(&timeline->filter, event->thread, summary->object, span->duration))
    return false;
  if (as_run(span->parent) && as_callback(span)) {
    leave_other_phase(timeline, event->thread);
    use_phase(timeline, event->thread, span->start, event->time);
  }
  /* A call that takes no time cannot be cut short, so it is moved instead. */
  uint64_t start = event->type == EVENT_CALL_END
                       ? MIN(span->start, event->time - MIN(event->time, level_of(span)))
                       : span->start;
  struct buffer *out = begin_slice(timeline, event->thread, start, event->time, level_of(span));
  /* DevTools binds a flow only to slices of the flow's own category. */
  bool is_on_flow = flow_of(timeline, summary->object) &&
                    (as_callback(span) || apis[event->call->api].role == ROLE_REQUEST);
  json_word(out, "cat", is_on_flow ? "request" : category);
  json_raw(out, "name", name);
  json_begin_object(out, "args");
  json_name(out, "object", summary->object);
  if (summary->result)
    json_int(out, "result", summary->result);
  if (summary->path.length)
    json_bytes(out, "path", summary->path.bytes, summary->path.length);
  end_with_args(out);
  return true;
}

static const char *quoted(struct timeline *timeline, const char *word) {
  json_word(buffer_clear(&timeline->words), NULL, word);
  return buffer_text(&timeline->words);
}

static void append_counters(struct timeline *timeline, const struct event *event) {
  const struct process *process = event->thread->process;
  if (timeline->filter.is_set && !filter_admits_place(&timeline->filter, event->thread))
    return;
  struct buffer *out = begin(timeline, event->thread, "C", event->time);
  add_names(out, "count", "objects");
  json_begin_object(out, "args");
  json_uint(out, "handles", process->open_handles);
  json_uint(out, "requests", process->open_requests);
  end_with_args(out);
}

/* `otherwise` names a span that has no callback. */
static const char *name_of(struct timeline *timeline, const struct span_summary *summary,
                           const char *otherwise) {
  return summary->place ? json_code(&timeline->codes, summary->place)->function
                        : quoted(timeline, otherwise);
}

static void on_callback_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  struct span_summary summary = summarize_callback(event->callback);
  if (event->callback->kind == KIND_WORK)
    return;
  const char *name = name_of(timeline, &summary, "no callback");
  if (append_span(timeline, event, "callback", name, &summary) && summary.object->ended)
    append_flow(timeline, event, "f", summary.object);
  if (summary.object->ended)
    append_counters(timeline, event);
}

static void on_work_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  struct span_summary summary = summarize_callback(event->callback);
  const char *name = name_of(timeline, &summary, operation_name(summary.object->api));
  if (append_span(timeline, event, "work", name, &summary))
    append_flow(timeline, event, "t", summary.object);
}

static void on_gc(void *view, const struct event *event) {
  struct timeline *timeline = view;
  const struct span *around = event->thread->top;
  if (as_run(around) || !filter_admits(&timeline->filter, event->thread, NULL, event->gc.duration))
    return;
  struct buffer *out = begin_slice(
      timeline, event->thread, MAX(event->time - event->gc.duration, around ? around->start : 0),
      event->time, around ? level_of(around) + 3 : 1);
  add_names(out, "gc",
            event->gc.is_major ? "major garbage collection" : "minor garbage collection");
  json_end_object(out);
}

static void on_task_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  struct span_summary summary = summarize_task(event->task);
  const struct task *task = &event->task->task;
  if (!filter_admits(&timeline->filter, event->thread, NULL, event->span->duration))
    return;
  struct buffer *out =
      begin_slice(timeline, event->thread, event->span->start, event->time, level_of(event->span));
  append_task_function(buffer_clear(&timeline->words), task->kind, task->function);
  json_word(out, "cat", "task");
  json_buffer(out, "name", &timeline->words);
  json_begin_object(out, "args");
  json_word(out, "kind", summary.kind);
  json_place(out, &timeline->codes, summary.place);
  end_with_args(out);
}

static void append_call(struct timeline *timeline, const struct event *event) {
  struct span_summary summary = summarize_call(event->call);
  append_span(timeline, event, "call", quoted(timeline, summary.function), &summary);
}

static bool starts_flow(const struct timeline *timeline, const struct call_span *call) {
  return apis[call->api].role == ROLE_REQUEST && !call->synchronous && !timeline->filter.is_set;
}

/* A request's call goes out at once, with no length: a worker can finish before it returns, and
 * DevTools follows a flow in the order of the file. */
static void on_call(void *view, const struct event *event) {
  struct timeline *timeline = view;
  if (!starts_flow(timeline, event->call))
    return;
  VIEW_DATA(event->call->object, timeline->slot) = (void *)(uintptr_t)++timeline->flows;
  append_call(timeline, event);
  append_flow(timeline, event, "s", event->call->object);
}

static void on_call_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  const struct call_span *call = event->call;
  enum role role = apis[call->api].role;
  if (!starts_flow(timeline, call) || call->result < 0)
    append_call(timeline, event);
  if (role == ROLE_INIT || (role == ROLE_REQUEST && !call->synchronous))
    append_counters(timeline, event);
}

static void on_text(void *view, const struct event *event) {
  struct timeline *timeline = view;
  bool is_trouble = event->type == EVENT_LOST || event->type == EVENT_NOTICE;
  if (!is_trouble && !filter_admits(&timeline->filter, event->thread, NULL, 0))
    return;
  struct buffer *out = begin(timeline, event->thread, "i", event->time);
  json_word(out, "s", is_trouble ? "g" : "t");
  json_word(out, "cat", is_trouble ? "notice" : event->type == EVENT_MARK ? "mark" : "output");
  if (is_trouble) {
    append_trouble(buffer_clear(&timeline->words), event);
    json_buffer(out, "name", &timeline->words);
  } else {
    json_bytes(out, "name", event->message.text.bytes, event->message.text.length);
  }
  json_end_object(out);
}

/* The value is in `timeline->words`. */
static void append_metadata(struct timeline *timeline, const struct thread *thread,
                            const char *name) {
  struct buffer *out = begin(timeline, thread, "M", 0);
  add_names(out, "__metadata", name);
  json_begin_object(out, "args");
  json_buffer(out, "name", &timeline->words);
  end_with_args(out);
}

static void on_thread_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  struct lane *lane = VIEW_DATA(event->thread, timeline->slot);
  if (!lane)
    return;
  append_thread(buffer_clear(&timeline->words), event->thread);
  append_metadata(timeline, event->thread, "thread_name");
  append_command(buffer_clear(&timeline->words), event->thread->process);
  if (event->thread->number == 1)
    append_metadata(timeline, event->thread, "process_name");
  buffer_free(&lane->head);
  free(lane);
}

static void begin_file(struct buffer *out) {
  json_begin_object(out, NULL);
  json_word(out, "displayTimeUnit", "ns");
  json_begin_array(out, "traceEvents");
  json_new_line(out);
  json_begin_object(out, NULL);
  json_int(out, "pid", 0);
  json_int(out, "tid", 0);
  json_word(out, "ph", "M");
  json_int(out, "ts", 0);
  add_names(out, "__metadata", "uvtrace");
  json_begin_object(out, "args");
  json_word(out, "version", UVTRACE_RELEASE);
  end_with_args(out);
}

static void end_file(struct buffer *out) {
  append(out, "\n");
  json_end_array(out);
  json_end_object(out);
  append(out, "\n");
}

void trace_events_write(const char *recording, FILE *out, struct filter filter, bool with_output) {
  const event_handler handlers[EVENT_COUNT] = {
      [EVENT_RUN] = on_run,
      [EVENT_RUN_END] = on_run_end,
      [EVENT_ITERATION_END] = on_iteration_end,
      [EVENT_POLL] = on_poll,
      [EVENT_CALLBACK_END] = on_callback_end,
      [EVENT_WORK_END] = on_work_end,
      [EVENT_TASK_END] = on_task_end,
      [EVENT_GC] = on_gc,
      [EVENT_CALL] = on_call,
      [EVENT_CALL_END] = on_call_end,
      [EVENT_OUTPUT] = with_output ? on_text : NULL,
      [EVENT_MARK] = on_text,
      [EVENT_NOTICE] = on_text,
      [EVENT_LOST] = on_text,
      [EVENT_THREAD_END] = on_thread_end,
  };
  struct timeline timeline = {.model = model_new(), .file.fd = fileno(out), .filter = filter};
  timeline.slot = model_add_view(timeline.model, handlers, &timeline);
  begin_file(&timeline.out);
  read_recording(recording, timeline.model, READ_WITH_PROGRESS);
  end_file(&timeline.out);
  async_file_write(&timeline.file, &timeline.out);
  async_file_finish(&timeline.file);
  buffer_free(&timeline.out);
  buffer_free(&timeline.words);
  json_codes_free(&timeline.codes);
  model_free(timeline.model);
}
