/* Trace Event JSON, for Perfetto and Chrome's DevTools. */
#include "views/trace_events.h"

#include "recording/reader.h"
#include "text/banner.h"
#include "text/words.h"
#include "views/async_file.h"
#include "views/json.h"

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
  struct buffer head; /* {"pid":1,"tid":2,"ph":" */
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

static inline void append_microseconds(struct buffer *out, uint64_t ns) {
  unsigned rest = (unsigned)(ns % 1000);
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

static struct lane *lane_of(struct timeline *timeline, struct thread *thread) {
  struct lane *lane = thread->view[timeline->slot];
  if (lane)
    return lane;
  lane = thread->view[timeline->slot] = NEW(struct lane);
  append_format(&lane->head, ",\n{\"pid\":%d,\"tid\":%d,\"ph\":\"", thread->process->pid,
                thread->tid);
  return lane;
}

static inline __attribute__((always_inline)) struct buffer *
begin(struct timeline *timeline, struct thread *thread, const char *type, uint64_t time) {
  struct buffer *out = &timeline->out;
  const struct buffer *head = &lane_of(timeline, thread)->head;
  if (out->length >= WRITE_SIZE)
    async_file_write(&timeline->file, out);
  append_bytes(out, head->data, head->length);
  append(out, type);
  append(out, "\",\"ts\":");
  append_microseconds(out, since_origin(timeline->model, time));
  return out;
}

/* Each level ends a nanosecond before the one around it. Readers add times up as floating-point
 * numbers, and would otherwise find some slices sticking out of their parents. */
static inline struct buffer *begin_slice(struct timeline *timeline, struct thread *thread,
                                         uint64_t start, uint64_t end, unsigned level) {
  struct buffer *out = begin(timeline, thread, "X", start);
  append(out, ",\"dur\":");
  append_microseconds(out, end - start - MIN(end - start, level));
  return out;
}

static unsigned level_of(const struct span *span) {
  return 3U * span->depth + 1;
}

static void include(struct extent *extent, uint64_t start, uint64_t end) {
  *extent = (struct extent){extent->is_used ? extent->start : start, end, true};
}

static void append_wait(struct timeline *timeline, struct thread *thread, struct run_state *run,
                        bool is_whole_phase) {
  struct buffer *out = begin_slice(timeline, thread, run->wait.start, run->wait.end,
                                   level_of(thread->run) + (is_whole_phase ? 2 : 3));
  append(out, is_whole_phase ? ",\"cat\":\"phase\",\"name\":\"poll\""
                             : ",\"cat\":\"wait\",\"name\":\"wait\"");
  if (run->timeout) {
    append(out, ",\"args\":{\"timeout_ms\":");
    append_signed(out, run->timeout);
    append(out, "}");
  }
  append(out, "}");
  run->wait.is_used = false;
}

/* Notes that something is shown in the current phase. */
static struct run_state *use_phase(struct timeline *timeline, struct thread *thread, uint64_t start,
                                   uint64_t end) {
  struct run_state *run = thread->run ? thread->run->view[timeline->slot] : NULL;
  if (!run || thread->run->step == STEP_NONE)
    return NULL;
  if (run->wait.is_used)
    append_wait(timeline, thread, run, false);
  include(&run->phase, start, end);
  include(&run->iteration, start, end);
  run->step = thread->run->step;
  return run;
}

static void end_phase(struct timeline *timeline, struct thread *thread, struct run_state *run) {
  if (run->wait.is_used && run->wait.start == run->phase.start) {
    append_wait(timeline, thread, run, true);
  } else if (run->phase.is_used) {
    if (run->wait.is_used)
      append_wait(timeline, thread, run, false);
    struct buffer *out =
        begin_slice(timeline, thread, run->phase.start, run->phase.end, level_of(thread->run) + 2);
    append(out, ",\"cat\":\"phase\",\"name\":\"");
    append(out, step_name(run->step));
    append(out, "\"}");
  }
  run->phase.is_used = false;
}

/* Phases are told apart by what is seen in them, so the empty ones cost nothing here. */
static void leave_other_phase(struct timeline *timeline, struct thread *thread) {
  struct run_state *run = thread->run ? thread->run->view[timeline->slot] : NULL;
  if (run && run->step != thread->run->step)
    end_phase(timeline, thread, run);
}

static void on_iteration_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  struct run_state *run = event->span->view[timeline->slot];
  end_phase(timeline, event->thread, run);
  if (!run->iteration.is_used)
    return;
  struct buffer *out = begin_slice(timeline, event->thread, run->iteration.start,
                                   run->iteration.end, level_of(event->span) + 1);
  append(out, ",\"cat\":\"loop\",\"name\":\"iteration\",\"args\":{\"n\":");
  append_unsigned(out, event->span->iteration);
  append(out, "}}");
  run->iteration.is_used = false;
}

