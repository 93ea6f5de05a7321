/* Makes the lines that frame the trace: runs, iterations, phases and polls. */
#include "text/banner.h"
#include "text/makers.h"
#include "text/words.h"

/* Under a filter, a heading with nothing below it is taken back. */
static void drop_empty_heading(const struct lines *lines, struct batch *batch,
                               enum line_type type) {
  if (lines->options.filter.is_set && batch->count > batch->sent &&
      batch->lines[batch->count - 1].type == type)
    batch->count--;
}

static unsigned indent_of_run(const struct run_span *run) {
  return run->span.parent ? indent_in(run->span.parent) : 0;
}

static void note_hidden_start(struct lines *lines, struct thread_lines *own) {
  const struct thread *thread = own->thread;
  struct buffer *words = buffer_clear(&lines->scratch);
  if (!own->hidden_calls || thread->number != 1 || thread->process->has_run ||
      lines->options.filter.is_set)
    return;
  append_format(words, "(%s started up and loaded modules with ", thread->process->runtime->name);
  append_plural(words, own->hidden_calls, "more libuv call");
  append(words, lines->options.timeless ? ")" : "; --all shows them)");
  struct line *line = begin_line(lines, own, LINE_NOTE, 2);
  line->is_outside = true;
  set_text(own->batch, line, words->data, words->length);
  end_line(lines, own, line, 0);
}

static void on_run(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct run_span *run = event->run;
  struct thread_lines *own = shown_thread(lines, event->thread);
  if (!own)
    return;
  add_version_once(lines, event->thread);
  note_hidden_start(lines, own);
  struct line *line = begin_line(lines, own, LINE_RUN, indent_of_run(run));
  line->site = shown_site(lines, event->thread, run->site);
  line->run.mode = run->mode;
  line->run.resumed = run->resumed;
  line->run.version = event->thread->process->version;
  line->run.loop_number = run->loop->number;
  set_text(own->batch, line, run->loop->name, strlen(run->loop->name));
  end_line(lines, own, line, mix((uintptr_t)run->site + run->mode, run->resumed));
  own->batch->is_whole_run = true;
  if (run->mode == UV_RUN_DEFAULT && !lines->options.filter.is_set)
    end_batch(lines, own);
}

static void on_run_end(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct run_span *run = event->run;
  struct thread_lines *own = shown_thread(lines, event->thread);
  if (!own)
    return;
  if (lines->options.filter.is_set) {
    drop_empty_heading(lines, own->batch, LINE_RUN);
    end_batch(lines, own);
    return;
  }
  struct line *line = begin_line(lines, own, LINE_RUN_END, indent_of_run(run));
  line->run_end.result = run->result;
  line->progress = run->span.returned ? PROGRESS_FINISHED : PROGRESS_ABANDONED;
  if (run->span.returned)
    append_run_end(buffer_clear(&lines->scratch), run);
  else
    append(buffer_clear(&lines->scratch), unfinished_reason(event->thread->process));
  set_text(own->batch, line, lines->scratch.data, lines->scratch.length);
  end_line(lines, own, line, (uint64_t)run->result);
  end_batch(lines, own);
}

static void on_iteration(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct run_span *run = event->run;
  struct thread_lines *own = shown_thread(lines, event->thread);
  if (!own)
    return;
  struct line *line =
      begin_line(lines, own, LINE_ITERATION, indent_in(&run->span) - CONTENT_INDENT + 2);
  line->iteration.number = own->batch->iteration = run->iteration;
  line->iteration.is_lead = run->is_lead;
  own->batch->iterations++;
  end_line(lines, own, line, (uint64_t)run->loop->number << 1 | run->is_lead);
}

static void on_iteration_end(void *view, const struct event *event) {
  struct lines *lines = view;
  struct thread_lines *own = shown_thread(lines, event->thread);
  if (!own)
    return;
  struct batch *batch = own->batch;
  drop_empty_heading(lines, batch, LINE_PHASE);
  drop_empty_heading(lines, batch, LINE_ITERATION);
  if (lines->options.filter.is_set && batch->count &&
      batch->lines[batch->count - 1].type == LINE_RUN)
    batch->iterations = 0;
  else if (event->run->mode == UV_RUN_DEFAULT)
    end_batch(lines, own);
}

static void on_phase(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct run_span *run = event->run;
  struct thread_lines *own = shown_thread(lines, event->thread);
  if (!own)
    return;
  drop_empty_heading(lines, own->batch, LINE_PHASE);
  struct line *line =
      begin_line(lines, own, LINE_PHASE, indent_in(&run->span) - CONTENT_INDENT + PHASE_INDENT);
  line->phase.is_inferred = run->is_phase_inferred;
  line->phase.cursor = run->cursor;
  own->batch->count++; /* It needs no hash, since each line in a phase has the phase in its own. */
}

void add_poll(struct lines *lines, struct thread_lines *own, enum line_type type) {
  const struct poll *poll = &own->thread->poll;
  struct line *line = begin_line(lines, own, type, indent_in(&own->thread->run->span));
  line->progress = poll->is_waiting && type == LINE_POLL ? PROGRESS_ABANDONED : PROGRESS_FINISHED;
  line->time = poll->start;
  line->duration = poll->duration;
  line->poll.reason = poll->reason;
  line->poll.timeout = poll->timeout;
  line->poll.interruptions = poll->interruptions;
  line->poll.events = poll->events;
  take_snapshot(own->batch, line, &line->object, poll->cause);
  end_line(lines, own, line, (uint64_t)poll->events << 8 | poll->reason);
  line->poll.was_announced = own->told_waiting;
  own->told_waiting = type == LINE_WAITING;
}

static void on_poll(void *view, const struct event *event) {
  struct lines *lines = view;
  const struct poll *poll = &event->thread->poll;
  struct thread_lines *own = shown_thread(lines, event->thread);
  if (!own)
    return;
  own->batch->waited += poll->duration;
  if (filter_admits(&lines->options.filter, event->thread, poll->cause, poll->duration))
    add_poll(lines, own, LINE_POLL);
}

const event_handler run_line_handlers[EVENT_COUNT] = {
    [EVENT_RUN] = on_run,
    [EVENT_RUN_END] = on_run_end,
    [EVENT_ITERATION] = on_iteration,
    [EVENT_ITERATION_END] = on_iteration_end,
    [EVENT_PHASE] = on_phase,
    [EVENT_POLL] = on_poll,
};
