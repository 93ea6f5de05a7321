/* Holds a thread's batches back while they repeat, and folds them. */
#pragma once

#include "text/lines.h"

struct lines {
  struct model *model;
  struct line_options options;
  struct line_sink sink;
  unsigned slot;
  struct thread_lines *threads;
  struct thread_lines *unsent; /* those that may have lines which are not held as repeats */
  struct known_shapes *known;
  uint64_t familiar_lines; /* printed, although their batches had nothing new */
  struct buffer scratch, workspace;
};

struct thread_lines *thread_lines_new(struct lines *lines, const struct thread *thread);
void thread_lines_end(struct lines *lines, struct thread_lines *own);

/* Sends the fold, and the current batch as far as it has come. */
void thread_lines_flush(struct lines *lines, struct thread_lines *own);

/* Ends the current batch, which is then sent or held as a repeat. */
void batch_finish(struct lines *lines, struct thread_lines *own);

/* Whether the current batch, as far as it has come, could still become part of a fold. */
bool batch_may_fold(struct lines *lines, const struct thread_lines *own);

/* `diff` needs each object, so it folds only what repeats exactly. */
static inline bool folds_by_shape(const struct lines *lines) {
  return !lines->options.unfolded && (!lines->options.timeless || lines->options.folds_alike);
}

/* Both ten times as long, and over a millisecond. */
static inline bool is_much_slower(uint64_t duration, uint64_t usual) {
  return duration >= 1000000 && duration / 10 >= usual;
}

/* slow.c: names the batch under the fold, if it took much longer than is usual. */
void note_if_slow(struct fold *fold, const struct batch *batch);

/* like_lines.c: folds the runs among the unsent lines of the current batch. */
void fold_like_lines(struct lines *lines, struct thread_lines *own);

/* Notes that the thread has lines, which go out ahead of any later lines from other threads. */
void thread_lines_mark_unsent(struct lines *lines, struct thread_lines *own);
