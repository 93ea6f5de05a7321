/* Places what was seen in iterations and phases, and works out why poll had its timeout. */
#include "model/internal.h"

struct span *run_open(struct model *model, struct span *run, struct loop *loop, uint64_t mode) {
  struct thread *thread = model->thread;
  unsigned version = thread->process->version;
  run->type = SPAN_RUN;
  run->api = API_uv_run;
  run->loop = HOLD(loop);
  run->mode = mode <= UV_RUN_NOWAIT ? (uv_run_mode)mode : UV_RUN_DEFAULT;
  run->order = run->body = order_of_libuv(version, run->mode);
  run->resumed = run->in_iteration = run->is_lead = false;
  run->cursor = -1;
  run->step = STEP_NONE;
  run->iteration = run->first_iteration = loop->iterations;
  run->outer_run = thread->run;
  run->outer_runner = loop->runner != NULL;
  if (!loop->runner)
    loop->runner = thread;
  return thread->run = run;
}

static void begin_iteration(struct model *model, struct span *run, bool is_lead) {
  run->order = is_lead ? run->body->lead : run->body;
  run->is_lead = is_lead;
  run->in_iteration = true;
  run->cursor = -1;
  run->step = STEP_NONE;
  run->iteration = is_lead ? run->loop->iterations : ++run->loop->iterations;
  EMIT(model, EVENT_ITERATION, .span = run);
}

/* Nothing was seen in the phases before `end`; libuv's order says that they came. */
static void pass_empty_phases(struct model *model, struct span *run, int end) {
  if (!model->listeners[EVENT_PHASE]->handle)
    return;
  while (++run->cursor < end) {
    run->step = run->order->steps[run->cursor];
    if (run->step != STEP_LATE_PENDING)
      EMIT(model, EVENT_PHASE, .span = run);
  }
}

static void end_iteration(struct model *model, struct span *run, bool is_whole) {
  if (!run->in_iteration)
    return;
  if (is_whole)
    pass_empty_phases(model, run, run->order->count);
  EMIT(model, EVENT_ITERATION_END, .span = run, .flags = is_whole);
  run->in_iteration = false;
  run->step = STEP_NONE;
}

void run_begin(struct model *model, struct span *run) {
  struct process *process = model->thread->process;
  EMIT(model, EVENT_RUN, .span = run);
  process->has_run |= model->thread->number == 1;
  bool goes_on = run->b & LOOP_ALIVE && !(run->b & LOOP_STOPPED);
  if (run->body->lead && (goes_on || process->version == LIBUV_TIMERS_LAST))
    begin_iteration(model, run, true);
}

void run_resume(struct model *model, uint16_t depth, uint64_t loop, uint64_t mode) {
  struct span *run = span_open(model, SPAN_RUN, depth);
  run->site = run->callback = NULL;
  run_open(model, run, loop_at(model, loop), mode)->resumed = true;
  model->thread->process->has_run = true;
  EMIT(model, EVENT_RUN, .span = run);
}

static void enter_phase(struct model *model, struct span *run, int cursor) {
  run->cursor = cursor;
  run->step = run->order->steps[cursor];
  EMIT(model, EVENT_PHASE, .span = run, .flags = 1);
}

void run_restore(struct model *model, const struct record *record) {
  if (!record->saved_run.loop)
    return;
  run_resume(model, record->depth, record->saved_run.loop, record->saved_run.mode);
  struct span *run = model->thread->run;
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

void run_close(struct model *model, struct span *run) {
  poll_flush(model);
  end_iteration(model, run, run->returned);
  EMIT(model, EVENT_RUN_END, .span = run);
  run->loop->stopped_by = NULL;
  if (!run->outer_runner)
    run->loop->runner = NULL;
  model->thread->run = run->outer_run;
}

void run_reach(struct model *model, enum step step, bool first_wait) {
  struct span *run = model->thread->run;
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

/* Several may hold at once. A closing handle and a pending callback come first among those that
 * libuv tests, since they keep the loop alive even when nothing else does. */
static enum poll_reason find_reason(const struct poll *poll, uv_run_mode mode) {
  if (poll->timeout != 0)
    return poll->timeout < 0 ? REASON_IO : REASON_TIMER;
  const bool holds[] = {
      [REASON_NOWAIT] = mode == UV_RUN_NOWAIT,
      [REASON_STOPPED] = poll->state & LOOP_STOPPED,
      [REASON_CLOSING] = poll->state & LOOP_CLOSING,
      [REASON_PENDING] = poll->state & LOOP_PENDING,
      [REASON_NOT_ALIVE] = !(poll->state & LOOP_ACTIVE),
      [REASON_IDLE] = poll->state & LOOP_IDLE,
      [REASON_TIMER_DUE] = poll->state & LOOP_TIMER_DUE,
      [REASON_READY] = poll->state & LOOP_METRICS && poll->events > 0 && !poll->continues,
      [REASON_MORE_EVENTS] = poll->continues,
      [REASON_ONCE] = mode == UV_RUN_ONCE,
      [REASON_UNKNOWN] = true,
  };
  enum poll_reason reason = REASON_NOWAIT;
  while (!holds[reason])
    reason++;
  /* With metrics, the timer can fall due during the first, zero wait. */
  return reason == REASON_UNKNOWN && poll->state & LOOP_TIMER ? REASON_TIMER_DUE : reason;
}

void poll_wait(struct model *model, const struct record *record) {
  struct thread *thread = model->thread;
  struct poll *poll = &thread->poll;
  bool first = record->flags & LOOP_FIRST_WAIT;
  if (!thread->run)
    return;
  if (thread->top != thread->run)
    spans_close(model, thread->run->depth + 1U, false);
  if (first || poll->is_waiting)
    poll_flush(model);
  run_reach(model, STEP_POLL, first);
  if (!poll->is_open)
    *poll = (struct poll){.is_open = true, .continues = !first, .start = model->time};
  /* The phase's timeout is the first real one: not the zero that metrics try first, and not what
   * is left after an interruption. */
  if (poll->timeout == 0) {
    struct object *cause = record->wait.object ? object_find(model, record->wait.object) : NULL;
    object_release(poll->cause);
    poll->cause = HOLD(cause);
    poll->timeout = (int)record->wait.timeout;
    poll->state = record->flags;
    poll->reason = find_reason(poll, thread->run->mode);
  }
  poll->waits++;
  poll->is_waiting = true;
  poll->wait_start = model->time;
  EMIT(model, EVENT_WAIT, .span = thread->run);
}

static void end_wait(struct poll *poll, uint64_t time) {
  poll->duration += time - poll->wait_start;
  poll->end = time;
}

void poll_wake(struct model *model, int64_t result) {
  struct poll *poll = &model->thread->poll;
  if (!poll->is_waiting)
    return;
  end_wait(poll, model->time);
  poll->is_waiting = false;
  poll->interruptions += result < 0;
  poll->events = result > 0 ? (int)MIN(result, INT32_MAX) : 0;
  if (result > 0 && poll->state & LOOP_METRICS)
    poll->reason = find_reason(poll, model->thread->run->mode);
  bool may_wait_again = result <= 0 && (poll->timeout != 0 || poll->state & LOOP_METRICS);
  if (!may_wait_again)
    poll_flush(model);
}

void poll_flush(struct model *model) {
  struct poll *poll = &model->thread->poll;
  if (!poll->is_open)
    return;
  if (poll->is_waiting)
    end_wait(poll, model->time);
  EMIT(model, EVENT_POLL, .span = model->thread->run);
  object_release(poll->cause);
  poll->cause = NULL;
  poll->is_open = poll->is_waiting = false;
}
