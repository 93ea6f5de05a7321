/* Finds what has piled up in an inspected process: writes, jobs for the pool, and spent streams. */
#include "event/inspection.h"
#include "findings/check.h"

enum { SPENT_MIN = 20 };

struct seen_queues {
  uint64_t workers, busy, lookups, spent;
  bool has_full_queue;
  uint64_t job, job_ns; /* the address of the job that has run longest */
  struct stack *stack;  /* of that job */
};

bool has_seen_full_queue(const struct checker *checker) {
  extern const struct checks seen_queue_checks;
  return ((const struct seen_queues *)checker_of(checker, &seen_queue_checks)->state)
      ->has_full_queue;
}

static void on_handle(void *view, const struct event *event) {
  struct seen_queues *state = ((struct checker *)view)->state;
  const struct seen *seen = event->seen;
  const struct object *stream = seen->object;
  if (!stream)
    return;
  state->spent +=
      seen->record->flags & SEEN_AT_END && !stream->active && !stream->closing && !stream->bytes;
  struct finding *finding =
      !(seen->record->flags & SEEN_BACKLOG)
          ? NULL
          : add_occurrence_of(
                view, event, "write-backlog",
                (struct occurrence){.site = seen->function ? seen->function : stream->callback,
                                    .weight = stream->bytes,
                                    .concerns_hosts = true});
  if (!finding)
    return;
  state->has_full_queue = true;
  append_object(&finding->message, stream);
  append(&finding->message, " has ");
  append_plural(&finding->message, stream->bytes, "byte");
  append(&finding->message, stream->peer ? " queued that its peer at " : " queued that its peer");
  append_safe(&finding->message, stream->peer ? stream->peer : "");
  append(&finding->message, " has not taken, and the queue is not getting shorter.");
  add_related(finding, seen->function, "the callback of its oldest write");
}

static bool is_lookup(const struct object *job) {
  return job && (job->type == OBJECT_GETADDRINFO || job->type == OBJECT_GETNAMEINFO);
}

static void on_worker(void *view, const struct event *event) {
  struct seen_queues *state = ((struct checker *)view)->state;
  const struct seen *seen = event->seen;
  state->workers++;
  state->busy += (seen->record->flags & SEEN_BUSY) != 0;
  state->lookups += is_lookup(seen->object);
  if (!seen->object || (state->job && seen->record->seen_worker.ns <= state->job_ns))
    return;
  state->job = seen->object->key;
  state->job_ns = seen->record->seen_worker.ns;
  free(state->stack);
  state->stack = copy_telling_frames(seen->stack);
}

static void check_pool(struct checker *checker, const struct event *event,
                       struct seen_queues *state) {
  uint64_t queued = 0, queued_lookups = 0;
  const struct object *job;
  for (job = event->thread->process->objects; job; job = job->next_in_process) {
    bool is_queued = is_pool_request(job->type) && !job->work.worker && !job->work.ended;
    queued += is_queued;
    queued_lookups += is_queued && is_lookup(job);
  }
  bool is_full = state->busy == state->workers;
  if (!queued || (!is_full && (!queued_lookups || state->lookups < (state->workers + 1) / 2)))
    return;
  job = process_find_object(event->thread->process, state->job);
  /* A batch of quick jobs queues behind itself by design. */
  struct finding *finding =
      add_occurrence_of(checker, event, "pool-wait",
                        (struct occurrence){.site = job ? job->callback : NULL,
                                            .is_note = state->job_ns < stall_limit(checker),
                                            .concerns_hosts = true});
  if (!finding)
    return;
  state->has_full_queue = true;
  struct buffer *out = &finding->message;
  append_plural(out, is_full ? queued : queued_lookups, "request");
  append(out, is_full ? " must wait, because every pool worker is busy."
                      : " must wait, because name look-ups may use only half the pool.");
  if (job && state->job_ns) {
    append(out, " ");
    append_object(out, job);
    append_format(out, " (%s) had a worker both before and after the ", apis[job->api].name);
    append_duration(out, state->job_ns);
    append(out, " of samples.");
  }
  add_related(finding, state->stack ? users_site(NULL, state->stack) : NULL, "its worker is here");
}

static void check_spent(struct checker *checker, const struct event *event, uint64_t spent) {
  struct finding *finding = add_occurrence_of(
      checker, event, "handles-pile-up",
      (struct occurrence){.concerns_hosts = true,
                          .fix = "Close each stream when its read callback is told of the end."});
  if (finding) {
    append_count(&finding->message, spent);
    append(&finding->message,
           " streams have read their end of file and have nothing to write, but are still open.");
  }
}

static void on_process_ending(void *view, const struct event *event) {
  struct seen_queues *state = ((struct checker *)view)->state;
  if (state->workers)
    check_pool(view, event, state);
  if (state->spent >= SPENT_MIN)
    check_spent(view, event, state->spent);
  free(state->stack);
  *state = (struct seen_queues){.has_full_queue = state->has_full_queue};
}

static void free_state(void *state) {
  free(((struct seen_queues *)state)->stack);
}

const struct checks seen_queue_checks = {.state_size = sizeof(struct seen_queues),
                                         .free_state = free_state,
                                         .handlers = {
                                             [EVENT_SEEN_HANDLE] = on_handle,
                                             [EVENT_SEEN_WORKER] = on_worker,
                                             [EVENT_PROCESS_ENDING] = on_process_ending,
                                         }};
