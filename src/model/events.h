/* Events: what the model tells its views. */
#pragma once

#include "event/hazard.h"
#include "model/process.h"

/* Grouped by the member of `struct event` that they set. */
enum event_type {
  /* None: the subject is the thread, its poll or its process. */
  EVENT_LIBUV,
  EVENT_PROCESS_ENDING, /* everything is still as the process left it */
  EVENT_PROCESS_END,
  EVENT_THREAD_END,
  EVENT_WAIT, /* a wait of poll begins */
  EVENT_POLL, /* its waits are over */

  /* run */
  EVENT_RUN,
  EVENT_RUN_END,
  EVENT_ITERATION,
  EVENT_ITERATION_END,
  EVENT_PHASE,

  /* callback */
  EVENT_CALLBACK,
  EVENT_TIMER,    /* follows EVENT_CALLBACK, for a timer's */
  EVENT_WRITTEN,  /* follows EVENT_CALLBACK, for a write's */
  EVENT_DELIVERY, /* follows EVENT_CALLBACK, for a pool request's */
  EVENT_CALLBACK_END,
  EVENT_WORK_BEGIN, /* on a pool worker; a work_cb is a callback too */
  EVENT_WORK_END,

  /* call */
  EVENT_CALL,
  EVENT_CALL_END,

  /* task */
  EVENT_TASK,
  EVENT_TASK_END,

  /* scheduled: it is new, or its state has changed. After TAKEN or CANCELLED it is freed. */
  EVENT_TASK_CHANGE,

  /* loop */
  EVENT_LOOP_END,

  /* object */
  EVENT_REPLACED,  /* the thread's innermost span is about to reuse the object's memory */
  EVENT_UNCLEANED, /* a file request will never get its uv_fs_req_cleanup */

  /* message */
  EVENT_OUTPUT, /* one line */
  EVENT_MARK,
  EVENT_NOTICE,

  /* hazard */
  EVENT_HAZARD,

  /* crash */
  EVENT_CRASH,

  /* mistake; it comes from a view that checks rules, not from the model */
  EVENT_MISTAKE,

  /* gc: a pause has just ended */
  EVENT_GC,

  /* sample */
  EVENT_SAMPLE,

  /* seen, in the order of their records */
  EVENT_SEEN_HANDLE,
  EVENT_SEEN_SAMPLE,
  EVENT_SEEN_WORKER,
  EVENT_SEEN_LOOP,

  /* lost */
  EVENT_LOST,

  /* source; the thread may be NULL */
  EVENT_SOURCE,
  EVENT_COUNT
};

struct event {
  enum event_type type;
  uint64_t time;
  const struct thread *thread;
  union {
    const struct span *span; /* the common part of any of the next four */
    const struct run_span *run;
    const struct callback_span *callback;
    const struct call_span *call;
    const struct task_span *task;
    const struct task *scheduled;
    const struct loop *loop;
    const struct object *object;
    struct {
      struct text_slice text;
      unsigned flags;                    /* OUTPUT_* */
      const struct print_origin *origin; /* with OUTPUT_LATE, if it is known */
    } message;
    const struct hazard *hazard;
    const struct seen *seen;
    const struct crash *crash;
    const struct mistake *mistake;
    struct {
      uint64_t duration;
      bool is_major;
    } gc;
    const struct script_sample *sample;
    uint64_t lost; /* how many records */
    const struct source_part *source;
  };
};

/* Its stack, if one was taken, is the thread's. See event/hazard.h. */
struct hazard {
  enum hazard_type type;
  unsigned flags; /* HAZARD_OF_* */
  const struct code *site;
  const struct object *object; /* NULL for a loop's, and if there is none at its address */
  const struct loop *loop;     /* its own, or its object's; may be NULL */
  uint64_t other, value;
};

/* A signal that ends a process unless a handler recovers. The thread is still where it came. */
struct crash {
  int signal, code, sender; /* from its siginfo_t, as is `address` */
  unsigned flags;           /* CRASH_* */
  uint64_t address;
  struct text_slice message; /* such as a failed assertion */
  const struct stack *stack; /* may be NULL */
};

/* A rule that the program has just broken. */
struct mistake {
  const char *code, *severity;
  const struct code *site;
  struct text_slice message; /* safe for a terminal */
};

/* Where the recorder found a thread that runs scripts. */
struct script_sample {
  const struct stack *stack; /* empty while it is in the runtime's own code */
  uint64_t stands_for;       /* nanoseconds; 0 for one that was taken because of a stall */
  enum task_kind queue;      /* TASK_TICK or TASK_MICROTASK while it drains one of these */
  uint64_t progress;         /* changes from one task of that queue to the next */
};

/* What `uvtrace inspect` saw of a process that it did not start. See event/inspection.h. */
struct seen {
  const struct record *record; /* for its flags and its numbers */
  const struct loop *loop;     /* any of these can be NULL */
  const struct object *object;
  const struct code *function;
  const struct stack *stack;
  struct text_slice text;
};

struct source_part {
  struct text_slice path, text;
  uint64_t offset; /* of the text in the file */
};

typedef void (*event_handler)(void *view, const struct event *event);

/* For an event about a callback: uv_walk's and a worker's belong to no phase. */
static inline bool is_in_phase(const struct event *event) {
  const struct run_span *run = event->thread->run;
  return run && run->step != STEP_NONE && kinds[event->callback->kind].step != STEP_NONE;
}
