/* Checks the order in which things were seen to run against a version's order, or its diagram's. */
#pragma once

#include "model/model.h"

struct order_check {
  unsigned against; /* 0 for each process's own version */
  bool against_docs;

  unsigned version; /* of the first libuv in the recording */
  uint64_t runs, iterations, departures, waiting_ns, requests_in_closing;
  struct box {
    uint64_t count, ns;
  } boxes[STEP_COUNT], lead;
  struct buffer departure; /* the first one */
  unsigned slot;
};

void order_check_attach(struct order_check *check, struct model *model);
