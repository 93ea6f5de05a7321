/* Processes, their threads, and a thread's wait in poll. */
#pragma once

#include "model/spans.h"

/* Why poll had its timeout. All but the last two give a timeout of 0. */
enum poll_reason {
  REASON_NOWAIT,
  REASON_STOPPED,
  REASON_CLOSING,
  REASON_PENDING,
  REASON_NOT_ALIVE,
  REASON_IDLE,
  REASON_TIMER_DUE,
  REASON_READY,
  REASON_MORE_EVENTS,
  REASON_ONCE,
  REASON_UNKNOWN,
  REASON_TIMER,
  REASON_IO,
};

/* The waits of a poll phase that have no callback between them. */
struct poll {
  bool is_open;    /* it has begun, and views have not been told of its end */
  bool is_waiting; /* the thread is in the kernel now */
  bool continues;  /* callbacks of this poll phase came before it */
  enum poll_reason reason;
  unsigned state; /* LOOP_* */
  unsigned waits, interruptions;
  int timeout, events;
  uint64_t start, end, wait_start, duration;
  struct object *cause; /* the handle behind `reason` */
};

/* Whether the thread slept. A poll that finds events ready returns at once, whatever its timeout.
 */
static inline bool poll_waited(const struct poll *poll) {
  enum { SYSTEM_CALL_NS = 10000 };
  return poll->timeout != 0 && (!poll->events || poll->duration > SYSTEM_CALL_NS);
}

/* Where a thread was when the recorder looked. */
struct snapshot {
  int tid, awaited;
  unsigned flags; /* STALL_* and SNAPSHOT_* */
  uint64_t time;
  struct stack *stack; /* may be NULL */
  struct snapshot *next;
};

struct thread {
  uint64_t key;
  UT_hash_handle hh;
  int tid;
  unsigned number, worker; /* from 1, within the process; `number` is 0 for unplaced output */
  struct process *process;
  struct span *top;         /* the innermost open span */
  struct run_span *run;     /* the innermost open run */
  struct span *first_level; /* the memory of the outermost span */
  struct poll poll;
  uint64_t progressed_at;     /* when a call, a callback or a wait last began or ended */
  struct snapshot *snapshots; /* from when it was last quiet: its own, then other threads' */
  struct stack *stack;        /* of the call that comes next */
  struct scheduled_task *tasks;
  uint64_t last_task_end;
  struct origin next_origin; /* of the object that is made next */
  size_t awaiting_count;     /* of those, how many wait for a promise */
  char *accepted_peer;       /* for the connection callback that comes next */
  struct buffer output[2];   /* unfinished lines of standard output and error */
  struct view_data view_data;
};

enum ending {
  ENDING_NONE,
  ENDING_STATUS, /* it ended, and its status is known */
  ENDING_GONE,   /* it ended, and only its parent knows how */
  ENDING_EXEC,
  ENDING_UNSEEN, /* the recording ends first */
};

enum { RECENT_OBJECT_BITS = 7 };

struct process {
  uint64_t key;
  UT_hash_handle hh;
  int pid, parent;
  unsigned number, flags;        /* PROCESS_* */
  const struct runtime *runtime; /* NULL for a program that is not a known runtime */
  unsigned version, libuv_flags;
  bool uses_libuv, has_forked;
  bool has_run;         /* its main thread has called uv_run */
  bool was_interrupted; /* with ENDING_STATUS: Ctrl-C or the like came first */
  int handled_signal;   /* that of the last signal callback, or 0 */
  enum ending ending;
  int status;             /* from wait, with ENDING_STATUS */
  struct buffer identity; /* the text of its PROCESS record */
  const char *program;
  uint64_t counts[OBJECT_COUNT]; /* of the objects made so far */
  unsigned loop_count, default_loop_count, thread_count, worker_count;
  struct thread *threads;
  struct loop *loops;
  struct object *objects; /* all that can be found by their address, the oldest first */
  /* Most objects are short-lived. So each is put in `recent`, and goes into `older` only when
   * another takes its place. */
  struct object *recent[1 << RECENT_OBJECT_BITS], *older;
  struct object *uncleaned; /* file requests that have ended and await uv_fs_req_cleanup */
  size_t uncleaned_count;
  struct object **ended;    /* see ended.c */
  struct loop *closed_loop; /* the last one that uv_loop_close ended */
  size_t open_handles, open_requests;
  struct label *labels; /* names for objects that have not been made yet */
  struct view_data view_data;
};

static inline size_t recent_object_place(uint64_t address) {
  return address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_OBJECT_BITS);
}

static inline struct object *process_find_object(const struct process *process, uint64_t address) {
  struct object *object = process->recent[recent_object_place(address)];
  if (!object || object->key != address)
    KEY_FIND(process->older, address, object);
  return object;
}

/* One that is waiting or queued, or NULL. */
static inline const struct task *find_task(const struct thread *thread, uint64_t id) {
  struct scheduled_task *scheduled;
  KEY_FIND(thread->tasks, id, scheduled);
  return scheduled ? &scheduled->task : NULL;
}

/* The innermost callback that the thread is in, unless a uv_run is inside that. */
static inline const struct callback_span *current_callback(const struct thread *thread) {
  const struct span *span = thread->top;
  while (span && span->type != SPAN_CALLBACK && span->type != SPAN_RUN)
    span = span->parent;
  return as_callback(span);
}
