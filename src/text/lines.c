/* Makes a line for each thing that the model reports. */
#include "text/banner.h"
#include "text/batch.h"
#include "text/node_noise.h"
#include "text/words.h"

enum { HOLDERS_SHOWN = 8 };

static const uint64_t QUIET_NS = 300000000, FOLD_PATIENCE_NS = UINT64_C(10000000000);

static struct track *track_of(struct lines *lines, struct thread *thread) {
  if (!thread->view[lines->slot])
    thread->view[lines->slot] = track_new(lines, thread);
  return thread->view[lines->slot];
}

static void add_banner(struct lines *lines, struct thread *thread, unsigned flags) {
  struct track *track = track_of(lines, thread);
  int pid = lines->options.filter.pid;
  if (!lines->scratch.length || (pid && pid != thread->process->pid && !(flags & LINE_WARNING)))
    return;
  add_text(lines, track, LINE_BANNER, 0, flags, &lines->scratch);
  track->batch->is_foldable = false;
  end_batch(lines, track);
}

static void on_libuv(void *view, const struct event *event) {
  struct lines *lines = view;
  struct process *process = event->thread->process;
  /* A child is worth a banner once it uses libuv. */
  if (process->view[lines->slot] || (event->type == EVENT_LIBUV && process->number > 1))
    return;
  process->view[lines->slot] = lines;
  append_libuv_banner(buffer_clear(&lines->scratch), lines->model, process);
  add_banner(lines, event->thread, LINE_VERSION);
}

/* Under a filter, a heading with nothing below it is taken back. */
static void drop_empty_heading(const struct lines *lines, struct batch *batch,
                               enum line_type type) {
  if (lines->options.filter.is_set && batch->count > batch->sent &&
      batch->lines[batch->count - 1].type == type)
    batch->count--;
}

static inline bool shows_runs(const struct lines *lines, const struct thread *thread) {
  const struct filter *filter = &lines->options.filter;
  return !is_hidden_thread(lines, thread) && (!filter->pid || filter->pid == thread->process->pid);
}

static void on_run(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct span *run = event->span;
  if (!shows_runs(lines, event->thread))
    return;
  on_libuv(lines, event);
  struct track *track = track_of(lines, event->thread);
  if (track->hidden_calls && event->thread->number == 1 && !event->thread->process->has_run &&
      !lines->options.filter.is_set) {
    append(buffer_clear(&lines->scratch), "(Node started up and loaded modules with ");
    append_plural(&lines->scratch, track->hidden_calls, "more libuv call");
    append(&lines->scratch, lines->options.timeless ? ")" : "; --all shows them)");
    add_text(lines, track, LINE_NOTE, 2, LINE_OUTSIDE, &lines->scratch);
  }
  struct line *line = begin_line(lines, track, LINE_RUN, run->parent ? indent_in(run->parent) : 0);
  line->site = shown_site(lines, event->thread, run);
  line->kind = (uint8_t)run->mode;
  line->flags = run->resumed ? LINE_OPEN : 0;
  line->a = event->thread->process->version;
  line->b = run->loop->number;
  set_text(track->batch, line, run->loop->name, strlen(run->loop->name));
  end_line(lines, track, line, (uintptr_t)run->site + run->mode);
  track->batch->is_whole_run = true;
  if (run->mode == UV_RUN_DEFAULT && !lines->options.filter.is_set)
    end_batch(lines, track);
}

static void add_holders(struct lines *lines, struct track *track, const struct loop *loop,
                        unsigned indent) {
  const struct object *object = loop->objects;
  for (int i = 0; object && i < HOLDERS_SHOWN; i++, object = object->next) {
    append_holder(buffer_clear(&lines->scratch), object);
    add_text(lines, track, LINE_NOTE, indent, 0, &lines->scratch);
    if (object->next && i + 1 < HOLDERS_SHOWN &&
        strcmp(closing_advice(object), closing_advice(object->next)) == 0)
      continue;
    append(buffer_clear(&lines->scratch), closing_advice(object));
    add_text(lines, track, LINE_NOTE, indent, 0, &lines->scratch);
  }
  uint64_t more = 0;
  for (; object; object = object->next)
    more++;
  append_plural(buffer_clear(&lines->scratch), more, "more object");
  append(&lines->scratch, " must be closed or finished too.");
  if (more)
    add_text(lines, track, LINE_NOTE, indent, 0, &lines->scratch);
}

