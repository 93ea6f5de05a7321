/* What each call and each callback does to the objects. */
#include "model/internal.h"

static void set_text(struct object *object, const struct span *span) {
  if (!span->text.length)
    return;
  free(object->text);
  object->text = copy_text(span->text.data, span->text.length);
}

/* Made when the call begins, because a worker may run the request before the call returns. */
static struct object *create(struct model *model, struct span *span, uint64_t address) {
  struct object *object = object_new(model, address, apis[span->api].creates, span->loop);
  object->api = span->api;
  object->created = object->asked = span->site;
  object->callback = span->callback;
  object->handle = HOLD(span->handle);
  object->bytes = span->b;
  set_text(object, span);
  return HOLD(object);
}

static const struct code *users_script(const struct stack *stack) {
  for (unsigned i = 0; stack && i < stack->count; i++)
    if (stack->frames[i]->flags == NAME_SCRIPT)
      return stack->frames[i];
  return NULL;
}

/* Node makes some handles once, for itself; then the script that starts one is what matters. */
void stack_attach(struct thread *thread, struct object *object) {
  struct stack *unused = thread->stack;
  if (object && (!object->stack || users_script(unused))) {
    unused = object->stack;
    object->stack = thread->stack;
  }
  free(unused);
  thread->stack = NULL;
}

void call_open(struct model *model, const struct record *record, const char *text) {
  unsigned api = record->flags & CALL_API_MASK, type = record->flags >> CALL_TYPE_SHIFT;
  if (api >= API_COUNT || (apis[api].role == ROLE_RUN && !record->call.loop))
    return;
  enum role role = apis[api].role;
  if (role == ROLE_RUN)
    output_flush(model);
  struct span *span = span_open(model, SPAN_CALL, record->depth);
  struct loop *loop = role == ROLE_LOOP_INIT ? NULL : loop_at(model, record->call.loop);
  model->thread->process->uses_libuv = true;
  span->api = (uint16_t)api;
  span->site = code_of(model, record->call.site);
  span->callback = code_of(model, record->call.callback);
  span->script = users_script(model->thread->stack);
  span->synchronous = is_synchronous(api, record->call.callback);
  span->a = record->call.a;
  span->b = record->call.b;
  append_bytes(&span->text, text, record->length);
  if (role == ROLE_RUN) {
    run_begin(model, run_open(model, span, loop, record->call.a));
    return;
  }

  span->loop = HOLD(loop);
  struct object *object = NULL;
  if (role == ROLE_INIT)
    span->object = create(model, span, record->call.handle);
  else if (record->call.handle)
    object = object_at(model, record->call.handle, is_request(type) ? OBJECT_UNKNOWN : type, loop);
  else if (role == ROLE_FOLLOW_UP)
    object = object_find(model, record->call.request);
  if (role == ROLE_REQUEST) {
    span->handle = HOLD(object);
    span->object = create(model, span, record->call.request);
  } else if (object) {
    span->object = HOLD(object);
  }
  if (model->thread->stack)
    stack_attach(model->thread, span->object);
  EMIT(model, EVENT_CALL, .span = span);
}

static bool keeps_old_callback(const struct object *handle) {
  return handle->active && (handle->type == OBJECT_IDLE || handle->type == OBJECT_PREPARE ||
                            handle->type == OBJECT_CHECK || handle->type == OBJECT_FS_POLL);
}

static void update_timer(struct object *timer, const struct span *span) {
  if (span->api == API_uv_timer_set_repeat)
    timer->timer.repeat = span->a;
  if (span->api == API_uv_timer_start)
    timer->timer.repeat = span->b;
  if (span->api == API_uv_timer_start || (span->api == API_uv_timer_again && timer->timer.repeat)) {
    timer->timer.timeout = span->api == API_uv_timer_start ? span->a : timer->timer.repeat;
    timer->timer.armed_at = span->start;
    timer->timer.due = span->extra;
    timer->asked = span->site;
  }
}

static void update_handle(struct object *handle, const struct span *span, unsigned flags) {
  enum role role = apis[span->api].role;
  if (role == ROLE_CLOSE || (role == ROLE_START && !keeps_old_callback(handle))) {
    handle->api = span->api;
    handle->asked = span->site;
    handle->callback = span->callback;
  }
  if (span->api == API_uv_udp_recv_stop)
    handle->api = span->api;
  if (*apis[span->api].detail == '%' && apis[span->api].detail[1] == 's')
    set_text(handle, span);
  if (handle->type == OBJECT_TIMER)
    update_timer(handle, span);
  handle->is_standard_stream |= (span->api == API_uv_pipe_open || span->api == API_uv_tty_init) &&
                                (span->a == 1 || span->a == 2);
  handle->started |= role == ROLE_START;
  handle->closing |= role == ROLE_CLOSE;
  handle->referenced = flags & RETURN_REF;
  /* A UDP handle is also active while it sends, but then its requests speak for it. */
  handle->active =
      flags & RETURN_ACTIVE && (handle->type != OBJECT_UDP || handle->api == API_uv_udp_recv_start);
}

