/* The short way from the probe to a model. It serves a call, a callback or a wait of the loop that
 * this thread fed last, when nothing else is waiting to be done. feed.c serves all records. */
#include "library/feed.h"
#include "library/guard.h"
#include "library/labels.h"
#include "probe/host.h"

void feed_held_call(void) {
  const uv_loop_t *loop = feeder.held_loop;
  feeder.held_loop = NULL;
  if (loop)
    hand_out(loop, &feeder.held_call, NULL);
}

static inline bool is_usual_loop(const uv_loop_t *loop) {
  return loop && loop == feeder.usual_loop && !feeder.busy_watch;
}

/* Hooks hear of a call when it returns, so both its records can be fed under one lock. That would
 * be wrong if a worker needed the first meanwhile. */
bool hold_usual_call(const uv_loop_t *loop, uint64_t header, const uint64_t *fields) {
  struct record *call = &feeder.held_call;
  if (UNLIKELY(!is_usual_loop(loop) || feeder.held_loop))
    return false;
  memcpy(call, &header, sizeof header);
  const struct api_info *info = &apis[call->flags & CALL_API_MASK];
  if (UNLIKELY(info->role < ROLE_INIT || is_pool_request(info->creates)))
    return false;
  for (unsigned i = 0; i < record_fields[RECORD_CALL]; i++)
    call->field[i] = fields[i];
  call->time = clock_now();
  feeder.held_loop = loop;
  return true;
}

/* Whether the watch is as this thread's last record left it, and nothing is waiting for it. */
static inline bool is_up_to_date(const struct watch *watch) {
  return !((watch->turn ^ feeder.turn) |
           atomic_load_explicit(&watch->sends.has_any, memory_order_relaxed) |
           atomic_load_explicit(&labels_serial, memory_order_relaxed) |
           (watch->unloads ^ atomic_load_explicit(&probe.unloads, memory_order_relaxed)));
}

ALWAYS_INLINE void name_and_add(const struct watch *watch, struct record *record) {
  if (LIKELY(namer_try_common_record(watch->namer, record)))
    model_add_record(watch->model, record, NULL);
  else
    namer_add_record(watch->namer, record, NULL);
}

/* A function of its own, since the one that sets a guard keeps nothing in registers. */
__attribute__((noinline)) static void add_after_held_call(struct record *record) {
  const struct watch *watch = feeder.busy_watch;
  if (feeder.held_loop) {
    feeder.held_loop = NULL;
    name_and_add(watch, &feeder.held_call);
  }
  name_and_add(watch, record);
}

bool feed_usual_record(const uv_loop_t *loop, struct record *record) {
  if (UNLIKELY(!is_usual_loop(loop)))
    return false;
  record->time = time_of(record);
  NEXT(pthread_mutex_lock)(&feeder.last_watch->lock);
  if (UNLIKELY(!is_up_to_date(feeder.last_watch))) {
    pthread_mutex_unlock(&feeder.last_watch->lock);
    return false;
  }
  int error = *feeder.error;
  struct outside_hooks outside = enter_hooks();
  feeder.busy_watch = feeder.last_watch;
  bool has_memory;
  GUARD_MEMORY(has_memory, add_after_held_call(record));
  if (UNLIKELY(!has_memory))
    tell_lack_of_memory(feeder.busy_watch, record);
  feeder.busy_watch = NULL;
  watch_unlock(feeder.last_watch);
  leave_hooks(outside);
  *feeder.error = error;
  return true;
}
