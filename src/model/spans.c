/* Keeps each thread's stack of open spans. */
#include "model/internal.h"

union any_span *span_open(struct model *model, enum span_type type, uint16_t depth) {
  struct thread *thread = model->thread;
  if (thread->top && thread->top->depth >= depth)
    spans_close(model, depth, false);
  struct span **level = thread->top ? &thread->top->next_level : &thread->first_level;
  struct span *span = *level ? *level : (*level = &NEW(union any_span)->span);
  span->type = type;
  span->depth = depth;
  span->start = model->time;
  span->returned = false;
  span->duration = span->paused = span->nested = 0;
  span->parent = thread->top;
  thread->top = span;
  return (union any_span *)span;
}

struct text_slice span_keep_text(struct span *span, const char *text, size_t length) {
  if (!length)
    return (struct text_slice){"", 0};
  append_bytes(buffer_clear(&span->storage), text, length);
  return (struct text_slice){span->storage.data, length};
}

static void close_innermost(struct model *model, bool returned) {
  struct span *span = model->thread->top;
  union any_span *typed = (union any_span *)span;
  uint64_t elapsed = model->time - span->start;
  span->returned = returned;
  span->duration = elapsed - MIN(elapsed, span->paused);
  switch (span->type) {
  case SPAN_CALL:
    call_close(model, &typed->call);
    break;
  case SPAN_CALLBACK:
    callback_close(model, &typed->callback);
    break;
  case SPAN_RUN:
    run_close(model, &typed->run);
    break;
  case SPAN_TASK:
    task_close(model, &typed->task);
    break;
  }
  model->thread->top = span->parent;
  if (span->parent) {
    span->parent->paused += span->paused;
    span->parent->nested += span->type == SPAN_RUN ? span->duration : span->nested;
  }
}

/* A runtime need not end its last task: that returns with the callback around it. */
void spans_close(struct model *model, unsigned depth, bool returned) {
  for (const struct span *span; (span = model->thread->top) && span->depth >= depth;)
    close_innermost(model, returned && (span->depth == depth || as_task(span)));
}

void span_return(struct model *model, const struct record *record) {
  spans_close(model, record->depth + 1U, false);
  union any_span *top = (union any_span *)model->thread->top;
  if (!top || top->span.depth != record->depth)
    return;
  if (top->span.type == SPAN_CALL)
    call_return(model, &top->call, record);
  else if (top->span.type == SPAN_RUN)
    top->run.result = (int)record->ret.result;
  else
    return;
  close_innermost(model, true);
}

void spans_free(struct thread *thread) {
  for (struct span *span = thread->first_level, *next; span; span = next) {
    next = span->next_level;
    buffer_free(&span->storage);
    free(span);
  }
}
