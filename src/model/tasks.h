/* A runtime's tasks, from when they are scheduled until they run. */
#pragma once

#include "base/memory.h"
#include "event/tasks.h"
#include "model/code.h"

struct task {
  uint64_t key; /* unique within its thread; 0 for one that was never scheduled */
  enum task_kind kind;
  enum task_state state;
  bool referenced;
  const struct code *site;     /* where it was scheduled, or NULL */
  const struct code *function; /* what it runs, or NULL */
  uint64_t delay_ms;           /* of a timeout or an interval */
  uint64_t scheduled_at;
};

/* A thread's table of the tasks that are waiting or queued, the oldest first. */
struct scheduled_task {
  uint64_t key; /* the task's id */
  UT_hash_handle hh;
  struct task task;
};

/* The line of a script that had its runtime make a handle or a request. */
struct origin {
  const struct code *site;       /* NULL if it is not known */
  const struct code *dependency; /* the line of a package through which `site` did so, or NULL */
};

/* Where it was scheduled or, failing that, where its function is. */
static inline const struct code *task_place(const struct task *task) {
  return task->site ? task->site : task->function;
}
