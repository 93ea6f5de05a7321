/* Takes each record from the probe to the model of its loop's watch. */
#include "library/feed.h"

#include "library/guard.h"
#include "library/labels.h"

#include <errno.h>
#include <unistd.h>

extern void __tsan_init(void) __attribute__((weak));

THREAD_LOCAL struct feeder feeder;

int thread_id(void) {
  return feeder.tid ? feeder.tid : (feeder.tid = gettid());
}

void forget_thread_id(void) {
  feeder.tid = 0;
  feeder.usual_loop = NULL;
}

static void select_thread(struct watch *watch, int tid) {
  if (watch->tid == tid)
    return;
  watch->tid = tid;
  model_add_record(
      watch->model,
      &(struct record){.type = RECORD_THREAD, .thread = {(uint64_t)watch->pid, (uint64_t)tid}},
      NULL);
}

static void name_and_add(struct watch *watch, int tid, struct record *record, const char *text) {
  unsigned unloads = *probe_link->unloads;
  if (watch->unloads != unloads)
    namer_forget_modules(watch->namer);
  watch->unloads = unloads;
  select_thread(watch, tid);
  namer_add_record(watch->namer, record, text);
}

void feed_record(struct watch *watch, int tid, struct record record, const char *text) {
  name_and_add(watch, tid, &record, text);
}

/* The greatest depth puts each call inside whatever its thread has open by now. */
static void feed_send(struct watch *watch, const struct send *send) {
  struct record call = {
      .type = RECORD_CALL,
      .depth = UINT16_MAX,
      .flags = API_uv_async_send | OBJECT_ASYNC << CALL_TYPE_SHIFT,
      .time = send->time,
      .call = {.site = send->site, .loop = (uintptr_t)watch->loop, .handle = send->handle}};
  feed_record(watch, send->tid, call, NULL);
  feed_record(watch, send->tid, (struct record){.type = RECORD_RETURN, .depth = UINT16_MAX}, NULL);
}

static void feed_sends(struct watch *watch) {
  struct sends *sends = &watch->sends;
  size_t count = sends_take(sends);
  /* They count as lost until they are fed, in case memory runs out. */
  for (size_t i = 0; i < count; i++)
    sends->lost += sends->taken[i].count;
  for (struct send *send = sends->taken; send < sends->taken + count; send++) {
    for (; watch->model && send->count; send->count--) {
      feed_send(watch, send);
      sends->lost--;
    }
  }
  uint64_t lost = atomic_exchange(&sends->lost, 0);
  if (lost)
    tell_loss(watch, lost, "too many different calls of uv_async_send came between two events");
}

static bool ends_something(const struct record *record) {
  return record->type == RECORD_RETURN || record->type == RECORD_LEAVE ||
         record->type == RECORD_WAKE || record->type == RECORD_MARK;
}

/* A new model reads the loop's handles, so it begins on the thread that runs the loop, outside any
 * callback. Each failed attempt costs time, so they become ever rarer. */
static bool may_begin_again(const struct watch *watch, const struct record *record) {
  const struct run *run = probe_link->find_run(watch->loop);
  bool is_beginning =
      record->type == RECORD_WAIT ||
      (record->type == RECORD_CALL && (record->flags & CALL_API_MASK) == API_uv_run);
  return is_beginning && record->depth == (run ? run->depth + 1 : 0) &&
         watch->carried.lost >= watch->carried.retry_at;
}

static void feed_unguarded(struct watch *watch, struct record *record, const char *text) {
  uint64_t serial = atomic_load_explicit(&labels_serial, memory_order_relaxed);
  if (serial > watch->names_serial)
    labels_apply(watch);
  if (atomic_load_explicit(&watch->sends.has_any, memory_order_relaxed))
    feed_sends(watch);
  if (!record)
    return;
  if (serial)
    labels_before_record(watch, record);
  name_and_add(watch, thread_id(), record, text);
}

static bool try_to_feed(struct watch *watch, struct record *record, const char *text) {
  bool has_memory;
  GUARD_MEMORY(has_memory, feed_unguarded(watch, record, text));
  return has_memory;
}

void tell_lack_of_memory(struct watch *watch, const struct record *record) {
  uint64_t lost = watch->model || (record && ends_something(record));
  watch_abandon_model(watch);
  watch->turn++;
  for (size_t i = watch->sends.has_any ? sends_take(&watch->sends) : 0; i > 0; i--)
    lost += watch->sends.taken[i - 1].count;
  lost += atomic_exchange(&watch->sends.lost, 0);
  watch->carried.lost += lost;
  if (lost)
    tell_loss(watch, lost, "uvtrace ran out of memory");
}

