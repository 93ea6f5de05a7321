/* Holds records back, while a write is under way, so that its text can stand where it began. */
#pragma once

#include "base/buffer.h"
#include "event/record.h"

enum { HELD_TEXT_MAX = 16 << 10 }; /* a longer text takes several records */

struct thread_id {
  int pid, tid;
};

/* A place among the records. Nothing after it is passed on until it is closed. */
struct gap {
  struct gap *prev, *next;
  struct thread_id thread; /* of the records on both sides of it */
  uint64_t time, serial;
  bool is_open;
  struct buffer output, following; /* records: those put into it, and those up to the next gap */
};

struct held {
  struct record_sink sink;
  struct gap *gaps;
  struct gap *spare;       /* kept with its buffers, since every write needs a gap */
  struct thread_id thread; /* of the newest record */
  uint64_t time, last_serial;
  size_t size;
};

void held_add_record(struct held *held, const struct record *record, const char *text);

/* Numbers the place after the newest record. A later place has a higher number. */
static inline uint64_t held_take_serial(struct held *held) {
  return ++held->last_serial;
}

/* Opens a gap after the newest record. It is freed some time after `is_open` is cleared. */
struct gap *held_open_gap(struct held *held);

/* Puts a record of `thread` into `gap` or, if that is NULL, after the newest record. It gets the
 * time of that place. */
void held_insert(struct held *held, struct gap *gap, struct thread_id thread, struct record *record,
                 const char *text);

/* Passes on everything before the first open gap. */
void held_release(struct held *held);

void held_free_spare(struct held *held);
