/* What each callback does to its object. */
#include "model/internal.h"

enum { LATE_CALLBACKS_SHOWN = 3 };

static void begin_work(struct model *model, const struct callback_span *work) {
  struct thread *thread = model->thread;
  if (!thread->worker)
    thread->worker = ++thread->process->worker_count;
  work->object->work.began = model->time;
  work->object->work.worker = thread->worker;
  EMIT(model, EVENT_WORK_BEGIN, .callback = work);
  if (work->function)
    EMIT(model, EVENT_CALLBACK, .callback = work);
}

static void fire_timer(struct callback_span *callback, uint64_t next_due) {
  struct object *timer = callback->object;
  callback->timer.due_ms = timer->timer.due;
  callback->timer.armed_at = timer->timer.armed_at;
  callback->status = 0;
  timer->timer.due = next_due;
  timer->timer.armed_at = 0;
}

static void update_object(struct model *model, struct callback_span *callback,
                          const struct record *record) {
  struct object *object = callback->object;
  enum kind kind = callback->kind;
  if (kind == KIND_TIMER && object->type == OBJECT_TIMER)
    fire_timer(callback, record->enter.status);
  if (kind == KIND_SIGNAL)
    model->thread->process->handled_signal = (int)callback->status;
  if (kind == KIND_CONNECTION)
    peer_offer(model->thread, object);
  if (kind == KIND_WRITE && object->handle) {
    callback->write_queue = object->handle->bytes;
    object->handle->bytes -= MIN(callback->write_queue, object->bytes);
  }
  object->failed = callback->status < 0;
  if (kind == KIND_CLOSE || is_request(object->type))
    object_end(model, object);
  else if (kind != KIND_WALK) /* after a failed read, libuv stops reading once this returns */
    object->active = record->flags & ENTER_ACTIVE &&
                     !(kind == KIND_READ && object->failed && callback->status != UV_ENOBUFS);
}

void callback_open(struct model *model, const struct record *record) {
  unsigned kind = record->flags & ENTER_KIND_MASK;
  unsigned step = record->flags >> ENTER_STEP_SHIFT & ENTER_STEP_MASK;
  struct thread *thread = model->thread;
  if (kind >= KIND_COUNT || step >= STEP_COUNT)
    return;
  if (thread->top && thread->top->depth >= record->depth)
    spans_close(model, record->depth, false);
  if (step != STEP_NONE && thread->run)
    run_reach(model, step, false);

  struct loop *loop = thread->run ? thread->run->loop : NULL;
  struct object *object = object_at(model, record->enter.object, kinds[kind].object, loop);
  /* A corrupt queue can make libuv repeat a callback for ever. A few show what happens. */
  if (object->ended && object->late_callbacks == LATE_CALLBACKS_SHOWN)
    return;
  object->late_callbacks += object->ended;
  struct callback_span *callback = &span_open(model, SPAN_CALLBACK, record->depth)->callback;
  CLEAR_FACTS(callback);
  callback->kind = kind;
  callback->function = code_of(model, record->enter.function);
  if (callback->function && callback->function->is_forwarder && kind != KIND_WORK &&
      object->callback)
    callback->function = object->callback;
  callback->asked_with = object->api;
  callback->asked_at = object->asked;
  callback->object = HOLD(object);
  callback->status = (int64_t)record->enter.status;
  callback->is_phase_inferred = record->flags & ENTER_INFERRED;
  if (runs_on_worker(kind)) {
    begin_work(model, callback);
    return;
  }

  callback->handle = HOLD(object->handle);
  update_object(model, callback, record);
  EMIT(model, EVENT_CALLBACK, .callback = callback);
  if (kind == KIND_TIMER && object->type == OBJECT_TIMER)
    EMIT(model, EVENT_TIMER, .callback = callback);
  else if (kind == KIND_WRITE && callback->handle)
    EMIT(model, EVENT_WRITTEN, .callback = callback);
  else if (is_pool_request(object->type))
    EMIT(model, EVENT_DELIVERY, .callback = callback);
}

void callback_close(struct model *model, struct callback_span *callback) {
  bool is_work = runs_on_worker(callback->kind);
  output_flush(model);
  if (is_work)
    callback->object->work.ended = callback->span.returned ? model->time : 0;
  if (!is_work || callback->function)
    EMIT(model, EVENT_CALLBACK_END, .callback = callback);
  if (is_work)
    EMIT(model, EVENT_WORK_END, .callback = callback);
  object_release(callback->object);
  object_release(callback->handle);
  if (callback->stall.stack)
    free(callback->stall.stack);
}
