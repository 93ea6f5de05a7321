/* Crashes, and the snapshots that show where a quiet thread is. */
#include "model/internal.h"

void snapshots_free(struct thread *thread) {
  struct snapshot *snapshot, *next;
  LL_FOREACH_SAFE (thread->snapshots, snapshot, next) {
    free(snapshot->stack);
    free(snapshot);
  }
  thread->snapshots = NULL;
}

void snapshot_add(struct model *model, const struct record *record, const char *text) {
  enum { SNAPSHOTS_MAX = 256 };
  struct thread *thread = model->thread;
  struct stack *stack =
      record->flags & STALL_NO_STACK ? NULL : stack_of(model, text, record->length);
  if (record->flags & SNAPSHOT_OF_CRASH) {
    free(thread->stack);
    thread->stack = stack;
    return;
  }
  int tid = (int)(record->snapshot.tid & INT32_MAX), count;
  struct snapshot *snapshot;
  LL_COUNT(thread->snapshots, snapshot, count);
  unsigned flags = record->flags;
  const struct snapshot *last = thread->snapshots;
  if (flags & SNAPSHOT_RESUMED && last && last->tid == tid)
    flags |= last->flags & (SNAPSHOT_POLLS | SNAPSHOT_SYNCHRONISES);
  if (tid == thread->tid || count == SNAPSHOTS_MAX)
    snapshots_free(thread);
  snapshot = NEW(struct snapshot);
  *snapshot = (struct snapshot){tid, (int)(record->snapshot.awaited & INT32_MAX), flags,
                                model->time, stack};
  LL_APPEND(thread->snapshots, snapshot);
}

void crash_add(struct model *model, const struct record *record, const char *text) {
  struct thread *thread = model->thread;
  struct crash crash = {.signal = (int)(record->crash.signal & 0x7f),
                        .code = (int)record->crash.code,
                        .sender = (int)(record->crash.sender & INT32_MAX),
                        .flags = record->flags,
                        .address = record->crash.address,
                        .message = {record->length ? text : "", record->length},
                        .stack = thread->stack};
  output_flush(model);
  EMIT(model, EVENT_CRASH, .crash = &crash);
  free(thread->stack);
  thread->stack = NULL;
}
