/* The model: turns records into processes, loops, iterations, phases and objects, in one pass.
 * It holds only what is alive. Views read it, through a table of handlers. */
#pragma once

#include "base/buffer.h"
#include "event/api.h"
#include "event/record.h"

enum { MODEL_VIEWS = 3, MODEL_LISTENERS = 8, STALL_NS = 50000000 };

/* A place in the program. `file` is NULL without debug information. */
struct code {
  uint32_t id;
  int line;
  unsigned flags; /* NAME_* */
  const char *function, *file, *module;
  const char *words; /* what this means to a Node user, or NULL */
  bool is_plumbing;  /* Node's own housekeeping */
  uint16_t length;
  char text[];
};

struct stack {
  unsigned count;
  const struct code *frames[];
};

struct loop {
  uint64_t key; /* its address */
  unsigned references, number;
  bool is_default, is_closed;
  bool is_inherited; /* from the parent of a fork, and uv_loop_fork has not been called */
  char name[LABEL_MAX + 1];
  uint64_t iterations;
  const struct code *created, *stopped_by;
  struct thread *runner;
  struct object *objects; /* open handles, and requests that have not ended */
  void *view[MODEL_VIEWS];
  UT_hash_handle hh;
};

struct object {
  uint64_t key; /* its address */
  uint64_t number;
  unsigned references;
  uint8_t type;
  bool started, active, referenced, closing, ended, removed, uring;
  bool is_standard_stream;
  bool failed;  /* a request that ended with an error */
  uint16_t api; /* the call that last gave it something to do */
  struct loop *loop;
  struct object *handle; /* of a request on a stream */
  const struct code *created, *asked, *callback;
  struct stack *stack;
  char *label, *text; /* the text is a path or an address */
  uint64_t created_at;
  union {
    struct {
      uint64_t due, repeat;       /* in libuv's milliseconds */
      uint64_t timeout, armed_at; /* of a start that has not fired yet */
    } timer;
    struct {
      uint64_t began, ended;
      unsigned worker; /* from 1; 0 if none was seen to run it */
    } work;
  };
  uint64_t bytes; /* to write, or in a stream's write queue */
  void *view[MODEL_VIEWS];
  struct object *prev, *next;
  UT_hash_handle hh;
};

enum span_type { SPAN_CALL, SPAN_CALLBACK, SPAN_RUN };

/* Something that a thread is in the middle of. */
struct span {
  enum span_type type;
  uint16_t depth, api; /* for a callback, the function that asked for it */
  uint8_t kind;
  bool returned, inferred, synchronous;
  uint64_t start, duration;
  uint64_t paused;             /* waiting for the recorder; not part of the duration */
  uint64_t nested;             /* spent in inner runs */
  const struct code *site;     /* of the call, or of the call that asked for the callback */
  const struct code *script;   /* the user's JavaScript function behind a call, if it is known */
  const struct code *callback; /* NULL where the user passed none */
  struct loop *loop;
  struct object *object, *handle;
  /* A call's facts. For a timer's callback, when it was due and when it was started; for a
   * write's, `b` is the size of its stream's queue. */
  uint64_t a, b, extra;
  int64_t result;
  struct buffer text;
  struct stall {
    unsigned flags; /* STALL_*; with STALL_NO_STACK, `text` says why */
    struct stack *stack;
    uint64_t sampled_at, lead;
  } stall;

  /* A run. */
  uv_run_mode mode;
  bool resumed; /* its beginning is not in the recording */
  bool in_iteration, is_lead;
  bool outer_runner; /* the loop was running already */
  const struct order *order, *body;
  int cursor;
  enum step step;
  uint64_t iteration, first_iteration;

  struct span *outer_run;

  void *view[MODEL_VIEWS];
  struct span *parent, *spare_child;
};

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
  bool is_open, is_waiting;
  bool continues; /* callbacks of this poll phase came before it */
  enum poll_reason reason;
  unsigned state, waits, interruptions;
  int timeout, events;
  uint64_t start, end, wait_start, duration;
  struct object *cause;
};

struct thread {
  uint64_t key;
  int tid;
  unsigned number, worker; /* from 1, within the process; `number` is 0 for unplaced output */
  struct process *process;
  struct span *top, *run, *spare;
  struct poll poll;
  struct stack *stack; /* of the call that comes next */
  struct buffer output[2];
  void *view[MODEL_VIEWS];
  UT_hash_handle hh;
};

enum ending { ENDING_NONE, ENDING_STATUS, ENDING_GONE, ENDING_EXEC, ENDING_UNSEEN };

