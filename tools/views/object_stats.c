/* Adds up writes and open handles for `report`. */
#include "views/object_stats.h"

#include "text/words.h"

static void on_written(void *view, const struct event *event) {
  struct object_stats *stats = view;
  const struct object *write = event->callback->object, *stream = event->callback->handle;
  const struct code *site = made_at(write);
  uint64_t time = event->time - write->created_at;
  struct write_stats *row;
  KEY_FIND_OR_ADD(stats->writes, site ? site->id : 0, row);
  row->site = site;
  if (time >= row->times.worst) {
    append_object(buffer_clear(&row->slowest), stream);
    append(buffer_clear(&row->peer), stream->peer ? stream->peer : "");
  }
  histogram_add(&row->times, time);
}

static void on_process_ending(void *view, const struct event *event) {
  struct object_stats *stats = view;
  for (const struct object *handle = event->thread->process->objects; handle;
       handle = handle->next_in_process) {
    const struct code *site = made_at(handle);
    struct open_handles *row;
    if (is_request(handle->type) || (event->thread->process->runtime && !is_users(site)))
      continue;
    KEY_FIND_OR_ADD(stats->open, (uint64_t)(site ? site->id : 0) << 8 | handle->type, row);
    row->site = site;
    row->type = handle->type;
    row->count++;
    row->active += handle->active;
  }
}

void object_stats_listen(struct object_stats *stats, struct model *model) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_WRITTEN] = on_written, [EVENT_PROCESS_ENDING] = on_process_ending};
  model_listen(model, handlers, stats);
}

static int by_worst(const struct write_stats *a, const struct write_stats *b) {
  return descending(a->times.worst, b->times.worst);
}

static int by_count(const struct open_handles *a, const struct open_handles *b) {
  return descending(a->count, b->count);
}

void object_stats_sort(struct object_stats *stats) {
  HASH_SORT(stats->writes, by_worst);
  HASH_SORT(stats->open, by_count);
}

static void free_writes(struct write_stats *row) {
  buffer_free(&row->slowest);
  buffer_free(&row->peer);
  free(row);
}

void object_stats_free(struct object_stats *stats) {
  TABLE_DESTROY(stats->writes, free_writes);
  TABLE_DESTROY(stats->open, free);
}
