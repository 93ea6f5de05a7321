/* Holds records back, so that output that is known only later can be put in its place. */
#pragma once

#include "base/buffer.h"
#include "event/record.h"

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
  struct thread_id thread; /* of the newest record */
  uint64_t time, gap_count;
  size_t size;
};

void held_add_record(struct held *held, const struct record *record, const char *text);

/* Opens a gap after the newest record. It is freed some time after `is_open` is cleared. */
struct gap *held_open_gap(struct held *held);

/* Puts `thread`'s output into `gap` or, if that is NULL, after the newest record. */
void held_add_output(struct held *held, struct gap *gap, struct thread_id thread, unsigned flags,
                     const char *text, size_t length);

/* Passes on everything before the first open gap. */
void held_release(struct held *held);
