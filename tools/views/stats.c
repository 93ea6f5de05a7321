/* Adds up what `report` shows. */
#include "views/stats.h"

#include "text/banner.h"
#include "text/words.h"

enum { LOOPS_MAX = 256, NOTICES_MAX = 4096 };

static struct loop_stats *add_loop(struct stats *stats, const char *name) {
  struct loop_stats *sums = NEW(struct loop_stats);
  append(&sums->name, name);
  DL_APPEND(stats->loops, sums);
  return sums;
}

static struct loop_stats *sums_of(struct stats *stats, const struct thread *thread,
                                  const struct loop *loop) {
  if (loop && VIEW_DATA(loop, stats->slot))
    return VIEW_DATA(loop, stats->slot);
  if (!loop || stats->loop_count == LOOPS_MAX)
    return stats->others ? stats->others : (stats->others = add_loop(stats, "the rest"));
  struct loop_stats *sums = VIEW_DATA(loop, stats->slot) = add_loop(stats, loop->name);
  stats->loop_count++;
  sums->pid = thread->process->pid;
  sums->is_housekeeping = !loop->is_default && loop->created && loop->created->is_housekeeping;
  if (thread->process->number > 1)
    append_command(&sums->command, thread->process);
  return sums;
}

static inline struct loop_stats *running(struct stats *stats, const struct event *event) {
  const struct loop *loop = event->thread->run ? event->thread->run->loop : NULL;
  return loop && VIEW_DATA(loop, stats->slot) ? VIEW_DATA(loop, stats->slot)
                                              : sums_of(stats, event->thread, loop);
}

static void add_error(struct loop_stats *sums, enum api api, const struct code *site,
                      int64_t result, bool in_callback) {
  struct error_stats *error;
  uint64_t key = mix(mix(mix(in_callback, api), (uint64_t)result), site ? site->id : 0);
  KEY_FIND_OR_ADD(sums->errors, key, error);
  error->api = api;
  error->in_callback = in_callback;
  error->error = (int)result;
  error->site = site;
  error->count++;
}

static void on_callback_end(void *view, const struct event *event) {
  struct stats *stats = view;
  const struct callback_span *callback = event->callback;
  const struct run_span *run = event->thread->run;
  stats->callbacks += callback->function != NULL;
  if (!is_in_phase(event))
    return;
  struct loop_stats *sums = running(stats, event);
  if (callback->status < 0 && callback->status != UV_EOF && callback->kind != KIND_EXIT)
    add_error(sums, callback->asked_with, callback->asked_at, callback->status, true);
  if (!callback->function)
    return;

  uint64_t own = own_time(&callback->span);
  uint64_t key = (uint64_t)callback->function->id << 8 | callback->kind;
  struct callback_stats **last = &sums->last_of_kind[callback->kind];
  if (!*last || (*last)->key != key) {
    KEY_FIND_OR_ADD(sums->callbacks, key, *last);
    (*last)->function = callback->function;
    (*last)->kind = callback->kind;
  }
  histogram_add(&(*last)->times, own);
  sums->phases[step_phase(run->step)].count++;
  sums->phases[step_phase(run->step)].ns += own;
  /* libuv's milliseconds are on the recording's clock. */
  if (callback->kind == KIND_TIMER && callback->timer.due_ms &&
      callback->timer.due_ms < UINT64_MAX / 1000000)
    histogram_add(&sums->lateness, callback->span.start -
                                       MIN(callback->span.start, callback->timer.due_ms * 1000000));
}

static void on_call_end(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  if (call->result < 0 && call->result != UV_EOF)
    add_error(sums_of(view, event->thread, call->loop), call->api, call->site, call->result, false);
}

/* Among hundreds of polls that return at once, one that takes a time slice has lost the CPU. */
static void on_poll(void *view, const struct event *event) {
  enum { LONG_ROW = 200, TIME_SLICE_NS = 20000000 };
  const struct poll *poll = &event->thread->poll;
  struct loop_stats *sums = running(view, event);
  bool lost_cpu = sums->instant_polls > LONG_ROW && poll->events && poll->duration < TIME_SLICE_NS;
  sums->waiting_ns += poll_waited(poll) && !lost_cpu ? poll->duration : 0;
  sums->instant_polls = poll_waited(poll) ? 0 : sums->instant_polls + 1;
}

