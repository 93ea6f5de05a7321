/* The overview's two rankings: the slowest iterations, and the callbacks that took most time. */
#include "page/rankings.h"

#include "text/words.h"

enum { CALLBACKS_LISTED = 10 };

struct callback_total {
  uint64_t key;
  UT_hash_handle hh;
  const struct code *function;
  enum object_type type;
  uint64_t count, time, worst;
};

void rank_callback(struct rankings *rankings, struct iteration *iteration, const struct span *span,
                   const struct code *function, enum object_type type) {
  uint64_t time = own_time(span);
  struct longest *longest = &iteration->callback;
  /* A task that took most of a callback's time names the cause better than the callback does. */
  bool is_explained = longest->start >= span->start && longest->duration >= time / 2;
  if (time > longest->duration && !is_explained)
    *longest = (struct longest){span->start, time, function, type};
  struct callback_total *total;
  KEY_FIND_OR_ADD(rankings->callbacks, (uint64_t)function->id << 8 | type, total);
  total->function = function;
  total->type = type;
  total->count++;
  total->time += time;
  total->worst = MAX(total->worst, time);
}

static void append_callback(struct page *page, const struct code *function, enum object_type type) {
  struct buffer *out = &page->data;
  struct buffer name = {0};
  append_function_of(&name, function, type);
  json_shortened(out, "name", &name, TEXT_SHOWN);
  append_named_place(out, "place", page, function);
  buffer_free(&name);
}

static void append_slowest(struct rankings *rankings, struct page *page) {
  struct buffer *out = &page->data;
  json_begin_array(out, "slowest");
  for (size_t i = 0; i < rankings->slowest_count; i++) {
    const struct iteration *slow = &rankings->slowest[i];
    bool has_cause = slow->callback.function && slow->callback.duration >= slow->worked / 10;
    uint64_t time = has_cause ? slow->callback.start : slow->start;
    add_moment(page, (struct moment){time, slow->pid, slow->tid, true});
    json_begin_object(out, NULL);
    json_uint(out, "number", slow->number + slow->is_lead);
    json_flag(out, "isLead", slow->is_lead);
    json_uint(out, "worked", slow->worked);
    json_uint(out, "time", page_time(page, time));
    json_int(out, "pid", slow->pid);
    json_int(out, "tid", slow->tid);
    if (has_cause) {
      json_begin_object(out, "callback");
      append_callback(page, slow->callback.function, slow->callback.type);
      json_uint(out, "time", slow->callback.duration);
      json_end_object(out);
    }
    json_end_object(out);
  }
  json_end_array(out);
}

static int by_time(const struct callback_total *a, const struct callback_total *b) {
  return (a->time < b->time) - (a->time > b->time);
}

static void append_callbacks(struct rankings *rankings, struct page *page) {
  struct buffer *out = &page->data;
  HASH_SORT(rankings->callbacks, by_time);
  json_begin_array(out, "callbacks");
  const struct callback_total *total = rankings->callbacks;
  for (int i = 0; total && i < CALLBACKS_LISTED; i++, total = total->hh.next) {
    json_begin_object(out, NULL);
    append_callback(page, total->function, total->type);
    json_uint(out, "count", total->count);
    json_uint(out, "time", total->time);
    json_uint(out, "worst", total->worst);
    json_end_object(out);
  }
  json_end_array(out);
}

void rankings_finish(struct rankings *rankings, struct page *page) {
  append_slowest(rankings, page);
  append_callbacks(rankings, page);
  TABLE_DESTROY(rankings->callbacks, free);
}
