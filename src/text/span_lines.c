/* Makes the lines for what the program does: callbacks, tasks, calls, pool work and output. */
#include "model/output.h"
#include "model/summary.h"
#include "text/makers.h"
#include "text/words.h"

enum { HOLDERS_SHOWN = 8 };

static const uint64_t NOTEWORTHY_NS = 1000000;

static enum progress progress_of(const struct thread *thread, const struct span *span) {
  if (span->returned)
    return PROGRESS_FINISHED;
  return thread->process->ending == ENDING_UNSEEN ? PROGRESS_UNSEEN : PROGRESS_ABANDONED;
}

static inline struct line *begin_span_line(struct lines *lines, struct thread_lines *own,
                                           enum line_type type, const struct span *span,
                                           struct span_summary summary) {
  struct line *line = begin_line(lines, own, type, indent_in(span->parent));
  line->time = span->start;
  line->duration = span->duration;
  line->is_error = summary.result < 0 && summary.result != UV_EOF;
  take_snapshot(own->batch, line, &line->object, summary.object);
  take_snapshot(own->batch, line, &line->handle, summary.handle);
  line->hash = mix(line->hash, (uint64_t)summary.result);
  return line;
}

static void add_callback(struct lines *lines, struct thread_lines *own, enum line_type type,
                         const struct callback_span *callback, enum progress progress) {
  struct line *line =
      begin_span_line(lines, own, type, &callback->span, summarize_callback(callback));
  line->progress = (uint8_t)progress;
  const struct code *origin = callback->object->origin.site;
  line->site = origin ? origin : shown_site(lines, own->thread, callback->asked_at);
  line->function = callback->function;
  line->callback.kind = callback->kind;
  line->callback.status = callback->status;
  line->callback.completion =
      callback->kind == KIND_WRITE ? callback->span.start - callback->object->created_at : 0;
  line->callback.is_phase_inferred = callback->is_phase_inferred;
  end_line(lines, own, line, mix((uintptr_t)callback->function, (uintptr_t)callback->asked_at));
}

/* A runtime's work_cb is its own business; the job's line comes with its delivery. */
static struct thread_lines *thread_showing_callback(struct lines *lines,
                                                    const struct event *event) {
  bool is_hidden = event->callback->kind == KIND_WORK && hidden_runtime(lines, event->thread);
  return is_hidden ? NULL : shown_thread(lines, event->thread);
}

/* The span's view data is its line's position in the batch, from 1. */
static void on_callback(void *view, const struct event *event) {
  struct lines *lines = view;
  struct thread_lines *own = thread_showing_callback(lines, event);
  VIEW_DATA(event->span, lines->slot) = NULL;
  if (!own)
    return;
  add_callback(lines, own, LINE_CALLBACK, event->callback, PROGRESS_OPEN);
  VIEW_DATA(event->span, lines->slot) = (void *)(uintptr_t)own->batch->count;
}

/* Gives a span's line its duration. Returns true if that line has gone out already, and the end is
 * worth a line of its own. */
static bool finish_span_line(struct lines *lines, struct thread_lines *own, const struct span *span,
                             const struct object *object) {
  struct batch *batch = own->batch;
  size_t position = (uintptr_t)VIEW_DATA(span, lines->slot);
  bool admitted = filter_admits(&lines->options.filter, own->thread, object, span->duration);
  VIEW_DATA(span, lines->slot) = NULL;
  if (position <= batch->sent)
    return admitted &&
           (!span->returned || (span->duration >= NOTEWORTHY_NS && !lines->options.timeless));
  struct line *line = &batch->lines[position - 1];
  line->duration = span->duration;
  line->progress = (uint8_t)progress_of(own->thread, span);
  batch->is_foldable &= span->returned;
  batch->count -= !admitted && position == batch->count;
  return false;
}

static void on_callback_end(void *view, const struct event *event) {
  struct lines *lines = view;
  struct thread_lines *own = thread_showing_callback(lines, event);
  if (!own)
    return;
  if (finish_span_line(lines, own, event->span, event->callback->object))
    add_callback(lines, own, LINE_RETURNED, event->callback,
                 progress_of(event->thread, event->span));
  if (event->callback->kind == KIND_WORK) {
    own->batch->is_job = true;
    end_batch(lines, own);
  }
}