/* With no record, it feeds only what is waiting. */
static void feed(struct watch *watch, struct record *record, const char *text) {
  feeder.busy_watch = watch;
  if (watch->out)
    feeder.printing_watch = watch;
  if (!watch->model && record && may_begin_again(watch, record) &&
      !watch_begin_model(watch, watch->loop))
    watch->carried.retry_at = watch->carried.lost + MIN(watch->carried.lost, 4096);
  if (!watch->model || !try_to_feed(watch, record, text))
    tell_lack_of_memory(watch, record);
  feeder.busy_watch = NULL;
}

void feed_waiting_sends(struct watch *watch) {
  if (!feeder.busy_watch)
    feed(watch, NULL, NULL);
}

/* Returns false if the watch has gone on to another loop meanwhile. */
static bool feed_locked(struct watch *watch, const uv_loop_t *loop, struct record *record,
                        const char *text) {
  pthread_mutex_lock(&watch->lock);
  bool is_watched = watch->loop == loop;
  if (is_watched)
    feed(watch, record, text);
  /* A printed trace needs each record at once, and ThreadSanitizer must see each lock. */
  bool goes_on = is_watched && watch == feeder.last_watch && watch->model && !watch->out &&
                 !__tsan_init && !labels_serial;
  feeder.usual_loop = goes_on ? loop : NULL;
  feeder.turn = ++watch->turn;
  feeder.error = &errno;
  watch_unlock(watch);
  return is_watched;
}

static void hand_to_all(struct record *record, const char *text) {
  for (struct watch *watch = watches; watch; watch = watch->next) {
    const uv_loop_t *loop = watch->loop;
    if (loop)
      feed_locked(watch, loop, record, text);
  }
}

static struct watch *select_watch(const uv_loop_t *loop) {
  feeder.usual_loop = NULL;
  return feeder.last_watch = watch_find(loop);
}

void hand_out(const uv_loop_t *loop, struct record *record, const char *text) {
  struct watch *last = feeder.last_watch;
  if (record->type == RECORD_NOTICE || (record->type == RECORD_MARK && !loop)) {
    hand_to_all(record, text);
    return;
  }
  if (loop && !(last && last->loop == loop))
    last = select_watch(loop);
  bool is_watched = loop && last && feed_locked(last, loop, record, text);
  if (!atomic_load_explicit(&labels_serial, memory_order_relaxed))
    return;
  if (!is_watched)
    labels_before_record(NULL, record);
  labels_after_record(record);
}

static void keep_send(const uv_loop_t *loop, const struct record *call) {
  struct watch *watch = loop ? watch_find(loop) : NULL;
  if (watch)
    sends_add(&watch->sends,
              (struct send){call->call.handle, call->call.site, monotonic_ns(), thread_id()});
}

/* ThreadSanitizer sees no locks inside its own epoll_wait, which is where a wait is recorded, and
 * would report races in every hook. Under it, waits are handed out with the thread's next record.
 * Returns whether this record was put off. */
__attribute__((noinline)) static bool put_off_waits(const uv_loop_t *loop,
                                                    const struct record *record) {
  enum { WAITS_KEPT = 8 };
  static _Thread_local struct {
    const uv_loop_t *loop;
    struct record records[WAITS_KEPT];
    size_t count;
  } waits;
  if (record->type == RECORD_WAIT && waits.count + 2 > WAITS_KEPT)
    waits.count -= 2; /* many waits in a row become fewer, longer ones */
  if ((record->type == RECORD_WAIT || record->type == RECORD_WAKE) && waits.count < WAITS_KEPT) {
    struct record *kept = &waits.records[waits.count++];
    memcpy(kept, record, record_size(record->type, 0));
    waits.loop = loop;
    return true;
  }
  for (size_t i = 0; i < waits.count; i++)
    hand_out(waits.loop, &waits.records[i], NULL);
  waits.count = 0;
  return false;
}

void listen_to_probe(const uv_loop_t *loop, struct record *record, const char *text) {
  if (is_of_send(record->type, record->flags)) {
    if (record->type == RECORD_CALL)
      keep_send(loop, record);
    return;
  }
  /* What a hook does is not reported to hooks, and names have a table of their own. */
  if (feeder.busy_watch || record->type == RECORD_LABEL)
    return;
  record->time = time_of(record);
  feed_held_call();
  if (!__tsan_init || !put_off_waits(loop, record))
    hand_out(loop, record, text);
}
