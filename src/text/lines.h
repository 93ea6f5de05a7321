/* The trace as lines of facts, in batches of one iteration, with repeats folded.
 * The text trace, `diff` and the page each put these lines into their own form. */
#pragma once

#include "text/filter.h"

enum line_type {
  LINE_RUN,
  LINE_RUN_END,
  LINE_ITERATION,
  LINE_PHASE,
  LINE_CALLBACK,
  LINE_RETURNED, /* the end of a callback whose own line has already gone out */
  LINE_CALL,
  LINE_WAITING,
  LINE_POLL,
  LINE_WORK,
  LINE_OUTPUT,
  LINE_MARK,
  LINE_NOTE,   /* explains the line before it */
  LINE_BANNER, /* about the process or the recording */
};

enum { TAG_ACTIVE = 1, TAG_REF = 2, TAG_CLOSING = 4, TAG_ENDED = 8, TAG_HOLDS_LOOP = 16 };

/* An object as it was when the line was made. `number` is 0 for none. */
struct tag {
  uint64_t number;
  uint32_t label; /* an offset in the batch's text, plus 1 */
  uint16_t loop;  /* its number */
  uint8_t type, state;
};

enum {
  LINE_OPEN = 1,       /* it had not returned when the line went out */
  LINE_UNFINISHED = 2, /* it never returned */
  LINE_INFERRED = 4,
  LINE_SYNC = 8,
  LINE_URING = 16,
  LINE_SEEN = 32,     /* a phase in which something ran; a poll whose LINE_WAITING went out */
  LINE_LEAD = 64,     /* the timers pass before a run's first iteration */
  LINE_OUTSIDE = 128, /* of any uv_run */
  LINE_WARNING = 256,
  LINE_CUT = 512,      /* unfinished only because the recording does not go on */
  LINE_VERSION = 1024, /* the banner that names libuv */
  LINE_HIDDEN = 2048,  /* a call of Node's own */
};

struct line {
  uint8_t type, indent;
  uint8_t step;
  uint8_t kind; /* of callback; a poll's reason; a run's mode; an output's flags */
  uint16_t flags, api;
  uint32_t text, length;
  uint64_t hash; /* of the batch up to here, without times or the numbers of requests */
  uint64_t time, duration;
  const struct code *site, *callback;
  struct tag object, handle;
  uint64_t a, b, due;
  int64_t result;
};

struct batch {
  struct line *lines;
  size_t count, capacity;
  size_t sent; /* lines that have gone out already */
  struct buffer text;
  unsigned iterations;
  uint64_t iteration, start, end, waited;
  bool is_whole_run, has_requests, is_foldable, is_folded;
  uint64_t usual[2]; /* time worked and waited, as is usual for this iteration */
  struct batch *next;
};

enum { FOLD_PERIOD_MAX = 8, FOLD_SLOW_MAX = 5 };

struct fold {
  uint64_t first, last, count, start, end;
  unsigned period, indent;
  bool is_whole_runs, has_requests;
  uint64_t slow_count;
  struct slow {
    uint64_t iteration, duration;
    bool waited;
    const struct code *callback; /* the one that took most of the time, if one did */
  } slow[FOLD_SLOW_MAX];         /* the slowest first */
};

/* One thread's part of the trace. */
struct track {
  struct thread *thread;
  void *data; /* the sink's */
  struct batch *batch, *spare;
  struct batch *recent[FOLD_PERIOD_MAX]; /* the latest first; all have gone out or are folded */
  struct batch *held[2 * FOLD_PERIOD_MAX];
  unsigned held_count, periods; /* a bit for each period that the held batches repeat with */
  struct fold fold;
  uint64_t hidden_calls, quiet_since, fold_patience;
  bool told_waiting;
  struct track *prev, *next, *prev_unsent, *next_unsent;
};

/* All but `lines` may be NULL. */
struct line_sink {
  void (*lines)(void *context, struct track *track, const struct batch *batch); /* from `sent` on */
  void (*fold)(void *context, struct track *track, const struct fold *fold);
  void (*folded)(void *context, struct track *track, const struct batch *batch);
  void (*end)(void *context, struct track *track);
  void *context;
};

struct line_options {
  struct filter filter;
  bool all;          /* also Node's own calls and loops */
  bool marks_hidden; /* Node's own calls are there, marked LINE_HIDDEN */
  bool unfolded;
  bool timeless; /* times play no part in folding, and threads do not interrupt each other */
  bool eager;    /* what is not a repeat goes out at once, ahead of the program's own output */
};

struct lines *lines_new(struct model *model, struct line_options options, struct line_sink sink);
void lines_free(struct lines *lines); /* sends what it still holds */

/* For a live trace: sends what has been held back for long, as of `now`. */
void lines_catch_up(struct lines *lines, uint64_t now);

/* The fold that has been growing for longest, or NULL. */
const struct fold *lines_open_fold(const struct lines *lines);

/* A line's own words, without its indentation, phase, duration or place. */
void append_line(struct buffer *out, const struct batch *batch, const struct line *line,
                 bool timeless);
void append_line_reason(struct buffer *out, const struct batch *batch, const struct line *poll);
void append_fold(struct buffer *out, const struct fold *fold);
void append_tag(struct buffer *out, const struct batch *batch, struct tag tag);
