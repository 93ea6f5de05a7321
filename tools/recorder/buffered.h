/* Follows what each process has in stdout's buffer, without knowing the text. */
#pragma once

#include "preload/output_notes.h"
#include "recorder/held.h"

/* One filling of a buffer, from empty until it is written or dropped. */
struct filling {
  uint64_t key; /* the pid */
  UT_hash_handle hh;
  uint64_t serial;        /* the place of its first PRINTED record; see held_take_serial */
  uint64_t last_serial;   /* and of its last */
  size_t size, inherited; /* in bytes; the inherited ones were printed by a parent */
  bool has_callback_text;
  bool has_holes; /* records were lost, so the PRINTED ones do not cover all of it */
};

/* Records that the current thread has printed into the buffer. */
void filling_extend(struct filling **table, struct held *held, struct buffer_position position);

/* Takes the current process's filling out of the table. It may be NULL, here and below. */
struct filling *filling_take(struct filling **table, const struct held *held);

/* Gives the PRINTED records their text, which `thread` wrote to `stream` at `gap`, and frees the
 * filling. */
void filling_flush(struct filling *filling, struct held *held, struct gap *gap,
                   struct thread_id thread, unsigned stream, const char *text, size_t length);

/* Records that the PRINTED records stand for nothing, and frees the filling. */
void filling_drop(struct filling *filling, struct held *held);

/* The same, with a notice, for a process that ends without having written it. */
void filling_abandon(struct filling *filling, struct held *held);
