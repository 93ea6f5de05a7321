/* Takes in the state that save.c wrote. */
#include "model/internal.h"
#include "model/saved.h"

static void restore_loop(struct model *model, const struct record *record, const char *text) {
  struct loop *loop = loop_new(model, record->saved_loop.address, record->flags & SAVED_DEFAULT);
  loop->is_inherited = record->flags & SAVED_INHERITED;
  loop->number = (unsigned)record->saved_loop.number;
  loop->iterations = record->saved_loop.iterations;
  loop->created = code_of(model, record->saved_loop.site);
  loop->stopped_by = code_of(model, record->saved_loop.stopped_by);
  if (record->length)
    snprintf(loop->name, sizeof loop->name, "%.*s", (int)record->length, text);
}

static void restore_object(struct model *model, const struct record *record, const char *text) {
  const __typeof__(record->saved_object) *saved = &record->saved_object;
  if (saved->type >= OBJECT_COUNT || saved->api >= API_COUNT)
    return;
  uint64_t *count = &model->thread->process->counts[saved->type], made = *count;
  struct object *object =
      object_new(model, saved->address, (enum object_type)saved->type, loop_at(model, saved->loop));
  struct object *handle = is_request(object->type) ? object_find(model, saved->handle) : NULL;
  object->handle = handle && !is_request(handle->type) ? HOLD(handle) : NULL;
  object->number = saved->number ? saved->number : object->number;
  *count = MAX(made, object->number);
  object->api = (uint16_t)saved->api;
  object->created = code_of(model, saved->created);
  object->asked = code_of(model, saved->asked);
  object->callback = code_of(model, saved->callback);
  object->created_at = MIN(saved->created_at, model->time);
  object->bytes = saved->bytes;
  object->active = record->flags & SAVED_ACTIVE;
  object->referenced = record->flags & SAVED_REF;
  object->closing = record->flags & SAVED_CLOSING;
  object->uring = record->flags & SAVED_URING;
  object->started = record->flags & SAVED_STARTED;
  object->is_standard_stream = record->flags & SAVED_STANDARD_STREAM;
  object->failed = record->flags & SAVED_FAILED;
  if (object->type == OBJECT_TIMER) {
    object->timer.due = saved->due;
    object->timer.repeat = saved->repeat;
  }
  size_t label = record->length ? strnlen(text, record->length) : 0;
  if (label)
    object_label(model, object->key, text, label);
  if (label + 1 < record->length)
    object->text = copy_text(text + label + 1, record->length - label - 1);
  stack_attach(model->thread, object);
  if (record->flags & SAVED_ENDED)
    object_end(model, object);
}

static void restore_progress(struct model *model, const struct record *record) {
  struct object *object = object_find(model, record->saved_progress.object);
  if (object && object->type == OBJECT_TIMER) {
    object->timer.timeout = record->saved_progress.timeout;
    object->timer.armed_at = MIN(record->saved_progress.armed_at, model->time);
  } else if (object && is_pool_request(object->type)) {
    object->work.began = MIN(record->saved_progress.began, model->time);
    object->work.ended = MIN(record->saved_progress.ended, model->time);
    object->work.worker = (unsigned)record->saved_progress.worker;
  }
}

static void restore_thread(struct thread *thread, const struct record *record) {
  struct process *process = thread->process;
  thread->number = (unsigned)record->saved_thread.number;
  thread->worker = (unsigned)record->saved_thread.worker;
  process->thread_count = (unsigned)record->saved_thread.threads;
  process->worker_count = (unsigned)record->saved_thread.workers;
  process->default_loop_count = (unsigned)record->saved_thread.default_loops;
  process->uses_libuv = record->flags & SAVED_USES_LIBUV;
  process->has_run = record->flags & SAVED_HAS_RUN;
}

/* The object at this address, or NULL, with a reference for the caller. */
static struct object *hold_object(struct model *model, uint64_t address) {
  struct object *object = address ? object_find(model, address) : NULL;
  (void)HOLD(object);
  if (object && address == REMOVED_OBJECT_ADDRESS)
    object_remove(model, object);
  return object;
}

static void restore_call(struct model *model, const struct record *record, const char *text) {
  const __typeof__(record->saved_call) *saved = &record->saved_call;
  struct saved_arguments given;
  if (record->flags >= API_COUNT || record->flags == API_uv_run || record->length < sizeof given)
    return;
  memcpy(&given, text, sizeof given);
  struct call_span *call = &span_open(model, SPAN_CALL, record->depth)->call;
  CLEAR_FACTS(call);
  call->span.start = MIN(saved->start, model->time);
  call->span.paused = saved->paused;
  call->api = record->flags;
  call->site = code_of(model, saved->site);
  call->callback = code_of(model, saved->callback);
  call->script = code_of(model, saved->script);
  call->synchronous = is_synchronous(call->api, saved->callback);
  call->path = span_keep_text(&call->span, text + sizeof given, record->length - sizeof given);
  call->arguments = (struct call_arguments){.fd = given.fd,
                                            .target_fd = given.target_fd,
                                            .signal = given.signal,
                                            .poll_events = given.poll_events,
                                            .timeout_ms = given.timeout_ms,
                                            .repeat_ms = given.repeat_ms,
                                            .bytes = given.bytes};
  struct loop *loop = loop_at(model, saved->loop);
  call->loop = HOLD(loop);
  call->object = hold_object(model, saved->object);
  call->handle = hold_object(model, saved->handle);
  enum role role = apis[call->api].role;
  if (!call->object && (role == ROLE_INIT || role == ROLE_REQUEST)) { /* views count on one */
    call->object = object_new(model, saved->object, apis[call->api].creates, loop);
    call->object->references++;
  }
  EMIT(model, EVENT_CALL, .call = call);
}