static void on_run_end(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct span *run = event->span;
  if (!shows_runs(lines, event->thread))
    return;
  struct track *track = track_of(lines, event->thread);
  if (lines->options.filter.is_set) {
    drop_empty_heading(lines, track->batch, LINE_RUN);
    end_batch(lines, track);
    return;
  }
  struct line *line =
      begin_line(lines, track, LINE_RUN_END, run->parent ? indent_in(run->parent) : 0);
  line->result = run->result;
  line->flags = run->returned ? 0 : LINE_UNFINISHED;
  if (run->returned)
    append_run_end(buffer_clear(&lines->scratch), run);
  else
    append(buffer_clear(&lines->scratch), unfinished_reason(event->thread->process));
  set_text(track->batch, line, lines->scratch.data, lines->scratch.length);
  end_line(lines, track, line, (uint64_t)run->result);
  end_batch(lines, track);
}

static void on_iteration(void *view, const struct event *event) {
  struct lines *lines = view;
  if (!shows_runs(lines, event->thread))
    return;
  struct track *track = track_of(lines, event->thread);
  struct line *line =
      begin_line(lines, track, LINE_ITERATION, indent_in(event->span) - CONTENT_INDENT + 2);
  line->a = track->batch->iteration = event->span->iteration;
  line->flags = event->span->is_lead ? LINE_LEAD : 0;
  track->batch->iterations++;
  end_line(lines, track, line, event->span->loop->number);
}

static void on_iteration_end(void *view, const struct event *event) {
  struct lines *lines = view;
  if (!shows_runs(lines, event->thread))
    return;
  struct track *track = track_of(lines, event->thread);
  drop_empty_heading(lines, track->batch, LINE_PHASE);
  drop_empty_heading(lines, track->batch, LINE_ITERATION);
  if (lines->options.filter.is_set && track->batch->count &&
      track->batch->lines[track->batch->count - 1].type == LINE_RUN)
    track->batch->iterations = 0;
  else if (event->span->mode == UV_RUN_DEFAULT)
    end_batch(lines, track);
}

static void on_phase(void *view, const struct event *event) {
  struct lines *lines = view;
  if (!shows_runs(lines, event->thread))
    return;
  struct track *track = track_of(lines, event->thread);
  drop_empty_heading(lines, track->batch, LINE_PHASE);
  struct line *line =
      begin_line(lines, track, LINE_PHASE, indent_in(event->span) - CONTENT_INDENT + PHASE_INDENT);
  line->flags = event->flags ? LINE_SEEN : 0;
  line->a = (uint64_t)event->span->cursor;
  track->batch->count++; /* with no need of end_line: the lines in a phase say which one it is */
}

static void add_span(struct lines *lines, struct track *track, enum line_type type,
                     const struct span *span, unsigned flags) {
  struct line *line = begin_line(lines, track, type, indent_in(span->parent));
  line->flags |= (uint16_t)(flags | (span->inferred ? LINE_INFERRED : 0) |
                            (span->synchronous ? LINE_SYNC : 0));
  line->flags |= track->thread->process->ending == ENDING_UNSEEN ? LINE_CUT : 0;
  line->api = span->api;
  line->time = span->start;
  line->duration = span->duration;
  line->site = shown_site(lines, track->thread, span);
  line->callback = span->callback;
  line->result = span->result;
  line->object = tag_of(track->batch, line, span->object);
  line->handle = tag_of(track->batch, line, span->handle);
  if (type == LINE_CALL) {
    line->a = span->api == API_uv_spawn ? span->extra : span->a;
    line->b = span->b;
    line->flags |= span->object && span->object->uring && span->callback ? LINE_URING : 0;
    line->hash = mix(mix(mix(line->hash, span->api), span->a), span->b);
    if (!span->object && span->loop && apis[span->api].role <= ROLE_LOOP)
      set_text(track->batch, line, span->loop->name, strlen(span->loop->name));
    else
      set_text(track->batch, line, span->text.data, span->text.length);
  } else {
    line->kind = span->kind;
  }
  line->hash = mix(mix(line->hash, (uintptr_t)span->callback), (uintptr_t)span->site);
  end_line(lines, track, line, (uint64_t)span->result);
}

