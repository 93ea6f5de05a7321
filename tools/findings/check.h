/* What the checks share. Each file of checks is a table of handlers that get `struct findings`. */
#pragma once

#include "findings/findings.h"
#include "text/words.h"

#define MS UINT64_C(1000000)

struct findings {
  struct model *model;
  struct finding *all;
  uint64_t stall_ns;
  unsigned timing_slot, lifetime_slot, misuse_slot; /* for VIEW_DATA */
  struct pool_state *pools;
};

struct occurrence {
  enum finding_code code;
  enum severity severity;
  const struct code *site;
  const struct stack *stack;
  const char *fix;
  uint64_t weight; /* the heaviest occurrence gives the message */
  uint64_t group;  /* keeps occurrences at one site apart */
  uint64_t time;
  bool is_update;      /* of the last occurrence, so not counted */
  bool concerns_hosts; /* the user can act on it even if no code of theirs is in sight */
};

/* Returns the finding, with an empty message to write, or NULL if it has a heavier one. */
struct finding *add_occurrence_to(struct finding **table, const struct event *event,
                                  struct occurrence occurrence);

static inline struct finding *add_occurrence(struct findings *findings, const struct event *event,
                                             struct occurrence occurrence) {
  return add_occurrence_to(&findings->all, event, occurrence);
}

void findings_merge(struct findings *findings, struct finding **table);
void findings_discard(struct finding **table);

/* Whether a frame says anything to a user: not the probe's, and not a runtime's glue. */
bool is_telling_frame(const struct code *frame);

extern const event_handler lifetime_checks[EVENT_COUNT], timing_checks[EVENT_COUNT],
    queue_checks[EVENT_COUNT], misuse_checks[EVENT_COUNT];
