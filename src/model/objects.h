/* Loops, and the objects on them: handles and requests. */
#pragma once

#include "base/memory.h"
#include "event/api.h"
#include "model/code.h"
#include "model/tasks.h"
#include "model/view_data.h"

struct loop {
  uint64_t key; /* its address */
  UT_hash_handle hh;
  unsigned references, number;
  bool is_default, is_closed;
  bool is_inherited; /* from the parent of a fork, and uv_loop_fork has not been called */
  char name[LABEL_MAX + 1];
  uint64_t iterations;
  const struct code *created, *stopped_by, *closed_by;
  const struct thread *runner; /* the thread that is in its uv_run, or NULL */
  struct object *objects;      /* open handles, and requests that have not ended */
  struct view_data view_data;
};

struct object {
  uint64_t key; /* its address */
  UT_hash_handle hh;
  uint64_t number; /* the 2 of timer#2 */
  unsigned references;
  uint8_t type; /* enum object_type */
  bool started, active, referenced, closing;
  bool ended;   /* libuv no longer holds it */
  bool removed; /* the model no longer finds it by its address */
  bool uring;   /* a request that went to io_uring, not to the pool */
  bool failed;  /* a request that ended with an error */
  bool is_standard_stream;
  bool is_channel;        /* a runtime's, for messages between processes */
  uint8_t late_callbacks; /* those that came after it had ended */
  uint8_t slot_count;     /* of its `view_data` */
  uint16_t api;           /* the function that last gave it something to do */
  struct loop *loop;
  struct object *handle;      /* of a request on a stream */
  const struct code *created; /* the call that made it */
  const struct code *asked;   /* the call of `api` */
  const struct code *callback;
  struct origin origin;
  struct stack *stack; /* of the call that made it, if one was taken */
  char *label;         /* from uvtrace_name */
  char *text;          /* its path or address */
  char *peer;          /* of a connection */
  char *waiting_peer;  /* of a listener's connection that has not had its uv_accept */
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
  uint64_t bytes;             /* of a write, or in a stream's write queue */
  struct object *prev, *next; /* in its loop */
  struct object *prev_in_process, *next_in_process;
  struct view_data view_data; /* only the slots of the views that there were when it was made */
};

/* The user's line that made it, even through a wrapper or a runtime; failing that, the call's. */
static inline const struct code *made_at(const struct object *object) {
  const struct code *const *frame =
      is_users(object->created) ? NULL : first_users_frame(object->stack);
  return object->origin.site ? object->origin.site : frame ? *frame : object->created;
}

/* A runtime often makes a stream's request later, when the script is no longer on the stack. The
 * user's line is then that of the stream. */
static inline const struct object *users_object(const struct object *object) {
  return is_users(made_at(object)) || !object->handle ? object : object->handle;
}

static inline bool keeps_loop_alive(const struct object *object) {
  return is_request(object->type) || object->closing || (object->active && object->referenced);
}

struct work_times {
  bool is_split; /* a worker was seen to run it; otherwise `running` is the total */
  uint64_t queued, running, delivery;
};

/* The times of a pool request that has come back at `now`. */
static inline struct work_times work_times(const struct object *request, uint64_t now) {
  if (!request->work.worker || request->work.ended < request->work.began)
    return (struct work_times){.running = now - request->created_at};
  return (struct work_times){true, request->work.began - request->created_at,
                             request->work.ended - request->work.began, now - request->work.ended};
}