static void on_callback(void *view, const struct event *event) {
  struct lines *lines = view;
  struct span *span = event->span;
  span->view[lines->slot] = NULL;
  if (!shows_runs(lines, event->thread) ||
      (span->kind == KIND_WORK && hides_node(lines, event->thread)))
    return;
  struct track *track = track_of(lines, event->thread);
  add_span(lines, track, LINE_CALLBACK, span, LINE_OPEN);
  span->view[lines->slot] = (void *)(uintptr_t)track->batch->count;
}

static void on_callback_end(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct span *span = event->span;
  if (!shows_runs(lines, event->thread) ||
      (span->kind == KIND_WORK && hides_node(lines, event->thread)))
    return;
  struct track *track = track_of(lines, event->thread);
  struct batch *batch = track->batch;
  size_t position = (uintptr_t)span->view[lines->slot];
  bool admitted =
      filter_admits(&lines->options.filter, event->thread, span->object, span->duration);
  event->span->view[lines->slot] = NULL;
  if (position > batch->sent) {
    struct line *line = &batch->lines[position - 1];
    line->duration = span->duration;
    line->flags = (uint16_t)((line->flags & ~LINE_OPEN) | (span->returned ? 0 : LINE_UNFINISHED) |
                             (event->thread->process->ending == ENDING_UNSEEN ? LINE_CUT : 0));
    batch->is_foldable &= span->returned;
    batch->count -= !admitted && position == batch->count;
  } else if (admitted &&
             (!span->returned || (span->duration >= 1000000 && !lines->options.timeless))) {
    add_span(lines, track, LINE_RETURNED, span, span->returned ? 0 : LINE_UNFINISHED);
  }
  if (span->kind == KIND_WORK)
    end_batch(lines, track);
}

static void on_call(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct span *call = event->span;
  /* uv_walk's line comes before its callbacks. Any other comes when the result is known. */
  if ((call->api == API_uv_walk) != (event->type == EVENT_CALL) ||
      !shows_runs(lines, event->thread))
    return;
  on_libuv(lines, event);
  struct track *track = track_of(lines, event->thread);
  if (is_hidden_call(lines, event->thread, call)) {
    track->hidden_calls++;
    if (lines->options.marks_hidden)
      add_span(lines, track, LINE_CALL, call, LINE_HIDDEN);
    return;
  }
  if (!filter_admits(&lines->options.filter, event->thread, call->object, call->duration))
    return;
  add_span(lines, track, LINE_CALL, call,
           call->returned || event->type == EVENT_CALL ? 0 : LINE_UNFINISHED);
  if (call->api == API_uv_loop_close && call->result == UV_EBUSY && call->loop)
    add_holders(lines, track, call->loop, indent_in(call->parent) + 2);
  track->told_waiting = false;
}

static void add_poll(struct lines *lines, struct track *track, enum line_type type) {
  const struct poll *poll = &track->thread->poll;
  struct line *line = begin_line(lines, track, type, indent_in(track->thread->run));
  line->kind = (uint8_t)poll->reason;
  line->flags = poll->is_waiting && type == LINE_POLL ? LINE_UNFINISHED : 0;
  line->time = poll->start;
  line->duration = poll->duration;
  line->a = (uint64_t)(int64_t)poll->timeout;
  line->b = poll->interruptions;
  line->result = poll->events;
  line->object = tag_of(track->batch, line, poll->cause);
  end_line(lines, track, line, (uint64_t)poll->events << 8 | poll->reason);
  line->flags |= track->told_waiting ? LINE_SEEN : 0;
  track->told_waiting = type == LINE_WAITING;
}

static void on_poll(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct poll *poll = &event->thread->poll;
  if (!shows_runs(lines, event->thread))
    return;
  struct track *track = track_of(lines, event->thread);
  track->batch->waited += poll->duration;
  if (filter_admits(&lines->options.filter, event->thread, poll->cause, poll->duration))
    add_poll(lines, track, LINE_POLL);
}

static void on_delivery(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct object *request = event->object;
  struct work_times times = work_times(request, event->time);
  if (!shows_runs(lines, event->thread) ||
      !filter_admits(&lines->options.filter, event->thread, request, times.running))
    return;
  struct track *track = track_of(lines, event->thread);
  struct line *line = begin_line(lines, track, LINE_WORK, indent_in(event->span));
  line->flags = request->uring ? LINE_URING : 0;
  line->api = request->api;
  line->a = times.queued;
  line->duration = times.running;
  line->b = times.delivery;
  line->due = times.is_split ? request->work.worker : 0;
  line->result = event->span->result;
  line->object = tag_of(track->batch, line, request);
  if (request->text)
    set_text(track->batch, line, request->text, strlen(request->text));
  end_line(lines, track, line, 0);
}

