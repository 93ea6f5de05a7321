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
    HASH_DEL(thread->tasks, scheduled);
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

void task_open(struct model *model, const struct record *record) {
  unsigned kind = record->flags & TASK_KIND_MASK;
  if (kind >= TASK_KIND_COUNT)
    return;
  output_flush(model);
  struct task task = {.key = record->task.id,
                      .kind = kind,
                      .state = TASK_TAKEN,
                      .site = code_of(model, record->task.site),
                      .function = code_of(model, record->task.function)};
  struct scheduled_task *scheduled = find(model, task.key);
  if (scheduled) {
    task.delay_ms = scheduled->task.delay_ms;
    task.scheduled_at = scheduled->task.scheduled_at;
    if (kind != TASK_INTERVAL)
      set_state(model, scheduled, TASK_TAKEN);
  }
  struct task_span *running = &span_open(model, SPAN_TASK, record->depth)->task;
  running->task = task;
  EMIT(model, EVENT_TASK, .task = running);
}

void task_close(struct model *model, struct task_span *running) {
  output_flush(model);
  EMIT(model, EVENT_TASK_END, .task = running);
}

void tasks_forget(struct thread *thread) {
  TABLE_DESTROY(thread->tasks, free);
  thread->awaiting_count = 0;
}

void origin_set(struct model *model, const struct record *record) {
  struct object *object = object_find(model, record->origin.object);
  if (!object)
    return;
  object->origin = code_of(model, record->origin.site);
  object->dependency = code_of(model, record->origin.dependency);
}
