/* Checks for a script that ends by itself while one of its functions is still waiting. */
#include "findings/check.h"

#include <sys/wait.h>

static const struct rule rules[] = {
    {.code = "unsettled-await",
     .severity = SEVERITY_WARNING,
     .rank = RANK_ENDING,
     .fix = "Find the path on which that promise is neither resolved nor rejected; it is often an "
            "error that a callback ignores."},
};

/* Awaits that are probably meant to be left behind, by the code of their place or by their task. */
struct excuse {
  uint64_t key;
  UT_hash_handle hh;
};

static uint64_t task_key(const struct thread *thread, uint64_t id) {
  return mix((uint64_t)thread->tid, id);
}

static void add_excuse(struct checker *checker, uint64_t key) {
  struct excuse **excuses = checker->state, *excuse;
  KEY_FIND_OR_ADD(*excuses, key, excuse);
}

static bool has_excuse(const struct checker *checker, uint64_t key) {
  struct excuse *excuse;
  KEY_FIND(*(struct excuse **)checker->state, key, excuse);
  return excuse;
}

/* An await that has been resumed before is most likely a consumer, waiting for more work. */
static void on_task(void *view, const struct event *event) {
  const struct task *task = &event->task->task;
  if (task->kind == TASK_AWAIT && task->function)
    add_excuse(view, task->function->id);
}

/* One that was made straight after a timer is a sleep, and clearing the timer calls it off. */
static void on_task_change(void *view, const struct event *event) {
  const struct task *timer = event->scheduled;
  if (!is_timer_task(timer->kind) || timer->state != TASK_CANCELLED)
    return;
  const struct task *next = find_task(event->thread, timer->key + 1);
  if (next && next->kind == TASK_AWAIT && next->state == TASK_WAITING)
    add_excuse(view, task_key(event->thread, next->key));
}

/* A line that listens for a signal waits for what need never come. */
static void on_init(void *view, const struct event *event) {
  const struct object *handle = event->call->object;
  if (event->call->api == API_uv_signal_init && handle && handle->origin.site)
    add_excuse(view, line_key(handle->origin.site));
}

static bool is_excused(const struct checker *checker, const struct thread *thread,
                       const struct task *task) {
  const struct task *before = find_task(thread, task->key - 1);
  return has_excuse(checker, task->function->id) || has_excuse(checker, line_key(task->function)) ||
         has_excuse(checker, task_key(thread, task->key)) ||
         (before && is_timer_task(before->kind));
}

/* A script that calls exit, or fails, is in a task or a callback at the end. */
static bool ran_out_of_work(const struct thread *thread) {
  const struct process *process = thread->process;
  return process->has_run && !thread->top &&
         (process->ending == ENDING_GONE ||
          (process->ending == ENDING_STATUS && WIFEXITED(process->status)));
}

static void on_process_ending(void *view, const struct event *event) {
  const struct thread *thread = event->thread;
  if (!ran_out_of_work(thread))
    return;
  bool follows_excused = false;
  uint64_t last_id = 0;
  for (const struct scheduled_task *entry = thread->tasks; entry; entry = entry->hh.next) {
    const struct task *task = &entry->task;
    if (task->kind != TASK_AWAIT || task->state != TASK_WAITING || !is_users(task->function))
      continue;
    /* A caller awaits straight after the function that it called, and waits for the same reason. */
    follows_excused =
        is_excused(view, thread, task) || (follows_excused && task->key == last_id + 1);
    last_id = task->key;
    struct finding *finding = add_occurrence(view, event,
                                             (struct occurrence){.rule = &rules[0],
                                                                 .site = task->function,
                                                                 .is_note = follows_excused,
                                                                 .time = task->scheduled_at});
    if (!finding)
      continue;
    append(&finding->message, "The loop ran out of work while this await was still waiting, so the "
                              "program ended without running the rest of ");
    append_safe(&finding->message,
                *task->function->function == '(' ? "this code" : task->function->function);
    append(&finding->message, ". A pending promise does not keep the loop alive.");
  }
}

static void free_excuses(void *state) {
  TABLE_DESTROY(*(struct excuse **)state, free);
}

const struct checks await_checks = {RULES(rules), .call_roles = ROLE_BIT(INIT),
                                    .state_size = sizeof(struct excuse *),
                                    .free_state = free_excuses,
                                    .handlers = {
                                        [EVENT_CALL] = on_init,
                                        [EVENT_TASK] = on_task,
                                        [EVENT_TASK_CHANGE] = on_task_change,
                                        [EVENT_PROCESS_ENDING] = on_process_ending,
                                    }};
