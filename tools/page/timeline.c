/* The timeline: how much of each slice of the whole run every lane spent busy and waiting, and the
 * pool's jobs and the garbage collector's pauses one by one. */
#include "page/parts.h"

/* After the first jobs or pauses, only those that are long enough to be seen are kept. */
enum { SLICES = 600, FIRST_KEPT = 1000, KEPT_MAX = 2000, JOB_NAME_SHOWN = 100 };

struct lane_slices {
  uint64_t busy[SLICES], waiting[SLICES];
  uint64_t queued_until, queued; /* for a queue: how far it is accounted for, and the total */
};

struct thread_place {
  int lane;
  uint64_t since; /* its time in the current run is accounted for up to here */
};

struct timeline {
  struct page *page;
  unsigned slot;
  uint64_t slice_ns;
  struct lane_slices lanes[LANES_MAX];
  struct buffer jobs, words;
  uint64_t job_count, jobs_left_out;
  struct buffer pauses;
  uint64_t pauses_kept, pause_count, pause_time, worst_pause;
};

static void spread(const struct timeline *timeline, uint64_t slices[SLICES], uint64_t start,
                   uint64_t end) {
  start = page_time(timeline->page, start);
  end = MIN(page_time(timeline->page, end), timeline->page->duration);
  for (uint64_t i = start / timeline->slice_ns; start < end && i < SLICES; i++) {
    uint64_t part = MIN(end - start, timeline->slice_ns - start % timeline->slice_ns);
    slices[i] += part;
    start += part;
  }
}

static struct thread_place *place_of(struct timeline *timeline, const struct thread *thread) {
  struct thread_place *place = VIEW_DATA(thread, timeline->slot);
  if (!place) {
    place = VIEW_DATA(thread, timeline->slot) = NEW(struct thread_place);
    place->lane = lane_of(timeline->page, thread, thread->worker ? LANE_WORKER : LANE_LOOP);
  }
  return place;
}

static void on_run(void *view, const struct event *event) {
  if (!event->run->outer_run)
    place_of(view, event->thread)->since = event->time;
}

/* The thread was busy up to `wait_start`, and then waited up to `wait_end`. */
static void account(struct timeline *timeline, const struct thread *thread, uint64_t wait_start,
                    uint64_t wait_end) {
  struct thread_place *place = place_of(timeline, thread);
  if (place->lane < 0 || thread->worker || !is_in_shown_run(thread))
    return;
  spread(timeline, timeline->lanes[place->lane].busy, place->since, wait_start);
  spread(timeline, timeline->lanes[place->lane].waiting, wait_start, wait_end);
  place->since = wait_end;
}

static void on_poll(void *view, const struct event *event) {
  const struct poll *poll = &event->thread->poll;
  account(view, event->thread, poll->end - time_waited(poll), poll->end);
}

static void on_run_end(void *view, const struct event *event) {
  account(view, event->thread, event->time, event->time);
}

/* A queue's lane shows when at least one request was in it. */
static void add_queued(struct timeline *timeline, const struct thread *thread, uint64_t start,
                       uint64_t end) {
  int lane = lane_of(timeline->page, thread, LANE_QUEUE);
  if (lane < 0)
    return;
  struct lane_slices *queue = &timeline->lanes[lane];
  start = MAX(start, queue->queued_until);
  spread(timeline, queue->waiting, start, end);
  queue->queued += end - MIN(end, start);
  queue->queued_until = MAX(start, end);
}

static bool has_room(const struct timeline *timeline, uint64_t kept, uint64_t duration) {
  return kept < (duration < timeline->slice_ns ? FIRST_KEPT : KEPT_MAX);
}

/* `worker` is the lane that ran it, or -1 if it was still queued at `end`. */
static void add_job(struct timeline *timeline, const struct thread *thread,
                    const struct object *request, int worker, uint64_t end) {
  const struct page *page = timeline->page;
  struct buffer *out = &timeline->jobs, *name = buffer_clear(&timeline->words);
  if (!has_room(timeline, timeline->job_count, end - request->created_at)) {
    timeline->jobs_left_out++;
    return;
  }
  timeline->job_count++;
  append_object_and_operation(name, request);
  json_begin_object(out, NULL);
  json_shortened(out, "name", name, JOB_NAME_SHOWN);
  json_int(out, "queue", lane_of(page, thread, LANE_QUEUE));
  json_int(out, "worker", worker);
  json_uint(out, "asked", page_time(page, request->created_at));
  json_uint(out, "start", page_time(page, request->work.worker ? request->work.began : end));
  json_uint(out, "end", page_time(page, end));
  json_end_object(out);
}

static void on_work_begin(void *view, const struct event *event) {
  add_queued(view, event->thread, event->callback->object->created_at, event->time);
}

