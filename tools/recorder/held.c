/* Holds records back, while a write is under way, so that its text can stand where it began. */
#include "recorder/held.h"

static void store(struct held *held, struct buffer *records, const struct record *record,
                  const char *text) {
  size_t fixed = record_size(record->type, 0);
  append_bytes(records, record, fixed);
  append_bytes(records, text, record->length);
  held->size += fixed + record->length;
}

static void add_to(struct held *held, struct gap *gap, const struct record *record,
                   const char *text) {
  if (gap && (gap != held->gaps || gap->output.length))
    store(held, &gap->output, record, text);
  else if (!gap && held->gaps)
    store(held, &held->gaps->prev->following, record, text);
  else /* nothing comes before the first gap, and nothing is left in it */
    held->sink.add(held->sink.context, record, text);
}

void held_add_record(struct held *held, const struct record *record, const char *text) {
  if (record->type == RECORD_THREAD)
    held->thread = (struct thread_id){(int)record->thread.pid, (int)record->thread.tid};
  held->time = MAX(held->time, record->time);
  add_to(held, NULL, record, text);
}

struct gap *held_open_gap(struct held *held) {
  struct gap *gap = held->spare ? held->spare : NEW(struct gap);
  held->spare = NULL;
  gap->thread = held->thread;
  gap->time = held->time;
  gap->serial = held_take_serial(held);
  gap->is_open = true;
  DL_APPEND(held->gaps, gap);
  held->size += sizeof *gap;
  return gap;
}

static void select_thread(struct held *held, struct gap *gap, struct thread_id thread) {
  struct record record = {.type = RECORD_THREAD,
                          .thread = {(uint64_t)thread.pid, (uint64_t)thread.tid}};
  add_to(held, gap, &record, "");
}

void held_insert(struct held *held, struct gap *gap, struct thread_id thread, struct record *record,
                 const char *text) {
  struct thread_id around = gap ? gap->thread : held->thread;
  bool is_other = thread.pid != around.pid || thread.tid != around.tid;
  if (is_other)
    select_thread(held, gap, thread);
  record->time = gap ? gap->time : held->time;
  add_to(held, gap, record, text);
  if (is_other)
    select_thread(held, gap, around);
}

static void pass_on(struct held *held, struct buffer *records) {
  struct record record;
  for (size_t at = 0; at < records->length; at += record.length) {
    memcpy(&record, records->data + at, RECORD_HEADER);
    size_t fixed = record_size(record.type, 0);
    memcpy(&record, records->data + at, fixed);
    at += fixed;
    held->sink.add(held->sink.context, &record, records->data + at);
  }
  held->size -= records->length;
  buffer_clear(records);
}

void held_free_spare(struct held *held) {
  if (!held->spare)
    return;
  buffer_free(&held->spare->output);
  buffer_free(&held->spare->following);
  free(held->spare);
  held->spare = NULL;
}

void held_release(struct held *held) {
  for (struct gap *gap; (gap = held->gaps) && !gap->is_open;) {
    pass_on(held, &gap->output);
    pass_on(held, &gap->following);
    DL_DELETE(held->gaps, gap);
    held->size -= sizeof *gap;
    held_free_spare(held);
    held->spare = gap;
  }
}