static void update_loop(struct model *model, struct span *span) {
  if (apis[span->api].role == ROLE_LOOP_INIT && !span->loop) {
    span->loop = loop_new(model, span->extra, span->api == API_uv_default_loop);
    span->loop->references++;
    span->loop->created = span->site;
  } else if (!span->loop) {
    return;
  } else if (apis[span->api].role == ROLE_LOOP_CLOSE) {
    loop_end(model, span->loop);
  } else if (span->api == API_uv_loop_fork) {
    span->loop->is_inherited = false;
  } else if (span->api == API_uv_stop) {
    span->loop->stopped_by = span->site;
  }
}

void call_return(struct model *model, struct span *span, const struct record *record) {
  enum role role = apis[span->api].role;
  struct object *object = span->object;
  span->result = (int64_t)record->ret.result;
  span->extra = record->ret.extra;
  bool failed = span->result < 0;
  if (!object) {
    if (!failed)
      update_loop(model, span);
  } else if (role == ROLE_FOLLOW_UP) {
    if (span->api == API_uv_fs_req_cleanup && object->ended)
      object_remove(model, object);
  } else if (role == ROLE_REQUEST) {
    object->uring = record->flags & RETURN_URING && !span->handle;
    if (span->handle && object->type == OBJECT_WRITE && !failed)
      span->handle->bytes = span->extra;
    if (failed || span->synchronous)
      object_end(model, object);
    object->failed = failed;
    object->callback = failed ? NULL : object->callback;
  } else if (!failed && span->api != API_uv_async_send) {
    update_handle(object, span, record->flags);
  } else if (role == ROLE_INIT && span->api != API_uv_spawn) { /* that one must still be closed */
    object_remove(model, object);
  }
}

static void begin_work(struct model *model, struct span *span) {
  struct thread *thread = model->thread;
  if (!thread->worker)
    thread->worker = ++thread->process->worker_count;
  span->object->work.began = model->time;
  span->object->work.worker = thread->worker;
  EMIT(model, EVENT_WORK_BEGIN, .span = span, .object = span->object);
  if (span->callback)
    EMIT(model, EVENT_CALLBACK, .span = span);
}

static void fire_timer(struct span *span, uint64_t next_due) {
  struct object *timer = span->object;
  span->a = timer->timer.due;
  span->b = timer->timer.armed_at;
  span->result = 0;
  timer->timer.due = next_due;
  timer->timer.armed_at = 0;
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

  struct span *span = span_open(model, SPAN_CALLBACK, record->depth);
  struct loop *loop = thread->run ? thread->run->loop : NULL;
  struct object *object = object_at(model, record->enter.object, kinds[kind].object, loop);
  span->kind = (uint8_t)kind;
  span->callback = code_of(model, record->enter.function);
  span->api = object->api;
  span->site = object->asked;
  span->object = HOLD(object);
  span->result = (int64_t)record->enter.status;
  span->inferred = record->flags & ENTER_INFERRED;
  if (runs_on_worker(kind)) {
    begin_work(model, span);
    return;
  }

  span->handle = HOLD(object->handle);
  if (kind == KIND_TIMER && object->type == OBJECT_TIMER)
    fire_timer(span, record->enter.status);
  if (kind == KIND_WRITE && object->handle) {
    span->b = object->handle->bytes;
    object->handle->bytes -= MIN(span->b, object->bytes);
  }
  object->failed = span->result < 0;
  if (kind == KIND_CLOSE || is_request(object->type))
    object_end(model, object);
  else if (kind != KIND_WALK) /* after a failed read, libuv stops reading once this returns */
    object->active = record->flags & ENTER_ACTIVE &&
                     !(kind == KIND_READ && span->result < 0 && span->result != UV_ENOBUFS);
  EMIT(model, EVENT_CALLBACK, .span = span);
  if (kind == KIND_TIMER && object->type == OBJECT_TIMER)
    EMIT(model, EVENT_TIMER, .span = span);
  else if (kind == KIND_WRITE && span->handle)
    EMIT(model, EVENT_WRITTEN, .span = span);
  else if (is_pool_request(object->type))
    EMIT(model, EVENT_DELIVERY, .span = span, .object = object);
}
