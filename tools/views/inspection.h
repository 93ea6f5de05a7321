/* What `uvtrace inspect` shows: each loop as it is now, what it holds, and where its time went. */
#pragma once

#include "event/inspection.h"
#include "model/model.h"

struct shown_handle {
  enum object_type type;
  uint64_t number;       /* 0 for one of libuv's own */
  unsigned state, flags; /* SAVED_* and SEEN_* */
  const struct code *callback;
  int fd, pid, signal, poll_events;
  int64_t due_ms;
  uint64_t repeat_ms, write_queue;
  char *text, *peer;
  bool is_hidden; /* libuv's or the runtime's own */
};

/* The share of one function in a loop's samples. */
struct function_share {
  uint64_t key;
  UT_hash_handle hh;
  const struct code *function;
  uint64_t ns;
};

/* What a thread was doing when it was last looked at. */
struct shown_thread {
  int tid;
  unsigned flags; /* STALL_* and SEEN_* */
  const struct code *function;
  struct buffer object; /* the name of the handle or request that it is for */
  struct stack *stack;
};

struct shown_loop {
  uint64_t key; /* its address */
  UT_hash_handle hh;
  char name[LABEL_MAX + 1];
  bool is_default, is_hidden;
  unsigned flags; /* SEEN_* */
  struct shown_thread thread;
  enum loop_activity activity;
  enum step step;
  uint64_t age_ns; /* of its clock */
  int timeout_ms;
  struct shown_handle *handles;
  size_t handle_count, handle_capacity;
  uint64_t requests, queued, undelivered;

  uint64_t samples, sampled_ns, activity_ns[ACTIVITY_COUNT], phase_ns[STEP_NONE + 1];
  struct function_share *functions;
  uint64_t elapsed_ns, cpu_ns, iterations;
};

struct shown_worker {
  struct shown_thread thread;
  uint64_t ns; /* for at least this long, or 0 */
  const char *operation;
  char *path;
};

struct inspection_view {
  int pid;
  unsigned version;
  const struct runtime *runtime;
  struct buffer command, notices; /* the notices each end with a NUL */
  struct shown_loop *loops;       /* NULL unless the records are an inspection's */
  struct shown_worker *workers;
  size_t worker_count, worker_capacity;
};

struct inspection_view *inspection_view_new(struct model *model);
void inspection_view_free(struct inspection_view *view);

static inline bool holds_loop(const struct shown_handle *handle) {
  return handle->state & SAVED_CLOSING ||
         (handle->state & SAVED_ACTIVE && handle->state & SAVED_REF);
}

static inline bool has_deadline(const struct shown_handle *handle) {
  return handle->type == OBJECT_TIMER && handle->state & SAVED_ACTIVE;
}

/* inspection_text.c and inspection_json.c; for after model_finish. */
void append_inspection_text(struct buffer *out, const struct inspection_view *view, bool all,
                            bool colour);
void append_inspected_loops(struct buffer *out, const struct inspection_view *view, bool all,
                            bool colour); /* without the heading */
void append_inspection_json(struct buffer *out, const struct inspection_view *view, bool all);

/* inspection_handles.c */
void append_shown_handles(struct buffer *out, const struct shown_loop *loop, bool all);