static void on_work_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  int lane = place_of(timeline, event->thread)->lane;
  if (lane >= 0)
    spread(timeline, timeline->lanes[lane].busy, event->span->start, event->time);
  add_job(timeline, event->thread, event->callback->object, lane, event->time);
}

/* A script, and the queues drained after it, keep the thread busy before its loop has started. */
static void on_task_end(void *view, const struct event *event) {
  struct timeline *timeline = view;
  int lane = place_of(timeline, event->thread)->lane;
  if (lane >= 0 && !event->span->parent)
    spread(timeline, timeline->lanes[lane].busy, event->span->start + event->span->nested,
           event->time);
}

static void on_gc(void *view, const struct event *event) {
  struct timeline *timeline = view;
  struct buffer *out = &timeline->pauses;
  uint64_t end = page_time(timeline->page, event->time);
  timeline->pause_count++;
  timeline->pause_time += event->gc.duration;
  timeline->worst_pause = MAX(timeline->worst_pause, event->gc.duration);
  if (!has_room(timeline, timeline->pauses_kept, event->gc.duration))
    return;
  timeline->pauses_kept++;
  json_begin_object(out, NULL);
  json_int(out, "lane", place_of(timeline, event->thread)->lane);
  json_uint(out, "start", end - MIN(end, event->gc.duration));
  json_uint(out, "end", end);
  json_end_object(out);
}

static void on_process_ending(void *view, const struct event *event) {
  struct timeline *timeline = view;
  for (const struct object *object = event->thread->process->objects; object;
       object = object->next_in_process) {
    if (!object->ended && is_queued(timeline->page, object)) {
      add_queued(timeline, event->thread, object->created_at, event->time);
      add_job(timeline, event->thread, object, -1, event->time);
    }
  }
}

static void on_thread_end(void *view, const struct event *event) {
  free(VIEW_DATA(event->thread, ((struct timeline *)view)->slot));
}

struct timeline *timeline_new(struct page *page, struct model *model) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_RUN] = on_run,
      [EVENT_RUN_END] = on_run_end,
      [EVENT_POLL] = on_poll,
      [EVENT_WORK_BEGIN] = on_work_begin,
      [EVENT_WORK_END] = on_work_end,
      [EVENT_TASK_END] = on_task_end,
      [EVENT_GC] = on_gc,
      [EVENT_PROCESS_ENDING] = on_process_ending,
      [EVENT_THREAD_END] = on_thread_end,
  };
  struct timeline *timeline = NEW(struct timeline);
  timeline->page = page;
  timeline->slice_ns = page->duration / SLICES + 1;
  timeline->slot = model_add_view(model, handlers, timeline);
  return timeline;
}

/* In thousandths, and never 0 for a slice that had some. */
static void append_shares(const struct timeline *timeline, const char *key,
                          const uint64_t slices[SLICES]) {
  struct buffer *out = &timeline->page->data;
  json_begin_array(out, key);
  for (size_t i = 0; i < SLICES; i++) {
    uint64_t share =
        (uint64_t)((double)MIN(slices[i], timeline->slice_ns) * 1000 / (double)timeline->slice_ns);
    json_uint(out, NULL, MAX(share, slices[i] > 0));
  }
  json_end_array(out);
}

void timeline_finish(struct timeline *timeline) {
  static const char *const types[] = {
      [LANE_LOOP] = "loop", [LANE_QUEUE] = "queue", [LANE_WORKER] = "worker"};
  struct page *page = timeline->page;
  struct buffer *out = &page->data;
  json_uint(out, "sliceTime", timeline->slice_ns);
  json_begin_array(out, "lanes");
  for (size_t i = 0; i < page->lane_count; i++) {
    const struct lane *lane = &page->lanes[i];
    json_begin_object(out, NULL);
    json_string(out, "name", lane->name);
    json_word(out, "type", types[lane->type]);
    json_flag(out, "isShared", !lane->key);
    json_uint(out, "iterations", lane->iterations);
    json_uint(out, "busy", lane->busy);
    json_uint(out, "waiting", lane->type == LANE_QUEUE ? timeline->lanes[i].queued : lane->waiting);
    append_shares(timeline, "busyShares", timeline->lanes[i].busy);
    append_shares(timeline, "waitingShares", timeline->lanes[i].waiting);
    json_end_object(out);
  }
  json_end_array(out);
  json_uint(out, "jobsLeftOut", timeline->jobs_left_out);
  move_to_array(out, "jobs", &timeline->jobs);
  json_begin_object(out, "gc");
  json_uint(out, "count", timeline->pause_count);
  json_uint(out, "time", timeline->pause_time);
  json_uint(out, "worst", timeline->worst_pause);
  move_to_array(out, "pauses", &timeline->pauses);
  json_end_object(out);
  buffer_free(&timeline->words);
  free(timeline);
}
