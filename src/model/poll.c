/* Joins the waits of a poll phase, and works out why it had its timeout. */
#include "model/internal.h"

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
  if (thread->top != &thread->run->span)
    spans_close(model, thread->run->span.depth + 1U, false);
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
  EMIT(model, EVENT_WAIT, .span = NULL);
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
  EMIT(model, EVENT_POLL, .span = NULL);
  object_release(poll->cause);
  poll->cause = NULL;
  poll->is_open = poll->is_waiting = false;
}
