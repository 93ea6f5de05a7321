/* Tasks: the pieces of a script that a language runtime queues, and runs inside libuv's callbacks.
 * Recordings hold these numbers: only append. */
#pragma once

#include <stdbool.h>

/* X(id, name) */
#define TASK_KIND_MAP(X) \
  X(SCRIPT, "script") /* the top level of a file */ \
  X(TIMEOUT, "timeout") \
  X(INTERVAL, "interval") \
  X(IMMEDIATE, "immediate") \
  X(TICK, "tick") \
  X(PROMISE, "promise") /* a function that was attached to a promise */ \
  X(AWAIT, "promise")   /* the rest of a function, after an await */ \
  X(MICROTASK, "microtask") \
  X(IO, "callback") /* a function that is told of input, output or another event */ \
  /* The rest never run. Each waits for as long as what it stands for exists. */ \
  X(WORKER, "worker") /* a thread that the script started */ \
  X(SELF, "worker")   /* on that thread, with the WORKER's id */ \
  X(SERVER, "server") /* one whose socket another process has */

#define X(id, name) TASK_##id,
enum task_kind { TASK_KIND_MAP(X) TASK_KIND_COUNT };
#undef X

static inline const char *task_kind_name(enum task_kind kind) {
#define X(id, name) name,
  static const char *const names[] = {TASK_KIND_MAP(X)};
#undef X
  return names[kind];
}

enum task_state {
  TASK_WAITING, /* for its time, or for its promise to settle */
  TASK_QUEUED,  /* it runs when its queue is next drained */
  TASK_TAKEN,   /* it has left its queue to run. An interval waits on instead. */
  TASK_CANCELLED,
  TASK_STATE_COUNT
};

static inline bool is_timer_task(enum task_kind kind) {
  return kind == TASK_TIMEOUT || kind == TASK_INTERVAL;
}

static inline bool never_runs(enum task_kind kind) {
  return kind >= TASK_WORKER && kind <= TASK_SERVER;
}

/* The flags of SCHEDULE, TASK_CHANGE and TASK: an `enum task_kind`, an `enum task_state`, then: */
enum { TASK_KIND_MASK = 31, TASK_STATE_SHIFT = 5, TASK_STATE_MASK = 7 };
enum {
  TASK_UNREFERENCED = 1 << 8, /* the loop may end without it */
  TASK_NOTICED_LATE = 1 << 9, /* it was already running when it was first seen */
};

enum {
  ORIGIN_OF_NEXT = 1,    /* the call that comes next makes the object */
  ORIGIN_OF_CHANNEL = 2, /* it carries messages between processes; an earlier site stands */
};