static void on_run(void *view, const struct event *event) {
  event->span->view[((struct timeline *)view)->slot] = NEW(struct run_state);
}

static void on_run_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  const struct span *run = event->span;
  free(run->view[timeline->slot]);
  if (!filter_admits(&timeline->filter, event->thread, NULL, run->duration))
    return;
  struct buffer *out = begin_slice(timeline, event->thread, run->start, event->time, level_of(run));
  append_format(out, ",\"cat\":\"run\",\"name\":\"uv_run\",\"args\":{\"mode\":\"%s\",\"loop\":",
                mode_name(run->mode));
  append_json_text(out, run->loop->name);
  append(out, "}}");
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

/* An arrow from the call that made a request, through its worker, to its callback. */
static void append_flow(struct timeline *timeline, struct thread *thread, const char *type,
                        const struct span *span) {
  uintptr_t id = (uintptr_t)span->object->view[timeline->slot];
  if (id && is_request(span->object->type))
    append_format(begin(timeline, thread, type, span->start),
                  ",\"cat\":\"request\",\"name\":\"request\",\"id\":%llu%s}",
                  (unsigned long long)id, *type == 'f' ? ",\"bp\":\"e\"" : "");
}

static bool is_flow_end(const struct span *span) {
  return span->type == SPAN_CALLBACK || apis[span->api].role == ROLE_REQUEST;
}

static bool append_span(struct timeline *timeline, const struct event *event, const char *category,
                        const char *name) {
  const struct span *span = event->span;
  if (!filter_admits(&timeline->filter, event->thread, span->object, span->duration))
    return false;
  if (span->parent && span->parent->type == SPAN_RUN && span->type == SPAN_CALLBACK) {
    leave_other_phase(timeline, event->thread);
    use_phase(timeline, event->thread, span->start, event->time);
  }
  struct buffer *out =
      begin_slice(timeline, event->thread, span->start, event->time, level_of(span));
  /* DevTools binds a flow only to slices of the flow's own category. */
  append(out, span->object && span->object->view[timeline->slot] && is_flow_end(span)
                  ? ",\"cat\":\"request\",\"name\":"
                  : category);
  append(out, name);
  append(out, ",\"args\":{\"object\":");
  append_json_object(out, span->object);
  if (span->result)
    append_format(out, ",\"result\":%lld", (long long)span->result);
  if (span->type == SPAN_CALL && span->text.length) {
    append(out, ",\"path\":");
    append_json_buffer(out, &span->text);
  }
  append(out, "}}");
  return true;
}

static const char *quoted(struct timeline *timeline, const char *name) {
  append_json_text(buffer_clear(&timeline->words), name);
  return buffer_text(&timeline->words);
}

static void append_counters(struct timeline *timeline, const struct event *event) {
  const struct process *process = event->thread->process;
  if (timeline->filter.is_set && !filter_admits_place(&timeline->filter, event->thread))
    return;
  append_format(
      begin(timeline, event->thread, "C", event->time),
      ",\"cat\":\"count\",\"name\":\"objects\",\"args\":{\"handles\":%zu,\"requests\":%zu}}",
      process->open[false], process->open[true]);
}

