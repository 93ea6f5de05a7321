/* What each call does to the objects. */
#include "model/internal.h"

static void set_text(struct object *object, const struct call_span *call) {
  if (!call->path.length)
    return;
  free(object->text);
  object->text = copy_text(call->path.bytes, call->path.length);
}

/* Made when the call begins, because a worker may run the request before the call returns. */
static struct object *create(struct model *model, struct call_span *call, uint64_t address) {
  struct object *object = object_new(model, address, apis[call->api].creates, call->loop);
  object->api = call->api;
  object->created = object->asked = call->site;
  object->callback = call->callback;
  object->handle = HOLD(call->handle);
  object->bytes = call->arguments.bytes;
  set_text(object, call);
  origin_attach(model->thread, object);
  return HOLD(object);
}

static const struct code *users_script(const struct stack *stack) {
  for (unsigned i = 0; stack && i < stack->count; i++)
    if (stack->frames[i]->flags == NAME_SCRIPT)
      return stack->frames[i];
  return NULL;
}

/* A runtime makes some handles once, for itself. The stack of a script that starts one says more.
 */
void stack_attach(struct thread *thread, struct object *object) {
  struct stack *unused = thread->stack;
  if (object && (!object->stack || users_script(unused))) {
    unused = object->stack;
    object->stack = thread->stack;
  }
  free(unused);
  thread->stack = NULL;
}

/* A CALL record has two numbers, and the function's row says what they are. */
static void decode_arguments(struct call_arguments *arguments, enum api api,
                             struct call_numbers numbers) {
  switch ((enum argument_form)apis[api].arguments) {
  case ARGUMENTS_NONE:
  case ARGUMENTS_PATH:
    break;
  case ARGUMENTS_FD:
  case ARGUMENTS_FD_AND_BYTES:
  case ARGUMENTS_FD_AND_SIZE:
    arguments->fd = (int)numbers.fd;
    arguments->bytes = numbers.bytes;
    break;
  case ARGUMENTS_TWO_FDS:
    arguments->fd = (int)numbers.fd;
    arguments->target_fd = (int)numbers.target_fd;
    break;
  case ARGUMENTS_BYTES:
  case ARGUMENTS_BYTES_AND_PATH:
    arguments->bytes = numbers.bytes;
    break;
  case ARGUMENTS_SIGNAL:
    arguments->signal = (int)numbers.signal;
    break;
  case ARGUMENTS_POLL_EVENTS:
    arguments->poll_events = (int)numbers.poll_events;
    break;
  case ARGUMENTS_TIMER:
    arguments->timeout_ms = numbers.timeout_ms;
    arguments->repeat_ms = numbers.repeat_ms;
    break;
  case ARGUMENTS_REPEAT:
  case ARGUMENTS_PATH_AND_REPEAT:
    arguments->repeat_ms = numbers.interval_ms;
    break;
  }
}

/* Memory that was never a handle must not bring a handle, or a loop, into being. */
static struct object *find_handle(struct model *model, struct call_operands *given) {
  struct object *handle = object_find(model, given->handle);
  if (handle && !is_request(handle->type))
    return handle;
  if (!saw_everything(model))
    return object_at(model, given->handle, given->handle_type, loop_at(model, given->loop));
  handle = handle ? NULL : ended_find(model, given->handle);
  if (handle && !is_request(handle->type))
    return handle;
  struct loop *loop;
  KEY_FIND(model->thread->process->loops, given->loop, loop);
  given->is_new_handle = true;
  return loop && given->handle_type && !given->is_closed
             ? object_new(model, given->handle, given->handle_type, loop)
             : NULL;
}

static void find_objects(struct model *model, struct call_span *call, const struct record *record) {
  enum role role = apis[call->api].role;
  unsigned type = (record->flags & ~CALL_ON_CLOSED) >> CALL_TYPE_SHIFT;
  struct call_operands *given = &call->operands;
  *given =
      (struct call_operands){.handle = record->call.handle,
                             .loop = record->call.loop,
                             .is_closed = record->flags & CALL_ON_CLOSED,
                             .server = call->api == API_uv_accept ? numbers_of(record).server : 0,
                             .handle_type = is_request(type) ? OBJECT_UNKNOWN : (uint8_t)type};
  struct object *object = NULL;
  struct loop *loop = NULL;
  if (given->handle && role != ROLE_INIT) {
    object = find_handle(model, given);
    loop = object ? object->loop : NULL;
  } else if (role != ROLE_LOOP_INIT) {
    object = role == ROLE_FOLLOW_UP ? object_find(model, record->call.request) : NULL;
    loop = loop_at(model, given->loop);
  }
  call->loop = HOLD(loop);
  if (role == ROLE_REQUEST) {
    call->handle = HOLD(object);
    call->object = create(model, call, record->call.request);
  } else {
    call->object = role == ROLE_INIT ? create(model, call, given->handle) : HOLD(object);
  }
}

static inline void emit_call(struct model *model, enum event_type type,
                             const struct call_span *call) {
  const struct listener *listener = model->listeners[type];
  if (!listener)
    return;
  const struct event event = {type, model->time, model->thread, .call = call};
  for (unsigned role = 1U << apis[call->api].role; listener; listener = listener->next)
    if (!(listener->skipped_roles & role))
      listener->handle(listener->view, &event);
}