static void restore_callback(struct model *model, const struct record *record) {
  const __typeof__(record->saved_callback) *saved = &record->saved_callback;
  unsigned kind = record->flags & ENTER_KIND_MASK;
  if (kind >= KIND_COUNT || saved->asked_with >= API_COUNT)
    return;
  spans_close(model, record->depth, false);
  struct object *object = hold_object(model, saved->object);
  if (!object || (runs_on_worker(kind) && object->type != kinds[kind].object)) {
    object_release(object);
    return;
  }
  struct callback_span *callback = &span_open(model, SPAN_CALLBACK, record->depth)->callback;
  CLEAR_FACTS(callback);
  callback->span.start = MIN(saved->start, model->time);
  callback->span.paused = saved->paused;
  callback->span.nested = saved->nested;
  callback->kind = kind;
  callback->is_phase_inferred = record->flags & ENTER_INFERRED;
  callback->function = code_of(model, saved->function);
  callback->asked_with = (enum api)saved->asked_with;
  callback->asked_at = code_of(model, saved->asked_at);
  callback->object = object;
  callback->handle = hold_object(model, saved->handle);
  callback->status = (int64_t)saved->status;
  callback->timer.due_ms = saved->due;
  callback->timer.armed_at = MIN(saved->armed_at, model->time);
  callback->write_queue = saved->write_queue;
  if (runs_on_worker(kind))
    EMIT(model, EVENT_WORK_BEGIN, .callback = callback);
  if (!runs_on_worker(kind) || callback->function)
    EMIT(model, EVENT_CALLBACK, .callback = callback);
}

static void restore_poll(struct model *model, const struct record *record) {
  const __typeof__(record->saved_poll) *saved = &record->saved_poll;
  struct thread *thread = model->thread;
  if (!thread->run || thread->run->step != STEP_POLL || saved->reason > REASON_IO)
    return;
  poll_flush(model);
  thread->poll = (struct poll){.is_open = true,
                               .is_waiting = record->flags & SAVED_WAITING,
                               .continues = record->flags & SAVED_CONTINUES,
                               .reason = (enum poll_reason)saved->reason,
                               .state = (unsigned)saved->state,
                               .waits = 1,
                               .interruptions = (unsigned)saved->interruptions,
                               .timeout = (int)saved->timeout,
                               .events = (int)saved->events,
                               .start = MIN(saved->start, model->time),
                               .end = MIN(saved->end, model->time),
                               .wait_start = MIN(saved->wait_start, model->time),
                               .duration = saved->duration,
                               .cause = hold_object(model, saved->cause)};
  EMIT(model, EVENT_WAIT, .span = NULL); /* to views, this is the first wait */
  thread->poll.waits = (unsigned)MAX(MIN(saved->waits, INT32_MAX), 1);
}

/* The text is the fields of a record that the child inherits, and then that record's text. */
static void restore_fork(struct model *model, const struct record *record, const char *text) {
  const __typeof__(record->saved_fork) *saved = &record->saved_fork;
  if (saved->type >= RECORD_COUNT || saved->type == RECORD_SAVED_FORK ||
      saved->field_count > record->length / sizeof(uint64_t))
    return;
  size_t size = saved->field_count * sizeof(uint64_t);
  struct record kept = {(uint16_t)saved->type, (uint16_t)saved->depth, (uint16_t)saved->flags,
                        (uint16_t)(record->length - size), model->time};
  memcpy(kept.field, text, MIN(size, sizeof kept.field));
  struct fork *fork;
  KEY_FIND_OR_ADD(model->forks, saved->key, fork);
  append_bytes(&fork->records, &kept, sizeof kept);
  append_bytes(&fork->records, text + size, kept.length);
}

void restore(struct model *model, const struct record *record, const char *text) {
  struct process *process = model->thread->process;
  if (record->type == RECORD_SAVED_LOOP)
    restore_loop(model, record, text);
  else if (record->type == RECORD_SAVED_OBJECT)
    restore_object(model, record, text);
  else if (record->type == RECORD_SAVED_RUN)
    run_restore(model, record);
  else if (record->type == RECORD_SAVED_PROGRESS)
    restore_progress(model, record);
  else if (record->type == RECORD_SAVED_THREAD)
    restore_thread(model->thread, record);
  else if (record->type == RECORD_SAVED_CALL)
    restore_call(model, record, text);
  else if (record->type == RECORD_SAVED_CALLBACK)
    restore_callback(model, record);
  else if (record->type == RECORD_SAVED_POLL)
    restore_poll(model, record);
  else if (record->type == RECORD_SAVED_FORK)
    restore_fork(model, record, text);
  else if (record->type == RECORD_SAVED_COUNT && record->flags < OBJECT_COUNT)
    process->counts[record->flags] = record->saved_count.count;
  else if (record->type == RECORD_SAVED_COUNT && record->flags == SAVED_COUNT_OF_LOOPS)
    process->loop_count = (unsigned)record->saved_count.count;
}
