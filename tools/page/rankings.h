/* The overview's two rankings: the slowest iterations, and the callbacks that took most time. */
#pragma once

#include "page/parts.h"

struct iteration {
  uint64_t worked; /* its time without poll's waits */
  uint64_t number, start;
  bool is_lead;
  int pid, tid;
  struct longest {
    uint64_t start, duration;
    const struct code *function;
    enum object_type type;
  } callback;
};

struct rankings {
  struct iteration slowest[SLOWEST_LISTED];
  size_t slowest_count;
  struct callback_total *callbacks;
};

/* For a callback or a task that has ended. `type` is that of its request, if it is named after one.
 */
void rank_callback(struct rankings *rankings, struct iteration *iteration, const struct span *span,
                   const struct code *function, enum object_type type);

/* Writes them to the page, and frees them. */
void rankings_finish(struct rankings *rankings, struct page *page);
