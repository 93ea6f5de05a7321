/* Checks on queues that grow: the thread pool's, and a stream's writes. */
#include "findings/check.h"

enum { POOL_WAIT, WRITE_BACKLOG, SLOW_PEER };

static const struct rule rules[] = {
    [POOL_WAIT] = {.code = "pool-wait",
                   .severity = SEVERITY_WARNING,
                   .fix = "Raise UV_THREADPOOL_SIZE, start fewer long jobs at once, or "
                          "give them threads of their own."},
    [WRITE_BACKLOG] = {.code = "write-backlog",
                       .severity = SEVERITY_WARNING,
                       .fix = "libuv's write queue has no limit. Stop writing while "
                              "uv_stream_get_write_queue_size is high, and go on from "
                              "the write callback."},
    [SLOW_PEER] =
        {.code = "slow-peer",
         .severity = SEVERITY_NOTE,
         .fix =
             "If that is too long, time the write and close the connection, or send less at once."},
};

static const uint64_t QUEUED_NS = 20 * MS, BACKLOG_AGE_NS = 100 * MS;
enum { SLOW_WRITE_LIMITS = 10, BACKLOG_BYTES = 1 << 20, HUGE_BACKLOG_BYTES = 64 << 20 };

/* For each process: the longest recent job, which is what the queue waited for. */
struct pool_state {
  uint64_t key;
  UT_hash_handle hh;
  uint64_t duration, ended;
  const struct code *site;
  struct buffer name;     /* with the call that made it */
  unsigned running[2];    /* other jobs, and look-ups */
  bool was_last_a_lookup; /* the job that ended last */
};

static struct pool_state **pools_of(const struct checker *checker) {
  return checker->state;
}

static struct pool_state *pool_of(const struct checker *checker, const struct event *event) {
  struct pool_state *pool;
  KEY_FIND(*pools_of(checker), event->thread->process->key, pool);
  return pool;
}

/* Such as "work#1 (uv_queue_work", with what a script called in place of libuv's function. */
static void append_job(struct buffer *out, const struct object *job) {
  append_object(out, job);
  append(out, " (");
  if (!append_script_call(out, job->stack))
    append(out, apis[job->api].name);
}

static bool is_lookup(const struct object *job) {
  return job->type == OBJECT_GETADDRINFO || job->type == OBJECT_GETNAMEINFO;
}

static void on_work_end(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct object *job = event->callback->object;
  struct pool_state *pool;
  KEY_FIND_OR_ADD(*pools_of(checker), event->thread->process->key, pool);
  pool->running[is_lookup(job)] -= pool->running[is_lookup(job)] > 0;
  pool->was_last_a_lookup = is_lookup(job);
  if (event->span->duration < pool->duration && pool->ended >= job->created_at)
    return;
  pool->duration = event->span->duration;
  pool->ended = event->time;
  pool->site = users_site(job->created, job->stack);
  append_job(buffer_clear(&pool->name), job);
}

static void on_work_begin(void *view, const struct event *event) {
  const struct object *request = event->callback->object;
  uint64_t queued = event->time - request->created_at;
  struct pool_state *pool;
  KEY_FIND_OR_ADD(*pools_of(view), event->thread->process->key, pool);
  pool->running[is_lookup(request)]++;
  /* Otherwise a worker was free, and merely slow to get a core. */
  if (queued < QUEUED_NS || pool->ended < request->created_at)
    return;
  /* A batch queues behind itself by design, and a crowd of quick jobs has no culprit. */
  bool has_culprit =
      pool->site != users_site(request->created, request->stack) && pool->duration >= QUEUED_NS;
  struct finding *finding = add_occurrence(view, event,
                                           (struct occurrence){.rule = &rules[POOL_WAIT],
                                                               .is_note = !has_culprit,
                                                               .site = request->created,
                                                               .stack = request->stack,
                                                               .weight = queued});
  if (!finding)
    return;
  struct buffer *out = &finding->message;
  append_job(out, request);
  append(out, ") was queued for ");
  append_duration(out, queued);
  /* It began when another look-up ended, and the other half of the pool was not full. */
  bool is_dns =
      is_lookup(request) && pool->was_last_a_lookup && pool->running[false] < pool->running[true];
  append(out, is_dns ? ", because name look-ups may use only half the pool. "
                     : ", because every pool worker was busy. ");
  append(out, "The longest job ahead of it was ");
  append_bytes(out, pool->name.data, pool->name.length);
  append(out, ", from ");
  append_place(out, pool->site);
  append(out, "), which ran for ");
  append_duration(out, pool->duration);
  append(out, ".");
  if (has_culprit)
    add_related(finding, pool->site, "filled the pool");
  VIEW_DATA(event->callback->object, ((struct checker *)view)->slot) = finding;
  finding->subject = request->number;
}

