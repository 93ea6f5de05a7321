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
  struct buffer scratch;
};

struct thread_lines *thread_lines_new(struct lines *lines, const struct thread *thread);
void thread_lines_end(struct lines *lines, struct thread_lines *own);

/* Sends the fold, and the current batch as far as it has come. */
void thread_lines_flush(struct lines *lines, struct thread_lines *own);

/* Ends the current batch, which is then sent or held as a repeat. */
void batch_finish(struct lines *lines, struct thread_lines *own);

/* Whether the current batch, so far, repeats a recent one. */
bool batch_may_repeat(const struct thread_lines *own);

/* Notes that the thread has lines, which go out ahead of any later lines from other threads. */
void thread_lines_mark_unsent(struct lines *lines, struct thread_lines *own);