struct process {
  uint64_t key;
  int pid, parent;
  unsigned number, flags; /* PROCESS_* */
  unsigned version, libuv_flags;
  bool uses_libuv, has_run;
  enum ending ending;
  int status; /* from wait, with ENDING_STATUS */
  struct buffer identity;
  const char *program;
  uint64_t counts[OBJECT_COUNT];
  unsigned loop_count, default_loop_count, thread_count, worker_count;
  struct thread *threads;
  struct loop *loops;
  struct object *objects, *last_found;
  struct object *uncleaned; /* file requests that have ended and await uv_fs_req_cleanup */
  size_t uncleaned_count;
  size_t open[2]; /* how many handles, and how many requests */
  struct label *labels;
  void *view[MODEL_VIEWS];
  UT_hash_handle hh;
};

enum event_type {
  EVENT_LIBUV,
  EVENT_PROCESS_ENDING, /* everything is still as the process left it */
  EVENT_PROCESS_END,
  EVENT_THREAD_END,
  EVENT_LOOP_END,
  EVENT_RUN,
  EVENT_RUN_END,
  EVENT_ITERATION,
  EVENT_ITERATION_END,
  EVENT_PHASE, /* `flags` is 1 if something was seen in it */
  EVENT_CALLBACK,
  EVENT_TIMER,   /* with EVENT_CALLBACK, for a timer's */
  EVENT_WRITTEN, /* with EVENT_CALLBACK, for a write's */
  EVENT_CALLBACK_END,
  EVENT_CALL,
  EVENT_CALL_END,
  EVENT_WAIT,
  EVENT_POLL,
  EVENT_WORK_BEGIN,
  EVENT_WORK_END,
  EVENT_DELIVERY,  /* a pool request has come back to its loop */
  EVENT_REPLACED,  /* the call is about to reuse the object's memory */
  EVENT_UNCLEANED, /* a file request will never get its uv_fs_req_cleanup */
  EVENT_OUTPUT,    /* one line; `flags` is OUTPUT_* */
  EVENT_MARK,
  EVENT_NOTICE,
  EVENT_LOST,
  EVENT_SOURCE, /* the path, a NUL, and the bytes from offset `count` */
  EVENT_COUNT
};

struct event {
  enum event_type type;
  unsigned flags;
  uint64_t time, count;
  struct thread *thread;
  struct span *span;
  struct object *object;
  struct loop *loop;
  const char *text;
  size_t length;
};

typedef void (*event_handler)(void *view, const struct event *event);

struct model {
  uint64_t origin, time, stall_ns, lost;
  bool is_window; /* the recording keeps only its end */
  struct buffer command;
  struct code **codes;
  size_t code_count, code_capacity;
  unsigned process_count;
  void *views[MODEL_VIEWS];
  struct process *processes;
  struct thread *thread;
  int pid, tid;
  struct fork *forks;
  struct listener {
    event_handler handle;
    void *view;
  } listeners[EVENT_COUNT][MODEL_LISTENERS + 1];
};

struct model *model_new(void);
void model_free(struct model *model);

void model_listen(struct model *model, const event_handler handlers[EVENT_COUNT], void *view);

/* Listens, and returns the index of this view's own place in the `view` arrays. */
unsigned model_add_view(struct model *model, const event_handler handlers[EVENT_COUNT], void *view);

void model_remove_view(struct model *model, unsigned slot);

/* A `record_sink`. It copes with any sequence of records. */
void model_add_record(void *model, const struct record *record, const char *text);

/* Ends whatever is still open, as of `time` if that is later than the last record. */
void model_finish(struct model *model, uint64_t time);

/* Writes the records from which another model could go on. */
void model_save(const struct model *model, struct record_sink sink);

static inline uint64_t since_origin(const struct model *model, uint64_t time) {
  return time - MIN(time, model->origin);
}

static inline bool is_users(const struct code *code) {
  return code && !(code->flags & NAME_INSTALLED);
}

/* The innermost frame of the user's own code, or NULL. */
static inline const struct code *const *first_users_frame(const struct stack *stack) {
  for (unsigned i = 0; stack && i < stack->count; i++)
    if (is_users(stack->frames[i]))
      return &stack->frames[i];
  return NULL;
}

/* Without the runs that were nested in it. */
static inline uint64_t own_time(const struct span *span) {
  return span->duration - MIN(span->duration, span->nested);
}

/* For an event about a callback: uv_walk's and a worker's belong to no phase. */
static inline bool is_in_phase(const struct event *event) {
  const struct span *run = event->thread->run;
  return run && run->step != STEP_NONE && kinds[event->span->kind].step != STEP_NONE;
}

static inline bool keeps_loop_alive(const struct object *object) {
  return is_request(object->type) || object->closing || (object->active && object->referenced);
}

/* The innermost callback that the thread is in, or NULL. */
static inline struct span *current_callback(const struct thread *thread) {
  struct span *span = thread->top;
  while (span && span->type == SPAN_CALL)
    span = span->parent;
  return span && span->type == SPAN_CALLBACK ? span : NULL;
}
