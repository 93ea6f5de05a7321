/* Lists the handles and requests that are alive in the model now. */
#include "page/parts.h"
#include "text/words.h"

/* Each step looks at no more than VISITS_MAX, so that a million handles do not slow it down. Once
 * the page has DESCRIPTIONS_BYTES about objects, its steps list fewer. */
enum { LISTED_MAX = 40, LISTED_WHEN_FULL = 3, VISITS_MAX = 5000, DESCRIPTIONS_BYTES = 1 << 20 };
enum { DETAIL_SHOWN = 80 };

struct census {
  const struct object *holders[LISTED_MAX], *others[LISTED_MAX];
  size_t holder_count, other_count; /* of all that were seen, listed or not */
  size_t runtimes_own, visits;
};

static void count_loop(struct census *census, const struct loop *loop) {
  census->visits++;
  if (!loop->is_default && loop->created && loop->created->is_housekeeping)
    return;
  for (const struct object *object = loop->objects; object && census->visits < VISITS_MAX;
       object = object->next, census->visits++) {
    bool holds = keeps_loop_alive(object);
    if (!holds && object->created && object->created->is_housekeeping) {
      census->runtimes_own++;
      continue;
    }
    size_t place = holds ? census->holder_count++ : census->other_count++;
    if (place < LISTED_MAX)
      (holds ? census->holders : census->others)[place] = object;
  }
}

bool is_queued(const struct page *page, const struct object *object) {
  return is_pool_request(object->type) && !object->uring && !object->work.worker &&
         !page->is_work_unseen[object->type];
}

static void append_state(struct buffer *out, const struct page *page, const struct object *object) {
  if (!is_request(object->type))
    append(out, object->closing      ? "closing"
                : !object->active    ? "not active"
                : object->referenced ? "active"
                                     : "active, unreferenced");
  else if (!is_pool_request(object->type))
    append(out, "in progress");
  else if (object->uring)
    append(out, "on io_uring");
  else if (!object->work.worker)
    append(out, is_queued(page, object) ? "queued for a worker" : "on the pool");
  else if (!object->work.ended)
    append_format(out, "running on worker %u", object->work.worker);
  else
    append(out, "done, waiting for poll");
}

void append_object_and_operation(struct buffer *out, const struct object *object) {
  append_object(out, object);
  if (object->type == OBJECT_FS)
    append_format(out, " %s", operation_name(object->api));
}

static unsigned describe(const struct page *page, struct list *descriptions,
                         const struct object *object) {
  struct buffer item = {0}, words = {0};
  json_begin_object(&item, NULL);
  append_object_and_operation(&words, object);
  append(&words, object->text ? " " : "");
  append_safe(&words, object->text ? object->text : "");
  json_shortened(&item, "name", &words, DETAIL_SHOWN);
  append_state(buffer_clear(&words), page, object);
  json_buffer(&item, "state", &words);
  json_flag(&item, "holds", keeps_loop_alive(object));
  json_flag(&item, "queued", is_queued(page, object));
  if (object->type == OBJECT_TIMER && object->active && object->timer.due)
    json_uint(&item, "due", page_time(page, MIN(object->timer.due, INT64_MAX / 1000000) * 1000000));
  json_end_object(&item);
  unsigned index = list_add(descriptions, &item);
  buffer_free(&item);
  buffer_free(&words);
  return index;
}

void append_live_objects(struct buffer *out, const struct page *page, struct list *descriptions,
                         const struct thread *thread, bool is_whole_process) {
  struct census census = {0};
  if (!is_whole_process)
    count_loop(&census, thread->run->loop);
  for (const struct loop *loop = thread->process->loops;
       is_whole_process && loop && census.visits < VISITS_MAX; loop = loop->hh.next)
    count_loop(&census, loop);

  size_t room = descriptions->json.length < DESCRIPTIONS_BYTES ? LISTED_MAX : LISTED_WHEN_FULL;
  size_t holders = MIN(census.holder_count, room), others = MIN(census.other_count, room - holders);
  json_begin_object(out, NULL);
  json_begin_array(out, "listed");
  for (size_t i = 0; i < holders; i++)
    json_uint(out, NULL, describe(page, descriptions, census.holders[i]));
  for (size_t i = 0; i < others; i++)
    json_uint(out, NULL, describe(page, descriptions, census.others[i]));
  json_end_array(out);
  json_uint(out, "moreHolders", census.holder_count - holders);
  json_uint(out, "moreOthers", census.other_count - others);
  json_uint(out, "runtimesOwn", census.runtimes_own);
  if (census.visits >= VISITS_MAX)
    json_uint(out, "inProcess", thread->process->open_handles + thread->process->open_requests);
  json_end_object(out);
}
