/* The sums behind `report`. Their memory follows the program's code, not the length of its run. */
#pragma once

#include "model/model.h"
#include "views/histogram.h"
#include "views/object_stats.h"
#include "views/script_stats.h"

struct callback_stats {
  uint64_t key;
  UT_hash_handle hh;
  const struct code *function;
  enum kind kind;
  struct histogram times;
};

struct pool_stats {
  uint64_t key;
  UT_hash_handle hh;
  enum api api;
  bool is_uring;
  const char *words; /* what a runtime uses uv_queue_work for here, or NULL */
  struct histogram queued, running, delivery;
};

struct error_stats {
  uint64_t key;
  UT_hash_handle hh;
  enum api api;
  bool in_callback;
  int error;
  const struct code *site;
  uint64_t count;
};

struct loop_stats {
  int pid;
  bool is_housekeeping;
  struct buffer name, command; /* the command is set for a child's loop */
  uint64_t iterations, run_ns, waiting_ns;
  struct {
    uint64_t count, ns;
  } phases[UVTRACE_PHASE_NONE];
  uint64_t instant_polls; /* in a row */
  struct histogram lateness;
  struct callback_stats *callbacks, *last_of_kind[KIND_COUNT];
  struct pool_stats *pool;
  struct error_stats *errors;
  struct loop_stats *prev, *next;
};

struct stats {
  struct model *model;
  struct loop_stats *loops;
  struct loop_stats *others; /* loops past the limit, and calls that name none */
  size_t loop_count;
  uint64_t iterations, callbacks;
  struct buffer libuv, notices; /* the notices each end with a NUL */
  struct script_stats scripts;
  struct object_stats objects;
  unsigned slot;
};

static inline uint64_t working_ns(const struct loop_stats *sums) {
  return sums->run_ns - MIN(sums->run_ns, sums->waiting_ns);
}

struct stats *stats_new(struct model *model);
void stats_sort(struct stats *stats); /* after model_finish: the costliest first */
void stats_free(struct stats *stats);

/* report_text.c and report_json.c */
void append_stats_text(struct buffer *out, const struct stats *stats, bool all, bool colour);
void append_stats_json(struct buffer *out, const struct stats *stats);
