/* Gathers what an inspection saw. It keeps copies, since the model's objects end with the process.
 */
#include "views/inspection.h"

#include "findings/endings.h"

static char *copy_or_null(const char *text) {
  return text ? copy_text(text, strlen(text)) : NULL;
}

static struct shown_loop *loop_of(struct inspection_view *view, const struct seen *seen) {
  struct shown_loop *loop;
  KEY_FIND_OR_ADD(view->loops, seen->loop ? seen->loop->key : 0, loop);
  return loop;
}

/* A script cannot make these, so they matter to its author only while they keep the loop alive. */
static bool is_runtimes_own(const struct shown_handle *handle) {
  bool is_machinery = handle->type == OBJECT_ASYNC || handle->type == OBJECT_CHECK ||
                      handle->type == OBJECT_PREPARE || handle->type == OBJECT_IDLE ||
                      handle->type == OBJECT_TIMER;
  return (handle->callback && handle->callback->is_housekeeping) ||
         (is_machinery && !holds_loop(handle) && !is_users(handle->callback));
}

static void on_handle(void *view, const struct event *event) {
  const struct seen *seen = event->seen;
  const __typeof__(seen->record->seen_handle) *facts = &seen->record->seen_handle;
  struct shown_loop *loop = loop_of(view, seen);
  struct shown_handle *handle = ITEM_AT(loop->handles, loop->handle_capacity, loop->handle_count);
  loop->handle_count++;
  *handle = (struct shown_handle){(enum object_type)(facts->type % OBJECT_COUNT),
                                  seen->object ? seen->object->number : 0,
                                  (unsigned)facts->state,
                                  seen->record->flags,
                                  seen->object ? seen->object->callback : seen->function,
                                  (int)facts->fd,
                                  (int)facts->pid,
                                  (int)facts->signal,
                                  (int)facts->poll_events,
                                  (int64_t)facts->due_ms,
                                  facts->repeat_ms,
                                  facts->write_queue,
                                  seen->text.length ? copy_text(seen->text.bytes, seen->text.length)
                                                    : NULL,
                                  seen->object ? copy_or_null(seen->object->peer) : NULL};
  handle->is_hidden =
      handle->flags & SEEN_INTERNAL || (event->thread->process->runtime && is_runtimes_own(handle));
}

static void set_thread(struct shown_thread *thread, const struct event *event,
                       const struct code *function) {
  const struct seen *seen = event->seen;
  thread->tid = event->thread->tid;
  thread->flags = seen->record->flags;
  thread->function = function;
  buffer_clear(&thread->object);
  if (seen->object)
    append_object(&thread->object, seen->object);
  free(thread->stack);
  thread->stack = copy_telling_frames(seen->stack);
}

/* The user's innermost function; or else the callback. */
static void add_share(struct shown_loop *loop, const struct seen *seen, uint64_t ns) {
  const struct code *function = users_line_of_sample(seen);
  function = function ? function : seen->function;
  struct function_share *share;
  uint64_t key = function ? mix_bytes(*function->function == '(' ? (uint64_t)function->line : 1,
                                      function->function, strlen(function->function))
                          : 0;
  KEY_FIND_OR_ADD(
      loop->functions,
      function && function->file ? mix_bytes(key, function->file, strlen(function->file)) : key,
      share);
  share->function = function;
  share->ns += ns;
}

static void on_sample(void *view, const struct event *event) {
  const struct seen *seen = event->seen;
  const __typeof__(seen->record->seen_sample) *sample = &seen->record->seen_sample;
  struct shown_loop *loop = loop_of(view, seen);
  enum loop_activity activity = (enum loop_activity)(sample->state % ACTIVITY_COUNT);
  enum step step = (enum step)MIN(sample->step, STEP_NONE);
  loop->sampled_ns += sample->ns;
  loop->activity_ns[activity] += sample->ns;
  if (activity == ACTIVITY_WORKING)
    loop->phase_ns[step] += sample->ns;
  if (sample->ns && (activity == ACTIVITY_WORKING ||
                     (activity == ACTIVITY_OUTSIDE && users_line_inside_run(seen->stack))))
    add_share(loop, seen, sample->ns);
  if (loop->samples++ && activity == ACTIVITY_UNKNOWN && !seen->stack)
    return;
  loop->activity = activity;
  loop->step = step;
  loop->age_ns = sample->age_ns;
  loop->timeout_ms = (int)sample->timeout_ms;
  set_thread(&loop->thread, event, seen->function);
}

