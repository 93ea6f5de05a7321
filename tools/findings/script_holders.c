/* Why a script does not exit: its own timers, servers and sockets, with the lines that made them.
 */
#include "findings/script_holders.h"

static void append_kept_alive(struct buffer *out, const struct loop *loop) {
  append_safe(out, loop->name);
  append(out, " is kept alive by ");
}

static void list_timer(struct checker *checker, const struct event *event, const struct loop *loop,
                       const struct task *timer, struct occurrence occurrence) {
  occurrence.site = task_place(timer);
  occurrence.group = OBJECT_COUNT + timer->kind;
  occurrence.time = timer->scheduled_at;
  occurrence.fix = event->thread->process->runtime->timer_fix;
  struct finding *finding = add_occurrence(checker, event, occurrence);
  if (!finding)
    return;
  append_kept_alive(&finding->message, loop);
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

bool list_script_timers(struct checker *checker, const struct event *event, const struct loop *loop,
                        struct occurrence occurrence) {
  bool has_any = false;
  for (const struct scheduled_task *entry = loop->runner->tasks; entry; entry = entry->hh.next) {
    if (is_timer_task(entry->task.kind) && entry->task.referenced) {
      list_timer(checker, event, loop, &entry->task, occurrence);
      has_any = true;
    }
  }
  return has_any;
}

bool list_script_holder(struct checker *checker, const struct event *event,
                        const struct object *holder, struct occurrence occurrence) {
  struct holder_words words = event->thread->process->runtime->name_holder(holder);
  if (!words.noun)
    return false;
  occurrence.site = holder->origin.site ? holder->origin.site : holder->created;
  occurrence.stack = holder->origin.site ? NULL : holder->stack;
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
  const struct code *dependency = holder->origin.dependency;
  if (dependency)
    add_related(finding, dependency, "a package made it");
  return true;
}

bool is_test_run(const struct model *model, const struct process *process) {
  /* A damaged recording can make a process its own ancestor. */
  for (int generation = 0; process && generation < 8; generation++) {
    if (process->runtime && process->runtime->runs_tests(process))
      return true;
    uint64_t parent = (uint64_t)process->parent;
    KEY_FIND(model->processes, parent, process);
  }
  return false;
}
