/* The trace as lines, in batches of one iteration, with repeats folded. */
#pragma once

#include "text/filter.h"
#include "text/line.h"
#include "text/tally.h"

enum { FOLD_PERIOD_MAX = 8, FOLD_SLOW_MAX = 5 };

struct fold {
  uint64_t first, last, count, start, end;
  unsigned period, indent;
  bool is_whole_runs, has_requests, is_jobs;
  /* With a period of 0, it holds batches that are only like earlier ones, and these count them. */
  struct tally *tallies;
  uint64_t work_time; /* in all */
  uint64_t slow_count;
  struct slow {
    uint64_t iteration, duration;
    enum { SLOW_WORK, SLOW_WAIT, SLOW_OFF_CPU } cause;
    const struct code *callback; /* the one that took most of the time, if one did */
  } slow[FOLD_SLOW_MAX];         /* the slowest first */
};

/* One thread's part of the trace. */
struct thread_lines {
  const struct thread *thread;
  void *data; /* the sink's */
  struct batch *batch, *spare;
  struct batch *recent[FOLD_PERIOD_MAX]; /* the latest first; all have gone out or are folded */
  struct batch *held[2 * FOLD_PERIOD_MAX];
  unsigned held_count;
  unsigned periods; /* a bit for each period that they repeat with; 0 if they are only alike */
  struct fold fold;
  uint64_t hidden_calls, quiet_since, fold_patience;
  bool told_waiting; /* a line has said that it is blocked */
  struct thread_lines *prev, *next, *prev_unsent, *next_unsent;
};

/* All but `lines` may be NULL. */
struct line_sink {
  void (*lines)(void *context, struct thread_lines *own,
                const struct batch *batch); /* from `sent` on */
  void (*fold)(void *context, struct thread_lines *own, const struct fold *fold);
  void (*folded)(void *context, struct thread_lines *own, const struct batch *batch);
  void (*end)(void *context, struct thread_lines *own);
  void *context;
};

struct line_options {
  struct filter filter;
  bool all; /* also a runtime's own calls and loops */
  bool unfolded;
  bool timeless;    /* times play no part in folding, and threads do not interrupt each other */
  bool folds_alike; /* even when timeless, batches that are only like earlier ones fold */
  bool eager;       /* what is not a repeat goes out at once, ahead of the program's own output */
};

struct lines *lines_new(struct model *model, struct line_options options, struct line_sink sink);
void lines_free(struct lines *lines); /* sends what it still holds */

/* For a live trace: sends what has been held back for long, as of `now`. */
void lines_catch_up(struct lines *lines, uint64_t now);

/* Sends all that is held back. */
void lines_flush(struct lines *lines);

/* The fold that has been growing for longest, or NULL. */
const struct fold *lines_open_fold(const struct lines *lines);

/* A line's own words, without its indentation, phase, duration or place. */
void append_line(struct buffer *out, const struct batch *batch, const struct line *line,
                 bool timeless);
void append_line_reason(struct buffer *out, const struct batch *batch, const struct line *poll);
void append_fold(struct buffer *out, const struct fold *fold);
void append_snapshot(struct buffer *out, const struct batch *batch,
                     struct object_snapshot snapshot);