void call_open(struct model *model, const struct record *record, const char *text) {
  unsigned api = record->flags & CALL_API_MASK;
  struct thread *thread = model->thread;
  if (api >= API_COUNT)
    return;
  thread->process->uses_libuv = true;
  /* A prompt comes before the calls that follow it. A runtime calls libuv for each piece of a line,
   * and so does a program that writes through libuv. */
  if (!thread->process->runtime && apis[api].arguments != ARGUMENTS_BYTES &&
      apis[api].arguments != ARGUMENTS_FD_AND_BYTES)
    output_flush(model);
  if (api == API_uv_run) {
    run_begin(model, record);
    return;
  }

  struct call_span *call = &span_open(model, SPAN_CALL, record->depth)->call;
  CLEAR_FACTS(call);
  call->api = api;
  call->site = code_of(model, record->call.site);
  call->callback = code_of(model, record->call.callback);
  call->script = users_script(thread->stack);
  call->synchronous = is_synchronous(api, record->call.callback);
  call->path = span_keep_text(&call->span, text, record->length);
  decode_arguments(&call->arguments, api, numbers_of(record));
  find_objects(model, call, record);
  emit_call(model, EVENT_CALL, call); /* while the call's stack is still the thread's */
  if (thread->stack)
    stack_attach(thread, call->object);
}

void call_close(struct model *model, struct call_span *call) {
  emit_call(model, EVENT_CALL_END, call);
  object_release(call->object);
  object_release(call->handle);
  loop_release(call->loop);
}

static bool keeps_old_callback(const struct object *handle) {
  return handle->active && (handle->type == OBJECT_IDLE || handle->type == OBJECT_PREPARE ||
                            handle->type == OBJECT_CHECK || handle->type == OBJECT_FS_POLL);
}

static void update_timer(struct object *timer, const struct call_span *call, uint64_t due) {
  if (call->api == API_uv_timer_start || call->api == API_uv_timer_set_repeat)
    timer->timer.repeat = call->arguments.repeat_ms;
  if (call->api == API_uv_timer_start || (call->api == API_uv_timer_again && timer->timer.repeat)) {
    timer->timer.timeout =
        call->api == API_uv_timer_start ? call->arguments.timeout_ms : timer->timer.repeat;
    timer->timer.armed_at = call->span.start;
    timer->timer.due = due;
    timer->asked = call->site;
  }
}

static void update_handle(struct object *handle, const struct call_span *call,
                          const struct record *record) {
  enum role role = apis[call->api].role;
  if (role == ROLE_CLOSE || (role == ROLE_START && !keeps_old_callback(handle))) {
    handle->api = call->api;
    handle->asked = call->site;
    handle->callback = call->callback;
  }
  if (call->api == API_uv_udp_recv_stop)
    handle->api = call->api;
  if (apis[call->api].arguments == ARGUMENTS_PATH ||
      apis[call->api].arguments == ARGUMENTS_PATH_AND_REPEAT)
    set_text(handle, call);
  if (handle->type == OBJECT_TIMER)
    update_timer(handle, call, record->ret.extra);
  handle->is_standard_stream |= (call->api == API_uv_pipe_open || call->api == API_uv_tty_init) &&
                                (call->arguments.fd == 1 || call->arguments.fd == 2);
  handle->started |= role == ROLE_START;
  handle->closing |= role == ROLE_CLOSE;
  handle->referenced = record->flags & RETURN_REF;
  /* A UDP handle is also active while it sends, but then its requests speak for it. */
  handle->active = record->flags & RETURN_ACTIVE &&
                   (handle->type != OBJECT_UDP || handle->api == API_uv_udp_recv_start);
}

static void update_loop(struct model *model, struct call_span *call, uint64_t new_address) {
  if (apis[call->api].role == ROLE_LOOP_INIT && !call->loop) {
    call->loop = loop_new(model, new_address, call->api == API_uv_default_loop);
    call->loop->references++;
    call->loop->created = call->site;
  } else if (!call->loop) {
    return;
  } else if (apis[call->api].role == ROLE_LOOP_CLOSE) {
    struct process *process = model->thread->process;
    loop_release(process->closed_loop);
    process->closed_loop = HOLD(call->loop);
    call->loop->closed_by = call->site;
    loop_end(model, call->loop);
  } else if (call->api == API_uv_loop_fork) {
    call->loop->is_inherited = false;
  } else if (call->api == API_uv_stop) {
    call->loop->stopped_by = call->site;
  }
}

void call_return(struct model *model, struct call_span *call, const struct record *record) {
  enum role role = apis[call->api].role;
  struct object *object = call->object;
  call->result = (int64_t)record->ret.result;
  if (call->api == API_uv_spawn)
    call->child_pid = (int)record->ret.extra;
  bool failed = call->result < 0;
  if (!failed && (call->api == API_uv_accept || apis[call->api].creates == OBJECT_CONNECT))
    peer_connect(model, call);
  if (!object) {
    if (!failed)
      update_loop(model, call, record->ret.extra);
  } else if (role == ROLE_FOLLOW_UP) {
    /* The end of a listing frees it, and a synchronous request holds nothing else. */
    bool is_freed = call->api == API_uv_fs_req_cleanup ||
                    (call->api == API_uv_fs_scandir_next && !object->callback);
    if (is_freed && object->ended)
      object_remove(model, object);
  } else if (role == ROLE_REQUEST) {
    object->uring = record->flags & RETURN_URING && !call->handle;
    if (call->handle && object->type == OBJECT_WRITE && !failed)
      call->handle->bytes = record->ret.extra;
    if (failed || call->synchronous)
      object_end(model, object);
    object->failed = failed;
    object->callback = failed ? NULL : object->callback;
    if (call->api == API_uv_fs_scandir && call->synchronous && call->result == 0)
      object_remove(model, object);
  } else if (!failed && call->api != API_uv_async_send) {
    update_handle(object, call, record);
  } else if (role == ROLE_INIT && call->api != API_uv_spawn) {
    /* A failed init makes no handle, except that a failed spawn's must still be closed. */
    object->failed = true;
    object_remove(model, object);
  }
}
