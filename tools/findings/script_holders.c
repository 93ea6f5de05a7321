/* Why a script does not exit: its own timers, servers and sockets, with the lines that made them.
 */
#include "findings/script_holders.h"

#include "findings/endings.h"

/* A damaged recording can make a process or a thread its own ancestor. */
enum { GENERATIONS_MAX = 8 };

static void append_kept_alive(struct buffer *out, const struct loop *loop) {
  append_safe(out, loop->name);
  append(out, " is kept alive by ");
}

static void describe_timer(struct finding *finding, const struct task *timer) {
  append(&finding->message, timer->kind == TASK_INTERVAL ? "an interval of " : "a timeout of ");
  append_count(&finding->message, timer->delay_ms);
  append(&finding->message, " ms");
  if (timer->function && *timer->function->function != '(') {
    append(&finding->message, ", which runs ");
    append_safe(&finding->message, timer->function->function);
  }
  append(&finding->message, ".");
  if (timer->site && is_users(timer->function) && timer->function->line != timer->site->line)
    add_related(finding, timer->function, "its callback");
}

static void list_task(struct checker *checker, const struct event *event, const struct loop *loop,
                      const struct task *task, struct occurrence occurrence) {
  const struct runtime *runtime = event->thread->process->runtime;
  occurrence.site = task_place(task);
  occurrence.group = OBJECT_COUNT + task->kind;
  occurrence.time = task->scheduled_at;
  struct holder_words words = is_timer_task(task->kind)
                                  ? (struct holder_words){.fix = runtime->timer_fix}
                                  : runtime->name_holding_task(task->kind);
  occurrence.fix = task->kind == TASK_SERVER && occurrence.is_note ? LISTENER_ADVICE : words.fix;
  struct finding *finding = add_occurrence(checker, event, occurrence);
  if (!finding)
    return;
  append_kept_alive(&finding->message, loop);
  if (words.noun)
    append_format(&finding->message, "%s.", words.noun);
  else
    describe_timer(finding, task);
}

struct listed_tasks list_script_tasks(struct checker *checker, const struct event *event,
                                      const struct loop *loop, struct occurrence occurrence) {
  struct listed_tasks listed = {0};
  for (const struct scheduled_task *entry = loop->runner->tasks; entry; entry = entry->hh.next) {
    enum task_kind kind = entry->task.kind;
    if ((is_timer_task(kind) || never_runs(kind)) && entry->task.referenced) {
      list_task(checker, event, loop, &entry->task, occurrence);
      listed.has_workers |= kind == TASK_WORKER;
      listed.has_timers |= kind != TASK_WORKER; /* a timer stands in for a server */
    }
  }
  return listed;
}

bool stands_for_tasks(const struct object *holder, struct listed_tasks listed) {
  if (holder->type == OBJECT_TIMER)
    return listed.has_timers && !holder->origin.site;
  return listed.has_workers && holder->type == OBJECT_ASYNC && holder->created &&
         holder->created->is_housekeeping;
}

bool list_script_holder(struct checker *checker, const struct event *event,
                        const struct object *holder, struct occurrence occurrence) {
  struct holder_words words = event->thread->process->runtime->name_holder(holder);
  if (!words.noun)
    return false;
  struct origin origin = users_object(holder)->origin;
  occurrence.site = origin.site ? origin.site : holder->created;
  occurrence.stack = origin.site || holder->is_channel ? NULL : holder->stack;
  occurrence.group = (uintptr_t)words.noun;
  occurrence.time = holder->created_at;
  occurrence.fix = occurrence.fix ? occurrence.fix : words.fix;
  struct finding *finding = add_occurrence(checker, event, occurrence);
  if (!finding)
    return true;
  append_kept_alive(&finding->message, holder->loop);
  append_format(&finding->message, "%s (", words.noun);
  append_object(&finding->message, holder);
  append(&finding->message, holder->text ? ", " : "");
  append_safe(&finding->message, holder->text ? holder->text : "");
  append(&finding->message, ").");
  add_related(finding, origin.dependency, "a package made it");
  return true;
}

/* The thread that started this one as a worker, and its task for it. NULL if there is none. */
static const struct thread *find_starter(const struct thread *worker, const struct task **task) {
  const struct scheduled_task *self = worker->tasks; /* it is the first that a worker records */
  if (!self || self->task.kind != TASK_SELF)
    return NULL;
  for (const struct thread *other = worker->process->threads; other; other = other->hh.next) {
    *task = find_task(other, self->key);
    if (*task && (*task)->kind == TASK_WORKER)
      return other;
  }
  return NULL;
}

bool is_unreferenced_worker(const struct thread *thread) {
  const struct task *task;
  for (int generation = 0; generation < GENERATIONS_MAX && (thread = find_starter(thread, &task));
       generation++)
    if (!task->referenced)
      return true;
  return false;
}

bool is_test_run(const struct model *model, const struct process *process) {
  for (int generation = 0; process && generation < GENERATIONS_MAX; generation++) {
    if (process->runtime && process->runtime->runs_tests(process))
      return true;
    uint64_t parent = (uint64_t)process->parent;
    KEY_FIND(model->processes, parent, process);
  }
  return false;
}