static void add_task(struct lines *lines, struct thread_lines *own, enum line_type type,
                     const struct task_span *running, enum progress progress) {
  const struct task *task = &running->task;
  struct line *line = begin_span_line(lines, own, type, &running->span, summarize_task(running));
  line->progress = (uint8_t)progress;
  line->site = task_place(task);
  line->function = task->function;
  line->task.kind = task->kind;
  line->task.id = task->key;
  line->task.scheduled_at = task->scheduled_at;
  end_line(lines, own, line, mix((uintptr_t)task->function + task->kind, (uintptr_t)task->site));
}

static void on_task(void *view, const struct event *event) {
  struct lines *lines = view;
  struct thread_lines *own = shown_thread(lines, event->thread);
  VIEW_DATA(event->span, lines->slot) = NULL;
  if (!own)
    return;
  add_version_once(lines, event->thread);
  add_task(lines, own, LINE_TASK, event->task, PROGRESS_OPEN);
  VIEW_DATA(event->span, lines->slot) = (void *)(uintptr_t)own->batch->count;
}

static void on_task_end(void *view, const struct event *event) {
  struct lines *lines = view;
  struct thread_lines *own = shown_thread(lines, event->thread);
  if (own && finish_span_line(lines, own, event->span, NULL))
    add_task(lines, own, LINE_TASK_ENDED, event->task, progress_of(event->thread, event->span));
}

static bool is_runtimes_own(const struct lines *lines, const struct thread *thread,
                            const struct call_span *call) {
  const struct runtime *runtime = hidden_runtime(lines, thread);
  return runtime && call->span.returned && runtime->is_own_call(thread, call);
}

static uint64_t hash_arguments(uint64_t hash, const struct call_arguments *arguments) {
  uint64_t small = (uint64_t)(arguments->fd ^ arguments->signal ^ arguments->poll_events) << 32 ^
                   (uint32_t)arguments->target_fd;
  return mix(mix(hash, small ^ arguments->timeout_ms), arguments->repeat_ms ^ arguments->bytes);
}

void add_call(struct lines *lines, struct thread_lines *own, const struct call_span *call,
              enum progress progress) {
  struct span_summary summary = summarize_call(call);
  struct line *line = begin_span_line(lines, own, LINE_CALL, &call->span, summary);
  line->progress = (uint8_t)progress;
  line->site = call->script ? call->script : shown_site(lines, own->thread, call->site);
  line->function = call->callback;
  line->call.api = (uint16_t)call->api;
  line->call.arguments = call->arguments;
  line->call.result = (int)call->result;
  line->call.child_pid = call->child_pid;
  line->call.synchronous = call->synchronous;
  line->call.uring = call->object && call->object->uring && call->callback;
  line->call.is_timed = summary.is_timed;
  line->hash = hash_arguments(mix(line->hash, (uint64_t)call->api << 1 | line->call.uring),
                              &call->arguments);
  if (!call->object && call->loop && apis[call->api].role <= ROLE_LOOP)
    set_text(own->batch, line, call->loop->name, strlen(call->loop->name));
  else if (call->api == API_uv_accept && call->object && call->object->peer)
    set_text(own->batch, line, call->object->peer, strlen(call->object->peer));
  else
    set_text(own->batch, line, summary.path.bytes, summary.path.length);
  end_line(lines, own, line, mix((uintptr_t)call->callback, (uintptr_t)call->site));
}

static void add_holders(struct lines *lines, struct thread_lines *own, const struct loop *loop,
                        unsigned indent) {
  const struct object *object = loop->objects;
  for (int i = 0; object && i < HOLDERS_SHOWN; i++, object = object->next) {
    append_holder(buffer_clear(&lines->scratch), object);
    add_note(lines, own, indent, &lines->scratch);
    if (object->next && i + 1 < HOLDERS_SHOWN &&
        strcmp(closing_advice(object), closing_advice(object->next)) == 0)
      continue;
    append(buffer_clear(&lines->scratch), closing_advice(object));
    add_note(lines, own, indent, &lines->scratch);
  }
  uint64_t more = 0;
  for (; object; object = object->next)
    more++;
  append_plural(buffer_clear(&lines->scratch), more, "more object");
  append(&lines->scratch, " must be closed or finished too.");
  if (more)
    add_note(lines, own, indent, &lines->scratch);
}

