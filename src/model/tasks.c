/* Follows a runtime's tasks through their queues, and opens a span for each that runs. */
#include "model/internal.h"

/* Nothing says when a promise that will never settle is collected, so the oldest are forgotten. */
enum { AWAITING_MAX = 1 << 16 };

static struct scheduled_task *find(const struct model *model, uint64_t id) {
  struct scheduled_task *scheduled;
  KEY_FIND(model->thread->tasks, id, scheduled);
  return scheduled;
}

static bool awaits_promise(const struct task *task) {
  return task->state == TASK_WAITING && (task->kind == TASK_PROMISE || task->kind == TASK_AWAIT);
}

static void set_state(struct model *model, struct scheduled_task *scheduled,
                      enum task_state state) {
  struct thread *thread = model->thread;
  thread->awaiting_count -= awaits_promise(&scheduled->task);
  scheduled->task.state = state;
  thread->awaiting_count += awaits_promise(&scheduled->task);
  EMIT(model, EVENT_TASK_CHANGE, .scheduled = &scheduled->task);
  if (state == TASK_TAKEN || state == TASK_CANCELLED) {
    KEY_REMOVE(thread->tasks, scheduled);
    free(scheduled);
  }
}

static void forget_older_half(struct model *model) {
  struct thread *thread = model->thread;
  struct scheduled_task *scheduled, *next;
  HASH_ITER (hh, thread->tasks, scheduled, next)
    if (thread->awaiting_count > AWAITING_MAX / 2 && awaits_promise(&scheduled->task))
      set_state(model, scheduled, TASK_CANCELLED);
}

static void apply_flags(struct model *model, struct scheduled_task *scheduled, unsigned flags) {
  unsigned state = flags >> TASK_STATE_SHIFT & TASK_STATE_MASK;
  scheduled->task.referenced = !(flags & TASK_UNREFERENCED);
  set_state(model, scheduled, state < TASK_STATE_COUNT ? state : TASK_CANCELLED);
}

void task_schedule(struct model *model, const struct record *record) {
  unsigned kind = record->flags & TASK_KIND_MASK;
  if (kind >= TASK_KIND_COUNT || find(model, record->schedule.id))
    return;
  struct scheduled_task *scheduled = NEW(struct scheduled_task);
  scheduled->task = (struct task){.key = record->schedule.id,
                                  .kind = kind,
                                  .state = TASK_QUEUED,
                                  .site = code_of(model, record->schedule.site),
                                  .function = code_of(model, record->schedule.function),
                                  .delay_ms = record->schedule.delay_ms,
                                  .scheduled_at = model->time};
  scheduled->key = record->schedule.id;
  KEY_ADD(model->thread->tasks, scheduled);
  apply_flags(model, scheduled, record->flags);
  if (model->thread->awaiting_count > AWAITING_MAX)
    forget_older_half(model);
}

void task_change(struct model *model, const struct record *record) {
  struct scheduled_task *scheduled = find(model, record->task_change.id);
  if (scheduled)
    apply_flags(model, scheduled, record->flags);
}

/* A task that was noticed late began after the one before it, and within its callback. */
static void infer_start(const struct thread *thread, struct task_span *running) {
  const struct callback_span *callback = as_callback(running->span.parent);
  if (!callback)
    return;
  running->span.start = MAX(callback->span.start, thread->last_task_end);
  running->task.site = callback->object->origin.site;
}

void task_open(struct model *model, const struct record *record) {
  unsigned kind = record->flags & TASK_KIND_MASK;
  if (kind >= TASK_KIND_COUNT)
    return;
  output_flush(model);
  struct scheduled_task *scheduled = find(model, record->task.id);
  struct task task = scheduled ? scheduled->task : (struct task){.kind = kind};
  if (scheduled && task.kind != TASK_INTERVAL)
    set_state(model, scheduled, TASK_TAKEN);
  if (record->task.function)
    task.function = code_of(model, record->task.function);
  task.state = TASK_TAKEN;

  struct task_span *running = &span_open(model, SPAN_TASK, record->depth)->task;
  running->task = task;
  running->is_start_inferred = record->flags & TASK_NOTICED_LATE;
  if (running->is_start_inferred)
    infer_start(model->thread, running);
  EMIT(model, EVENT_TASK, .task = running);
}

void task_close(struct model *model, struct task_span *running) {
  output_flush(model);
  model->thread->last_task_end = model->time;
  EMIT(model, EVENT_TASK_END, .task = running);
}

void tasks_forget(struct thread *thread) {
  TABLE_DESTROY(thread->tasks, free);
  thread->awaiting_count = 0;
}

void origin_set(struct model *model, const struct record *record) {
  struct origin origin = {code_of(model, record->origin.site),
                          code_of(model, record->origin.dependency)};
  struct object *object = object_find(model, record->origin.object);
  bool is_of_channel = record->flags & ORIGIN_OF_CHANNEL;
  if (record->flags & ORIGIN_OF_NEXT) {
    model->thread->next_origin = origin;
  } else if (object) {
    object->origin = is_of_channel && object->origin.site ? object->origin : origin;
    object->is_channel |= is_of_channel;
  }
}

/* With no script on the stack, a runtime is carrying on what one began: it accepts a connection for
 * a server, or takes the next step in reading a file. */
void origin_attach(struct thread *thread, struct object *object) {
  const struct callback_span *callback = as_callback(thread->top->parent);
  bool carries_on =
      callback && ((callback->kind == KIND_CONNECTION && object->type == callback->object->type) ||
                   (callback->kind == KIND_FS && object->type == OBJECT_FS));
  object->origin =
      thread->next_origin.site || !carries_on ? thread->next_origin : callback->object->origin;
  thread->next_origin = (struct origin){0};
  /* A package may do after an await what the user's line asked of it. */
  const struct task_span *running = as_task(thread->top->parent);
  if (running && object->origin.site && !is_users(object->origin.site) &&
      is_users(running->task.site))
    object->origin = (struct origin){running->task.site, object->origin.site};
}
