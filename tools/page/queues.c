/* A runtime's queues of tasks, each in the order in which its tasks will run. */
#include "page/parts.h"
#include "text/words.h"

enum { LISTED_MAX = 8, NAME_SHOWN = 60 };

enum queue { QUEUE_TICKS, QUEUE_MICROTASKS, QUEUE_IMMEDIATES, QUEUE_TIMERS, QUEUE_UNSETTLED };
enum { QUEUE_COUNT = QUEUE_UNSETTLED + 1 };

static const struct {
  const char *name, *joining;
} queue_words[QUEUE_COUNT] = {
    [QUEUE_TICKS] = {"Ticks", "joins the tick queue, which is emptied before the microtasks"},
    [QUEUE_MICROTASKS] = {"Microtasks",
                          "joins the microtask queue, which is emptied before the loop goes on"},
    [QUEUE_IMMEDIATES] = {"Immediates", "joins the immediates, which run in the check phase"},
    [QUEUE_TIMERS] = {"Timers", "waits for its time, and will run in a timers phase"},
    [QUEUE_UNSETTLED] = {"Waiting for a promise", "waits until its promise is settled"},
};

/* The model's table is in the order of scheduling, and a promise's task is queued later than that.
 */
struct queues {
  struct scheduled_task *tasks[QUEUE_COUNT];
};

static enum queue queue_of(enum task_kind kind, enum task_state state) {
  return is_timer_task(kind)      ? QUEUE_TIMERS
         : kind == TASK_TICK      ? QUEUE_TICKS
         : kind == TASK_IMMEDIATE ? QUEUE_IMMEDIATES
         : state == TASK_WAITING  ? QUEUE_UNSETTLED
                                  : QUEUE_MICROTASKS;
}

struct queues *queues_new(void) {
  return NEW(struct queues);
}

void queues_free(struct queues *queues) {
  for (int i = 0; queues && i < QUEUE_COUNT; i++)
    TABLE_DESTROY(queues->tasks[i], free);
  free(queues);
}

bool queues_change(struct queues *queues, const struct task *task) {
  if (never_runs(task->kind))
    return false;
  bool has_left = task->state == TASK_TAKEN || task->state == TASK_CANCELLED;
  int to = has_left ? -1 : (int)queue_of(task->kind, task->state);
  struct scheduled_task *entry = NULL;
  for (int from = 0; from < QUEUE_COUNT && !entry; from++) {
    KEY_FIND(queues->tasks[from], task->key, entry);
    if (entry && from == to)
      return false;
    if (entry)
      KEY_REMOVE(queues->tasks[from], entry);
  }
  free(entry);
  if (!has_left) {
    entry = NEW(struct scheduled_task);
    *entry = (struct scheduled_task){task->key, .task = *task};
    KEY_ADD(queues->tasks[to], entry);
  }
  return true;
}

static void append_task_name(struct buffer *out, const struct task *task) {
  append_task_function(out, task->kind, task->function);
  if (!is_timer_task(task->kind))
    return;
  append(out, task->kind == TASK_INTERVAL ? " (every " : " (after ");
  append_count(out, task->delay_ms);
  append(out, " ms)");
}

void append_queues(struct buffer *out, const struct page *page, const struct queues *queues) {
  struct buffer name = {0};
  json_begin_array(out, NULL);
  for (int i = 0; i < QUEUE_COUNT; i++) {
    const struct scheduled_task *entry = queues->tasks[i];
    if (i != QUEUE_TIMERS && !page->has_all_queues)
      continue;
    json_begin_object(out, NULL);
    json_word(out, "name", queue_words[i].name);
    json_uint(out, "count", HASH_COUNT(entry));
    json_begin_array(out, "first");
    for (int listed = 0; entry && listed < LISTED_MAX; listed++, entry = entry->hh.next) {
      append_task_name(buffer_clear(&name), &entry->task);
      json_shortened(out, NULL, &name, NAME_SHOWN);
    }
    json_end_array(out);
    json_end_object(out);
  }
  json_end_array(out);
  buffer_free(&name);
}

void append_queue_step(struct buffer *out, struct page *page, const struct task *task) {
  struct buffer words = {0};
  bool is_cancelled = task->state == TASK_CANCELLED;
  append_format(&words, "%s %s: ",
                is_cancelled                 ? "cancels"
                : task->state == TASK_QUEUED ? "queues"
                                             : "schedules",
                task_kind_name(task->kind));
  append_task_name(&words, task);
  json_shortened(out, "text", &words, TEXT_SHOWN);
  append_format(buffer_clear(&words), "This %s %s.", task_noun(task->kind),
                is_cancelled ? "is cancelled, so it will not run"
                             : queue_words[queue_of(task->kind, task->state)].joining);
  json_buffer(out, "why", &words);
  append_source_place(out, page, task_place(task));
  buffer_free(&words);
}