static void on_call(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct call_span *call = event->call;
  bool is_beginning = event->type == EVENT_CALL;
  /* uv_walk's line comes before its callbacks. Any other comes when the result is known. */
  struct thread_lines *own =
      (call->api == API_uv_walk) == is_beginning ? shown_thread(lines, event->thread) : NULL;
  if (!own)
    return;
  add_version_once(lines, event->thread);
  if (is_runtimes_own(lines, event->thread, call)) {
    own->hidden_calls++;
    return;
  }
  if (!filter_admits(&lines->options.filter, event->thread, call->object, call->span.duration))
    return;
  add_call(lines, own, call,
           is_beginning ? PROGRESS_FINISHED : progress_of(event->thread, &call->span));
  if (call->api == API_uv_loop_close && call->result == UV_EBUSY && call->loop)
    add_holders(lines, own, call->loop, indent_in(call->span.parent) + 2);
  own->told_waiting = false;
}

static void on_delivery(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct object *request = event->callback->object;
  struct work_times times = work_times(request, event->time);
  struct thread_lines *own = shown_thread(lines, event->thread);
  if (!own || !filter_admits(&lines->options.filter, event->thread, request, times.running))
    return;
  struct line *line = begin_line(lines, own, LINE_WORK, indent_in(event->span));
  line->duration = times.running;
  line->work.times = times;
  line->work.api = request->api;
  line->work.worker = times.is_split ? request->work.worker : 0;
  line->work.uring = request->uring;
  line->work.cancelled = is_cancelled(event->callback->status);
  take_snapshot(own->batch, line, &line->object, request);
  if (request->text)
    set_text(own->batch, line, request->text, strlen(request->text));
  end_line(lines, own, line, request->uring);
}

static void on_message(void *view, const struct event *event) {
  struct lines *lines = view;
  if (!filter_admits(&lines->options.filter, event->thread, NULL, 0))
    return;
  struct thread_lines *own = thread_lines_of(lines, event->thread);
  struct line *line = begin_line(lines, own, event->type == EVENT_MARK ? LINE_MARK : LINE_OUTPUT,
                                 indent_in(event->thread->top));
  line->output.is_stderr = event->message.flags & OUTPUT_STDERR;
  line->output.is_late = event->message.flags & OUTPUT_LATE;
  const struct print_origin *origin = event->message.origin;
  line->output.printed_at = origin ? since_origin(lines->model, origin->time) : 0;
  line->output.printed_in = origin ? origin->callback : NULL;
  set_text(own->batch, line, event->message.text.bytes, event->message.text.length);
  end_line(lines, own, line, event->message.flags);
}

/* No filter but the process's hides a mistake. */
static void on_mistake(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct mistake *mistake = event->mistake;
  struct thread_lines *own = shown_thread(lines, event->thread);
  if (!own)
    return;
  append_format(buffer_clear(&lines->scratch), "%s: %s: ", mistake->severity, mistake->code);
  append_bytes(&lines->scratch, mistake->message.bytes, mistake->message.length);
  struct line *line = begin_line(lines, own, LINE_NOTE, indent_in(event->thread->top));
  line->is_error = true;
  line->site = mistake->site;
  set_text(own->batch, line, lines->scratch.data, lines->scratch.length);
  end_line(lines, own, line, 0);
}

const event_handler span_line_handlers[EVENT_COUNT] = {
    [EVENT_TASK] = on_task,         [EVENT_TASK_END] = on_task_end,
    [EVENT_CALLBACK] = on_callback, [EVENT_CALLBACK_END] = on_callback_end,
    [EVENT_CALL] = on_call,         [EVENT_CALL_END] = on_call,
    [EVENT_DELIVERY] = on_delivery, [EVENT_OUTPUT] = on_message,
    [EVENT_MARK] = on_message,      [EVENT_MISTAKE] = on_mistake,
};