static void on_run_end(void *view, const struct event *event) {
  const struct run_span *run = event->run;
  uint64_t iterations = run->was_running ? 0 : run->loop->iterations - run->first_iteration;
  ((struct stats *)view)->iterations += iterations;
  running(view, event)->iterations += iterations;
  running(view, event)->run_ns += own_time(&run->span);
}

static void on_delivery(void *view, const struct event *event) {
  const struct object *request = event->callback->object;
  struct work_times times = work_times(request, event->time);
  struct loop_stats *sums = running(view, event);
  struct pool_stats *pool;
  if (!times.is_split && is_cancelled(event->callback->status))
    return;
  const struct code *function = event->callback->function;
  const char *words = request->api == API_uv_queue_work && function ? function->words : NULL;
  KEY_FIND_OR_ADD(sums->pool,
                  mix(mix(0, (uintptr_t)words), (uint64_t)request->api << 1 | request->uring),
                  pool);
  pool->words = words;
  pool->api = request->api;
  pool->is_uring = request->uring;
  histogram_add(&pool->running, times.running);
  if (times.is_split) {
    histogram_add(&pool->queued, times.queued);
    histogram_add(&pool->delivery, times.delivery);
  }
}

static void on_libuv(void *view, const struct event *event) {
  struct stats *stats = view;
  if (!stats->libuv.length)
    append_libuv_banner(&stats->libuv, stats->model, event->thread->process);
}

static void on_notice(void *view, const struct event *event) {
  struct buffer *notices = &((struct stats *)view)->notices;
  size_t before = notices->length;
  if (before > NOTICES_MAX)
    return;
  if (event->type == EVENT_NOTICE)
    append_trouble(notices, event);
  else if (event->thread->process->number == 1 && event->thread->process->ending != ENDING_EXEC)
    append_process_end(notices, event->thread->process);
  append_bytes(notices, "", notices->length > before);
}

struct stats *stats_new(struct model *model) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_CALLBACK_END] = on_callback_end,
      [EVENT_CALL_END] = on_call_end,
      [EVENT_POLL] = on_poll,
      [EVENT_RUN_END] = on_run_end,
      [EVENT_DELIVERY] = on_delivery,
      [EVENT_LIBUV] = on_libuv,
      [EVENT_NOTICE] = on_notice,
      [EVENT_PROCESS_END] = on_notice,
  };
  struct stats *stats = NEW(struct stats);
  stats->model = model;
  stats->slot = model_add_view(model, handlers, stats);
  script_stats_listen(&stats->scripts, model);
  object_stats_listen(&stats->objects, model);
  return stats;
}

static int by_total(const struct callback_stats *a, const struct callback_stats *b) {
  return descending(a->times.total, b->times.total);
}

static int by_pool_time(const struct pool_stats *a, const struct pool_stats *b) {
  return descending(a->running.total + a->queued.total, b->running.total + b->queued.total);
}

static int by_count(const struct error_stats *a, const struct error_stats *b) {
  return descending(a->count, b->count);
}

static int by_work(const struct loop_stats *a, const struct loop_stats *b) {
  return a->is_housekeeping != b->is_housekeeping ? a->is_housekeeping - b->is_housekeeping
                                                  : descending(working_ns(a), working_ns(b));
}

void stats_sort(struct stats *stats) {
  DL_SORT(stats->loops, by_work);
  script_stats_sort(&stats->scripts);
  object_stats_sort(&stats->objects);
  for (struct loop_stats *sums = stats->loops; sums; sums = sums->next) {
    HASH_SORT(sums->callbacks, by_total);
    HASH_SORT(sums->pool, by_pool_time);
    HASH_SORT(sums->errors, by_count);
  }
}

void stats_free(struct stats *stats) {
  for (struct loop_stats *sums = stats->loops, *next; sums; sums = next) {
    next = sums->next;
    TABLE_DESTROY(sums->callbacks, free);
    TABLE_DESTROY(sums->pool, free);
    TABLE_DESTROY(sums->errors, free);
    buffer_free(&sums->name);
    buffer_free(&sums->command);
    free(sums);
  }
  script_stats_free(&stats->scripts);
  object_stats_free(&stats->objects);
  buffer_free(&stats->libuv);
  buffer_free(&stats->notices);
  free(stats);
}