/* The worst request's message gets the rest of its story, once that is known. */
static void on_delivery(void *view, const struct event *event) {
  const struct object *request = event->callback->object;
  struct finding *finding = VIEW_DATA(request, ((struct checker *)view)->slot);
  if (!finding || finding->subject != request->number)
    return;
  struct work_times times = work_times(request, event->time);
  finding->time = event->time;
  append(&finding->message, " Then it ran for ");
  append_duration(&finding->message, times.running);
  append(&finding->message, " itself, and waited ");
  append_duration(&finding->message, times.delivery);
  append(&finding->message, " for delivery.");
}

static void append_peer(struct buffer *out, const struct object *stream) {
  append(out, stream->peer ? " at " : "");
  append_safe(out, stream->peer ? stream->peer : "");
}

/* `queued` is what the kernel had not taken when the write was made, or after it. */
static void check_slow_write(struct checker *checker, const struct event *event,
                             const struct object *write, uint64_t queued, bool was_sent) {
  uint64_t age = event->time - write->created_at;
  struct finding *finding = !queued || age / SLOW_WRITE_LIMITS < stall_limit(checker)
                                ? NULL
                                : add_occurrence(checker, event,
                                                 (struct occurrence){.rule = &rules[SLOW_PEER],
                                                                     .site = made_at(write),
                                                                     .weight = age,
                                                                     .time = write->created_at});
  if (!finding)
    return;
  append(&finding->message, "A write of ");
  append_plural(&finding->message, write->bytes, "byte");
  append(&finding->message, " on ");
  append_object(&finding->message, write->handle);
  append(&finding->message, " waited ");
  append_duration(&finding->message, age);
  append(&finding->message, " for its peer");
  append_peer(&finding->message, write->handle);
  append(&finding->message, was_sent ? " to take it." : " to take it, and then ended unfinished.");
}

/* `bytes` includes this write, which is the oldest on its stream. */
static void check_backlog(struct checker *checker, const struct event *event,
                          const struct object *write, uint64_t bytes, bool was_sent) {
  uint64_t age = event->time - write->created_at;
  bool is_piling_up = bytes > write->bytes && bytes >= BACKLOG_BYTES &&
                      (age >= BACKLOG_AGE_NS || !was_sent || bytes >= HUGE_BACKLOG_BYTES);
  struct finding *finding = !is_piling_up
                                ? NULL
                                : add_occurrence(checker, event,
                                                 (struct occurrence){.rule = &rules[WRITE_BACKLOG],
                                                                     .site = write->created,
                                                                     .stack = write->stack,
                                                                     .weight = bytes,
                                                                     .is_update = true});
  if (!finding)
    return;
  append_object(&finding->message, write->handle);
  append(&finding->message, " had ");
  append_plural(&finding->message, bytes, "byte");
  append(&finding->message, " queued that its peer");
  append_peer(&finding->message, write->handle);
  append(&finding->message, " had not taken, and the oldest write was ");
  append_duration(&finding->message, age);
  append(&finding->message, " old.");
}

static void on_written(void *view, const struct event *event) {
  const struct callback_span *callback = event->callback;
  check_backlog(view, event, callback->object, callback->write_queue, callback->status == 0);
  check_slow_write(view, event, callback->object, callback->write_queue, callback->status == 0);
}

static void on_process_ending(void *view, const struct event *event) {
  for (const struct object *object = event->thread->process->objects; object;
       object = object->next_in_process)
    if (object->type == OBJECT_WRITE && object->handle)
      check_backlog(view, event, object, object->handle->bytes, false);
}

static void on_process_end(void *view, const struct event *event) {
  struct checker *checker = view;
  struct pool_state *pool = pool_of(checker, event);
  if (pool) {
    KEY_REMOVE(*pools_of(checker), pool);
    buffer_free(&pool->name);
    free(pool);
  }
}

const struct checks queue_checks = {RULES(rules), .uses_slot = true,
                                    .state_size = sizeof(struct pool_state *),
                                    .handlers = {
                                        [EVENT_WORK_BEGIN] = on_work_begin,
                                        [EVENT_WORK_END] = on_work_end,
                                        [EVENT_DELIVERY] = on_delivery,
                                        [EVENT_WRITTEN] = on_written,
                                        [EVENT_PROCESS_ENDING] = on_process_ending,
                                        [EVENT_PROCESS_END] = on_process_end,
                                    }};