static void on_worker(void *context, const struct event *event) {
  struct inspection_view *view = context;
  const struct object *job = event->seen->object;
  struct shown_worker *worker = ITEM_AT(view->workers, view->worker_capacity, view->worker_count);
  view->worker_count++;
  set_thread(&worker->thread, event, job && job->type == OBJECT_WORK ? job->callback : NULL);
  worker->ns = event->seen->record->seen_worker.ns;
  worker->operation = job ? apis[job->api].name : NULL;
  worker->path = job ? copy_or_null(job->text) : NULL;
}

static int by_time(const struct function_share *a, const struct function_share *b) {
  return (a->ns < b->ns) - (a->ns > b->ns);
}

static void on_loop(void *context, const struct event *event) {
  struct inspection_view *view = context;
  const struct seen *seen = event->seen;
  const struct process *process = event->thread->process;
  struct shown_loop *loop = loop_of(view, seen);
  if (!seen->loop)
    return;
  view->pid = process->pid;
  view->version = process->version;
  view->runtime = process->runtime;
  append_command(buffer_clear(&view->command), process);
  memcpy(loop->name, seen->loop->name, sizeof loop->name);
  loop->is_default = seen->loop->is_default;
  loop->flags = seen->record->flags;
  loop->requests = seen->record->seen_loop.requests;
  loop->elapsed_ns = seen->record->seen_loop.ns;
  loop->cpu_ns = seen->record->seen_loop.cpu_ns;
  loop->iterations = seen->record->seen_loop.iterations;
  for (const struct object *object = seen->loop->objects; object; object = object->next) {
    loop->queued += is_pool_request(object->type) && !object->work.worker && !object->work.ended;
    loop->undelivered += is_pool_request(object->type) && object->work.ended;
  }
  /* A runtime's own loop has only housekeeping to do. A worker's has timers and immediates too. */
  loop->is_hidden = process->runtime && !loop->is_default && !loop->requests;
  for (size_t i = 0; i < loop->handle_count; i++)
    loop->is_hidden &= loop->handles[i].is_hidden && loop->handles[i].type != OBJECT_CHECK;
  HASH_SORT(loop->functions, by_time);
}

static void on_notice(void *context, const struct event *event) {
  struct inspection_view *view = context;
  if (view->notices.length > RECORD_MAX_TEXT)
    return;
  append_visible(&view->notices, event->message.text.bytes, event->message.text.length);
  append_bytes(&view->notices, "", 1);
}

struct inspection_view *inspection_view_new(struct model *model) {
  static const event_handler handlers[EVENT_COUNT] = {[EVENT_SEEN_HANDLE] = on_handle,
                                                      [EVENT_SEEN_SAMPLE] = on_sample,
                                                      [EVENT_SEEN_WORKER] = on_worker,
                                                      [EVENT_SEEN_LOOP] = on_loop,
                                                      [EVENT_NOTICE] = on_notice};
  struct inspection_view *view = NEW(struct inspection_view);
  model_listen(model, handlers, view);
  return view;
}

static void free_thread(struct shown_thread *thread) {
  buffer_free(&thread->object);
  free(thread->stack);
}

static void free_loop(struct shown_loop *loop) {
  for (size_t i = 0; i < loop->handle_count; i++) {
    free(loop->handles[i].text);
    free(loop->handles[i].peer);
  }
  free(loop->handles);
  free_thread(&loop->thread);
  TABLE_DESTROY(loop->functions, free);
  free(loop);
}

void inspection_view_free(struct inspection_view *view) {
  TABLE_DESTROY(view->loops, free_loop);
  for (size_t i = 0; i < view->worker_count; i++) {
    free_thread(&view->workers[i].thread);
    free(view->workers[i].path);
  }
  free(view->workers);
  buffer_free(&view->command);
  buffer_free(&view->notices);
  free(view);
}
