/* What hooks, lines and both kinds of JSON say about a call, a callback or a task. */
#pragma once

#include "model/spans.h"

struct span_summary {
  const char *function;     /* the libuv function, or the callback; NULL for no callback */
  const char *kind;         /* of a callback */
  const struct code *place; /* where the call was made, or where the callback is */
  const struct object *object, *handle;
  struct text_slice path;
  int64_t result;  /* a return value, or a callback's status */
  bool has_result; /* some kinds of callback have no status */
  bool is_timed;   /* its duration is worth showing: most calls return at once */
};

static inline struct span_summary summarize_call(const struct call_span *call) {
  return (struct span_summary){.function = apis[call->api].name,
                               .place = call->site,
                               .object = call->object,
                               .handle = call->handle,
                               .path = call->path,
                               .result = call->result,
                               .has_result = true,
                               .is_timed = call->synchronous || call->api == API_uv_spawn};
}

static inline struct span_summary summarize_callback(const struct callback_span *callback) {
  return (struct span_summary){.function = callback->function ? callback->function->function : NULL,
                               .kind = kinds[callback->kind].name,
                               .place = callback->function,
                               .object = callback->object,
                               .handle = callback->handle,
                               .result = callback->status,
                               .has_result = kinds[callback->kind].status != STATUS_NONE,
                               .is_timed = callback->function != NULL};
}

static inline struct span_summary summarize_task(const struct task_span *running) {
  const struct task *task = &running->task;
  return (struct span_summary){.function = task->function ? task->function->function : NULL,
                               .kind = task_kind_name(task->kind),
                               .place = task_place(task),
                               .is_timed = true};
}
