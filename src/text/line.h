/* One line of the trace, as facts. The text trace, `diff` and the page each give it a form. */
#pragma once

#include "model/model.h"

enum line_type {
  LINE_RUN,
  LINE_RUN_END,
  LINE_ITERATION,
  LINE_PHASE,
  LINE_CALLBACK,
  LINE_RETURNED, /* the end of a callback whose own line has already gone out */
  LINE_TASK,
  LINE_TASK_ENDED, /* the end of a task whose own line has already gone out */
  LINE_CALL,
  LINE_WAITING, /* a poll that is still going on */
  LINE_POLL,
  LINE_WORK,
  LINE_OUTPUT,
  LINE_MARK,
  LINE_NOTE,   /* explains the line before it */
  LINE_BANNER, /* about the process or the recording */
  LINE_REPEAT, /* stands for further lines like those just before it */
  LINE_TYPE_COUNT
};

/* How far a line's subject had come when the line went out. */
enum progress {
  PROGRESS_FINISHED,
  PROGRESS_OPEN,
  PROGRESS_ABANDONED, /* it never returned */
  PROGRESS_UNSEEN,    /* the recording stops before its end */
};

/* An object as it was when the line was made. `number` is 0 for none. */
struct object_snapshot {
  uint64_t number;
  uint32_t label;   /* an offset in the batch's text, plus 1 */
  uint32_t created; /* the id of the place that made it */
  uint8_t type;     /* enum object_type */
  bool active : 1, referenced : 1;
};

struct line {
  uint8_t type;     /* enum line_type */
  uint8_t step;     /* enum step */
  uint8_t progress; /* enum progress */
  uint8_t indent;
  bool is_outside; /* of any uv_run */
  bool is_error;
  uint32_t text, length; /* where its path, output or words are in the batch's text */
  uint64_t hash;         /* of the batch up to here, without times or the numbers of requests */
  uint64_t time, duration;
  const struct code *site;     /* of a call, or of the call that asked for a callback */
  const struct code *function; /* the callback that ran, or that a call was given */
  struct object_snapshot object, handle;
  union {
    struct {
      uv_run_mode mode;
      unsigned version, loop_number;
      bool resumed;
    } run;
    struct {
      int result;
    } run_end;
    struct {
      uint64_t number;
      bool is_lead; /* the timers pass before a run's first iteration */
    } iteration;
    struct {
      int cursor; /* its place in libuv's order */
      bool is_inferred;
    } phase;
    struct { /* also for LINE_RETURNED */
      enum kind kind;
      int64_t status;
      uint64_t completion; /* of a write: the time since its uv_write */
      bool is_phase_inferred;
    } callback;
    struct { /* also for LINE_TASK_ENDED */
      enum task_kind kind;
      uint64_t id, scheduled_at;
    } task;
    struct {
      struct call_arguments arguments;
      int result, child_pid;
      uint16_t api;
      bool synchronous, uring, is_timed;
    } call;
    struct { /* also for LINE_WAITING */
      enum poll_reason reason;
      int timeout, events;
      unsigned interruptions;
      bool was_announced; /* by a LINE_WAITING */
    } poll;
    struct {
      struct work_times times;
      enum api api;
      unsigned worker; /* 0 if none was seen */
      bool uring, cancelled;
    } work;
    struct {
      bool is_stderr, is_late;
      uint64_t printed_at; /* of a late line: since the program began, or 0 if that is unknown */
      const struct code *printed_in;
    } output;
    struct {
      unsigned lines;    /* how many are repeated */
      bool is_scattered; /* other lines came between the repeats */
      uint64_t times;
      struct object_snapshot last_object; /* `object` is that of the first repeat */
    } repeat;
    enum banner_type { BANNER_VERSION, BANNER_WARNING, BANNER_ENDING } banner;
  };
};

/* The lines of one iteration, or of a stretch outside the loop. */
struct batch {
  struct line *lines;
  size_t count, capacity;
  size_t sent; /* lines that have gone out already */
  struct buffer text;
  unsigned iterations;
  uint64_t iteration, start, end, waited;
  bool is_whole_run, has_requests, is_foldable, is_folded;
  bool is_job;                     /* it holds one work_cb on a pool worker */
  uint64_t usual_work, usual_wait; /* the times that are usual for an iteration like this */
  struct batch *next;
};

/* It has `line->length` bytes, and no terminator. */
static inline const char *line_text(const struct batch *batch, const struct line *line) {
  return line->length ? batch->text.data + line->text : "";
}

static inline bool never_finished(const struct line *line) {
  return line->progress == PROGRESS_ABANDONED || line->progress == PROGRESS_UNSEEN;
}

static inline bool is_banner(const struct line *line, enum banner_type type) {
  return line->type == LINE_BANNER && line->banner == type;
}

/* Whether a reader's eye should be drawn to it. */
static inline bool is_alarming(const struct line *line) {
  return line->is_error || never_finished(line) || is_banner(line, BANNER_WARNING);
}

/* The batch's time up to `end`, without poll's waits. */
static inline uint64_t batch_work_time(const struct batch *batch, uint64_t end) {
  uint64_t elapsed = end - batch->lines[0].time;
  return elapsed - MIN(elapsed, batch->waited);
}
