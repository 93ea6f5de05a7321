/* The view that makes lines: its set-up, its banners, and keeping a live trace current. */
#include "text/banner.h"
#include "text/makers.h"
#include "text/shapes.h"

static const uint64_t QUIET_NS = 300000000, FOLD_PATIENCE_NS = UINT64_C(10000000000);

/* Its words are in `lines->scratch`. */
static void add_banner(struct lines *lines, const struct thread *thread, enum banner_type type) {
  struct thread_lines *own = thread_lines_of(lines, thread);
  int pid = lines->options.filter.pid;
  if (!lines->scratch.length || (pid && pid != thread->process->pid && type != BANNER_WARNING))
    return;
  struct line *line = begin_line(lines, own, LINE_BANNER, 0);
  line->banner = type;
  set_text(own->batch, line, lines->scratch.data, lines->scratch.length);
  end_line(lines, own, line, type);
  own->batch->is_foldable = false;
  end_batch(lines, own);
}

void add_version_once(struct lines *lines, const struct thread *thread) {
  if (VIEW_DATA(thread->process, lines->slot))
    return;
  VIEW_DATA(thread->process, lines->slot) = lines;
  append_libuv_banner(buffer_clear(&lines->scratch), lines->model, thread->process);
  add_banner(lines, thread, BANNER_VERSION);
}

/* A child gets its banner only once it uses libuv. */
static void on_libuv(void *view, const struct event *event) {
  if (event->thread->process->number == 1)
    add_version_once(view, event->thread);
}

static void on_trouble(void *view, const struct event *event) {
  struct lines *lines = view;
  append_trouble(buffer_clear(&lines->scratch), event);
  add_banner(lines, event->thread, BANNER_WARNING);
}

static void on_process_end(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct process *process = event->thread->process;
  buffer_clear(&lines->scratch);
  if (process->number == 1 || process->uses_libuv)
    append_process_end(&lines->scratch, process);
  add_banner(lines, event->thread, BANNER_ENDING);
}

static void on_thread_end(void *view, const struct event *event) {
  struct lines *lines = view;
  if (VIEW_DATA(event->thread, lines->slot))
    thread_lines_end(lines, VIEW_DATA(event->thread, lines->slot));
}

struct lines *lines_new(struct model *model, struct line_options options, struct line_sink sink) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_LIBUV] = on_libuv,           [EVENT_PROCESS_END] = on_process_end,
      [EVENT_THREAD_END] = on_thread_end, [EVENT_NOTICE] = on_trouble,
      [EVENT_LOST] = on_trouble,
  };
  struct lines *lines = NEW(struct lines);
  *lines = (struct lines){model, options, sink, model_add_view(model, handlers, lines)};
  lines->known = folds_by_shape(lines) ? NEW(struct known_shapes) : NULL;
  model_listen(model, run_line_handlers, lines);
  model_listen(model, span_line_handlers, lines);
  return lines;
}

void lines_free(struct lines *lines) {
  while (lines->threads) {
    const struct thread *thread = lines->threads->thread;
    detach_callbacks(lines, lines->threads);
    thread_lines_end(lines, lines->threads);
    VIEW_DATA(thread, lines->slot) = VIEW_DATA(thread->process, lines->slot) = NULL;
  }
  model_remove_view(lines->model, lines->slot);
  buffer_free(&lines->scratch);
  buffer_free(&lines->workspace);
  free(lines->known);
  free(lines);
}

/* Says what a thread that has gone quiet is blocked in. */
static void add_blocked(struct lines *lines, struct thread_lines *own) {
  const struct thread *thread = own->thread;
  if (own->told_waiting || !shown_thread(lines, thread) || lines->options.filter.is_set)
    return;
  if (thread->poll.is_waiting) {
    add_poll(lines, own, LINE_WAITING);
  } else if (as_call(thread->top)) {
    add_call(lines, own, as_call(thread->top), PROGRESS_OPEN);
    own->told_waiting = true;
  }
}

void lines_flush(struct lines *lines) {
  for (struct thread_lines *own = lines->threads; own; own = own->next)
    thread_lines_flush(lines, own);
}

void lines_catch_up(struct lines *lines, uint64_t now) {
  for (struct thread_lines *own = lines->threads; own; own = own->next) {
    const struct batch *batch = own->batch;
    uint64_t oldest = batch->sent < batch->count ? batch->lines[batch->sent].time : now;
    bool is_quiet = now > own->quiet_since + QUIET_NS;
    bool is_old = own->fold.count ? now > own->fold.start + FOLD_PATIENCE_NS + own->fold_patience
                                  : !own->held_count && now > oldest + QUIET_NS;
    if (is_old && own->fold.count)
      own->fold_patience = 2 * own->fold_patience + FOLD_PATIENCE_NS;
    if (is_quiet)
      add_blocked(lines, own);
    if (is_quiet || is_old)
      thread_lines_flush(lines, own);
  }
}
