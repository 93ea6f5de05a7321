/* For `report`: how long writes took to complete, by the line that made them, and which handles
 * were open at the end, by the line that made those. */
#pragma once

#include "model/model.h"
#include "views/histogram.h"

struct write_stats {
  uint64_t key;
  UT_hash_handle hh;
  const struct code *site;
  struct histogram times;
  struct buffer slowest, peer; /* the stream that had the worst, and its peer if that is known */
};

struct open_handles {
  uint64_t key;
  UT_hash_handle hh;
  const struct code *site;
  enum object_type type;
  uint64_t count, active;
};

struct object_stats {
  struct write_stats *writes;
  struct open_handles *open;
};

void object_stats_listen(struct object_stats *stats, struct model *model);
void object_stats_sort(struct object_stats *stats);
void object_stats_free(struct object_stats *stats);