static void on_text(void *view, const struct event *event) {
  struct lines *lines = view;
  if (!filter_admits(&lines->options.filter, event->thread, NULL, 0))
    return;
  struct track *track = track_of(lines, event->thread);
  struct line *line = begin_line(lines, track, event->type == EVENT_MARK ? LINE_MARK : LINE_OUTPUT,
                                 indent_in(event->thread->top));
  line->kind = (uint8_t)event->flags;
  set_text(track->batch, line, event->text, event->length);
  end_line(lines, track, line, event->flags);
}

static void on_trouble(void *view, const struct event *event) {
  struct lines *lines = view;
  append_trouble(buffer_clear(&lines->scratch), event);
  add_banner(lines, event->thread, LINE_WARNING);
}

static void on_process_end(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct process *process = event->thread->process;
  buffer_clear(&lines->scratch);
  if (process->number == 1 || process->uses_libuv)
    append_process_end(&lines->scratch, process);
  add_banner(lines, event->thread, 0);
}

static void on_thread_end(void *view, const struct event *event) {
  struct lines *lines = view;
  if (event->thread->view[lines->slot])
    track_end(lines, event->thread->view[lines->slot]);
}

struct lines *lines_new(struct model *model, struct line_options options, struct line_sink sink) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_LIBUV] = on_libuv,
      [EVENT_PROCESS_END] = on_process_end,
      [EVENT_THREAD_END] = on_thread_end,
      [EVENT_RUN] = on_run,
      [EVENT_RUN_END] = on_run_end,
      [EVENT_ITERATION] = on_iteration,
      [EVENT_ITERATION_END] = on_iteration_end,
      [EVENT_PHASE] = on_phase,
      [EVENT_CALLBACK] = on_callback,
      [EVENT_CALLBACK_END] = on_callback_end,
      [EVENT_CALL] = on_call,
      [EVENT_CALL_END] = on_call,
      [EVENT_POLL] = on_poll,
      [EVENT_DELIVERY] = on_delivery,
      [EVENT_OUTPUT] = on_text,
      [EVENT_MARK] = on_text,
      [EVENT_NOTICE] = on_trouble,
      [EVENT_LOST] = on_trouble,
  };
  struct lines *lines = NEW(struct lines);
  *lines = (struct lines){model, options, sink, model_add_view(model, handlers, lines)};
  return lines;
}

void lines_free(struct lines *lines) {
  while (lines->tracks) {
    struct thread *thread = lines->tracks->thread;
    detach_callbacks(lines, lines->tracks);
    track_end(lines, lines->tracks);
    thread->view[lines->slot] = thread->process->view[lines->slot] = NULL;
  }
  model_remove_view(lines->model, lines->slot);
  buffer_free(&lines->scratch);
  free(lines);
}

/* Says what a thread that has gone quiet is blocked in. */
static void add_blocked(struct lines *lines, struct track *track) {
  const struct thread *thread = track->thread;
  if (track->told_waiting || !shows_runs(lines, thread) || lines->options.filter.is_set)
    return;
  if (thread->poll.is_waiting) {
    add_poll(lines, track, LINE_WAITING);
  } else if (thread->top && thread->top->type == SPAN_CALL) {
    add_span(lines, track, LINE_CALL, thread->top, LINE_OPEN);
    track->told_waiting = true;
  }
}

void lines_catch_up(struct lines *lines, uint64_t now) {
  for (struct track *track = lines->tracks; track; track = track->next) {
    const struct batch *batch = track->batch;
    uint64_t oldest = batch->sent < batch->count ? batch->lines[batch->sent].time : now;
    bool is_quiet = now > track->quiet_since + QUIET_NS;
    bool is_old = track->fold.count
                      ? now > track->fold.start + FOLD_PATIENCE_NS + track->fold_patience
                      : !track->held_count && now > oldest + QUIET_NS;
    if (is_old && track->fold.count)
      track->fold_patience = 2 * track->fold_patience + FOLD_PATIENCE_NS;
    if (is_quiet)
      add_blocked(lines, track);
    if (is_quiet || is_old)
      track_flush(lines, track);
  }
}
