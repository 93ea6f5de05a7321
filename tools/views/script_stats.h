/* The sums of `report` for a runtime: time by function, from samples, and garbage collection. */
#pragma once

#include "model/model.h"
#include "views/histogram.h"

/* A function's time includes the runtime's and the packages' functions that it called. */
struct function_stats {
  uint64_t key;
  UT_hash_handle hh;
  const struct code *line; /* where most of its samples were; NULL for the runtime's own work */
  uint64_t line_lead, samples, ns;
};

struct script_stats {
  const struct runtime *runtime;
  struct function_stats *functions;
  uint64_t sampled_ns;
  struct histogram pauses;
};

void script_stats_listen(struct script_stats *stats, struct model *model);
void script_stats_sort(struct script_stats *stats); /* the costliest first */
void script_stats_free(struct script_stats *stats);