static void on_callback_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  const struct span *span = event->span;
  if (span->kind == KIND_WORK)
    return;
  const char *name =
      span->callback ? json_code(&timeline->codes, span->callback)->function : "\"no callback\"";
  if (append_span(timeline, event, ",\"cat\":\"callback\",\"name\":", name) && span->object->ended)
    append_flow(timeline, event->thread, "f", span);
  if (span->object->ended)
    append_counters(timeline, event);
}

static void on_work_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  const struct span *span = event->span;
  const char *name = span->callback ? json_code(&timeline->codes, span->callback)->function
                                    : quoted(timeline, operation_name(span->object->api));
  if (append_span(timeline, event, ",\"cat\":\"work\",\"name\":", name))
    append_flow(timeline, event->thread, "t", span);
}

static void append_call(struct timeline *timeline, const struct event *event) {
  append_span(timeline, event,
              ",\"cat\":\"call\",\"name\":", quoted(timeline, apis[event->span->api].name));
}

static bool starts_flow(const struct timeline *timeline, const struct span *call) {
  return apis[call->api].role == ROLE_REQUEST && !call->synchronous && !timeline->filter.is_set;
}

/* A request's call goes out at once, with no length: a worker can finish before it returns, and
 * DevTools follows a flow in the order of the file. */
static void on_call(void *view, const struct event *event) {
  struct timeline *timeline = view;
  if (!starts_flow(timeline, event->span))
    return;
  event->span->object->view[timeline->slot] = (void *)(uintptr_t)++timeline->flows;
  append_call(timeline, event);
  append_flow(timeline, event->thread, "s", event->span);
}

static void on_call_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  const struct span *call = event->span;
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
  append_format(out, ",\"s\":\"%s\",\"cat\":\"%s\",\"name\":", is_trouble ? "g" : "t",
                is_trouble                  ? "notice"
                : event->type == EVENT_MARK ? "mark"
                                            : "output");
  if (is_trouble)
    append_trouble(buffer_clear(&timeline->words), event);
  else
    append_bytes(buffer_clear(&timeline->words), event->text, event->length);
  append_json_buffer(out, &timeline->words);
  append(out, "}");
}

static void append_metadata(struct timeline *timeline, struct thread *thread, const char *name) {
  append_format(begin(timeline, thread, "M", 0),
                ",\"cat\":\"__metadata\",\"name\":\"%s\",\"args\":{\"name\":", name);
  append_json_buffer(&timeline->out, &timeline->words);
  append(&timeline->out, "}}");
}

static void on_thread_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  struct lane *lane = event->thread->view[timeline->slot];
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

void trace_events_write(const char *recording, FILE *out, struct filter filter, bool with_output) {
  const event_handler handlers[EVENT_COUNT] = {
      [EVENT_RUN] = on_run,
      [EVENT_RUN_END] = on_run_end,
      [EVENT_ITERATION_END] = on_iteration_end,
      [EVENT_POLL] = on_poll,
      [EVENT_CALLBACK_END] = on_callback_end,
      [EVENT_WORK_END] = on_work_end,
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
  append(&timeline.out,
         "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
         "{\"pid\":0,\"tid\":0,\"ph\":\"M\",\"ts\":0,\"cat\":\"__metadata\",\"name\":\"uvtrace\","
         "\"args\":{\"version\":\"" UVTRACE_RELEASE "\"}}");
  read_recording(recording, timeline.model, READ_WITH_PROGRESS);
  append(&timeline.out, "\n]}\n");
  async_file_write(&timeline.file, &timeline.out);
  async_file_finish(&timeline.file);
  buffer_free(&timeline.out);
  buffer_free(&timeline.words);
  json_codes_free(&timeline.codes);
  model_free(timeline.model);
}
