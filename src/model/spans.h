/* Spans: the calls, callbacks, runs and tasks that a thread is in the middle of.
 *
 * Each type begins with a `struct span`, which links it to the one around it. Any type can nest in
 * any other, so a further one needs only its own struct, a place in `union any_span`, and its
 * events. */
#pragma once

#include "base/buffer.h"
#include "model/objects.h"
#include "model/tasks.h"

enum span_type { SPAN_CALL, SPAN_CALLBACK, SPAN_RUN, SPAN_TASK };

struct span {
  _Alignas(16) enum span_type type;
  uint16_t depth; /* as in its records */
  bool returned;  /* at its end: false if a jump, an exit or the recording's end cut it off */
  uint64_t start, duration;
  uint64_t paused; /* waiting for the recorder; not part of the duration */
  uint64_t nested; /* spent in inner runs */
  struct span *parent;
  struct view_data view_data; /* a view must set its pointer when the span begins */

  /* The model reuses one piece of memory for each level of nesting. */
  struct span *next_level;
  struct buffer storage; /* for the text of whichever span is here */
};

/* Text from the program. It has no terminator, and may hold any bytes. */
struct text_slice {
  const char *bytes;
  size_t length;
};

/* Those that a function does not take are 0. */
struct call_arguments {
  int fd, target_fd;
  int signal, poll_events;
  uint64_t timeout_ms, repeat_ms;
  uint64_t bytes;
};

/* What a call was given, as the probe found it. In a program that breaks libuv's rules, this can
 * differ from the model's objects. */
struct call_operands {
  uint64_t handle, loop; /* addresses; the loop is the handle's, if there is one */
  uint64_t server;       /* of uv_accept */
  uint8_t handle_type;   /* OBJECT_UNKNOWN if its memory holds none */
  bool is_closed;        /* by the flags in its memory */
  bool is_new_handle;    /* no call that was seen had made it */
};

/* A call of a libuv function other than uv_run. */
struct call_span {
  struct span span;
  enum api api;
  bool synchronous; /* a pool function that does its work on this thread */
  const struct code *site;
  const struct code *script;   /* the user's script behind the call, if it is known */
  const struct code *callback; /* NULL where the user passed none */
  struct loop *loop;
  struct object *object;
  struct object *handle; /* of a request on a stream */
  struct call_operands operands;
  struct call_arguments arguments;
  struct text_slice path; /* or a network address */
  int64_t result;
  int child_pid; /* after uv_spawn */
};

/* What the recorder saw of a thread that overran. */
struct stall {
  unsigned flags;            /* STALL_*; 0 if no sample was taken */
  struct stack *stack;       /* the sample that stands for most of the time */
  struct text_slice problem; /* why there is no stack */
  uint64_t sampled_at;
  uint64_t lead;       /* of the user's function in `stack` over the others, in nanoseconds */
  uint64_t line_lead;  /* of the line in `stack` over that function's other lines */
  uint64_t state_lead; /* of computing or waiting, whichever `flags` has, over the other */
};

/* A callback from libuv, or a request's work on a pool worker. */
struct callback_span {
  struct span span;
  enum kind kind;
  bool is_phase_inferred;
  const struct code *function; /* NULL where the user passed none, and for libuv's own work */
  enum api asked_with;         /* the function that asked for it */
  const struct code *asked_at;
  struct object *object;
  struct object *handle; /* of a request on a stream */
  int64_t status;
  struct {
    uint64_t due_ms;   /* on libuv's clock */
    uint64_t armed_at; /* 0 for a repeat */
  } timer;
  uint64_t write_queue; /* for a write: the bytes queued on its stream, its own included */
  struct stall stall;
};

/* One uv_run. */
struct run_span {
  struct span span;
  struct loop *loop;
  const struct code *site;
  uv_run_mode mode;
  int result;
  bool resumed;     /* its beginning is not in the recording */
  bool was_running; /* the loop was in another uv_run already */
  uint64_t first_iteration;
  struct stack *stack; /* of a run inside another, if one was taken */
  struct run_span *outer_run;

  /* How far it has come. */
  bool in_iteration;
  bool is_lead;           /* in the timers pass before the first iteration */
  bool is_phase_inferred; /* nothing was seen in this phase */
  uint64_t iteration;
  enum step step;
  const struct order *body;  /* of an iteration */
  const struct order *order; /* `body`, or its lead */
  int cursor;                /* where `step` is in `order` */
};

/* A runtime's task, while it runs. */
struct task_span {
  struct span span;
  struct task task;
  bool is_start_inferred; /* it was already running when it was first seen */
};

union any_span {
  struct span span;
  struct call_span call;
  struct callback_span callback;
  struct run_span run;
  struct task_span task;
};

/* Each gives NULL for no span, and for one of another type. */
static inline const struct call_span *as_call(const struct span *span) {
  return span && span->type == SPAN_CALL ? (const struct call_span *)span : NULL;
}

static inline const struct callback_span *as_callback(const struct span *span) {
  return span && span->type == SPAN_CALLBACK ? (const struct callback_span *)span : NULL;
}

static inline const struct run_span *as_run(const struct span *span) {
  return span && span->type == SPAN_RUN ? (const struct run_span *)span : NULL;
}

static inline const struct task_span *as_task(const struct span *span) {
  return span && span->type == SPAN_TASK ? (const struct task_span *)span : NULL;
}

/* Without the runs that were nested in it. */
static inline uint64_t own_time(const struct span *span) {
  return span->duration - MIN(span->duration, span->nested);
}
