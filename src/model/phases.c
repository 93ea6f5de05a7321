/* Places what was seen in runs, iterations and phases. */
#include "model/internal.h"

static struct run_span *run_open(struct model *model, uint16_t depth, uint64_t address,
                                 uint64_t mode) {
  struct thread *thread = model->thread;
  spans_close(model, depth, false);
  struct loop *loop = loop_at(model, address);
  struct run_span *run = &span_open(model, SPAN_RUN, depth)->run;
  CLEAR_FACTS(run);
  run->loop = HOLD(loop);
  run->mode = mode <= UV_RUN_NOWAIT ? (uv_run_mode)mode : UV_RUN_DEFAULT;
  run->order = run->body = order_of_libuv(thread->process->version, run->mode);
  run->cursor = -1;
  run->step = STEP_NONE;
  run->iteration = run->first_iteration = loop->iterations;
  run->outer_run = thread->run;
  run->was_running = loop->runner != NULL;
  if (!loop->runner)
    loop->runner = thread;
  return thread->run = run;
}

static void begin_iteration(struct model *model, struct run_span *run, bool is_lead) {
  run->order = is_lead ? run->body->lead : run->body;
  run->is_lead = is_lead;
  run->in_iteration = true;
  run->cursor = -1;
  run->step = STEP_NONE;
  run->iteration = is_lead ? run->loop->iterations : ++run->loop->iterations;
  EMIT(model, EVENT_ITERATION, .run = run);
}

/* Nothing was seen in the phases before `end`; libuv's order says that they came. */
static void pass_empty_phases(struct model *model, struct run_span *run, int end) {
  if (!model->listeners[EVENT_PHASE])
    return;
  run->is_phase_inferred = true;
  while (++run->cursor < end) {
    run->step = run->order->steps[run->cursor];
    if (run->step != STEP_LATE_PENDING)
      EMIT(model, EVENT_PHASE, .run = run);
  }
}

static void end_iteration(struct model *model, struct run_span *run, bool is_whole) {
  if (!run->in_iteration)
    return;
  if (is_whole)
    pass_empty_phases(model, run, run->order->count);
  EMIT(model, EVENT_ITERATION_END, .run = run);
  run->in_iteration = false;
  run->step = STEP_NONE;
}

void run_begin(struct model *model, const struct record *call) {
  struct process *process = model->thread->process;
  struct call_numbers numbers = numbers_of(call);
  if (!call->call.loop)
    return;
  output_flush(model);
  struct run_span *run = run_open(model, call->depth, call->call.loop, numbers.run_mode);
  run->site = code_of(model, call->call.site);
  run->stack = model->thread->stack;
  model->thread->stack = NULL;
  EMIT(model, EVENT_RUN, .run = run);
  /* A runtime has other loops for its blocking calls. */
  process->has_run |= model->thread->number == 1 && (!process->runtime || run->loop->is_default);
  bool goes_on = numbers.loop_state & LOOP_ALIVE && !(numbers.loop_state & LOOP_STOPPED);
  if (run->body->lead && (goes_on || process->version == LIBUV_TIMERS_LAST))
    begin_iteration(model, run, true);
}

void run_resume(struct model *model, uint16_t depth, uint64_t loop, uint64_t mode) {
  struct run_span *run = run_open(model, depth, loop, mode);
  run->resumed = true;
  model->thread->process->has_run = true;
  EMIT(model, EVENT_RUN, .run = run);
}

static void enter_phase(struct model *model, struct run_span *run, int cursor) {
  run->cursor = cursor;
  run->step = run->order->steps[cursor];
  run->is_phase_inferred = false;
  EMIT(model, EVENT_PHASE, .run = run);
}

void run_restore(struct model *model, const struct record *record) {
  if (!record->saved_run.loop)
    return;
  run_resume(model, record->depth, record->saved_run.loop, record->saved_run.mode);
  struct run_span *run = model->thread->run;
  run->site = code_of(model, record->saved_run.site);
  if (!(record->flags & SAVED_IN_ITERATION))
    return;
  uint64_t iterations = MAX(run->loop->iterations, record->saved_run.iteration);
  bool is_lead = record->flags & SAVED_LEAD && run->body->lead;
  run->loop->iterations = record->saved_run.iteration - !is_lead;
  begin_iteration(model, run, is_lead);
  run->loop->iterations = iterations;
  if (record->saved_run.cursor < (uint64_t)run->order->count)
    enter_phase(model, run, (int)record->saved_run.cursor);
}

void run_close(struct model *model, struct run_span *run) {
  poll_flush(model);
  end_iteration(model, run, run->span.returned);
  EMIT(model, EVENT_RUN_END, .run = run);
  run->loop->stopped_by = NULL;
  if (!run->was_running)
    run->loop->runner = NULL;
  model->thread->run = run->outer_run;
  loop_release(run->loop);
  if (run->stack)
    free(run->stack);
}

void run_reach(struct model *model, enum step step, bool first_wait) {
  struct run_span *run = model->thread->run;
  if (run->step == step && !first_wait)
    return;
  int cursor = run->in_iteration ? order_find(run->order, run->cursor + 1, step) : -1;
  bool after_gap = run->resumed && !run->in_iteration;
  if (cursor < 0) {
    end_iteration(model, run, true);
    begin_iteration(model, run, false);
    cursor = order_find(run->order, 0, step);
  }
  if (!after_gap)
    pass_empty_phases(model, run, cursor);
  enter_phase(model, run, cursor);
}
