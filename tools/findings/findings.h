/* Findings: what went wrong with a loop, where, and how to fix it. See docs/findings.md. */
#pragma once

#include "findings/rule.h"
#include "model/model.h"

enum { RELATED_MAX = 8 };

/* Another place that matters to a finding, such as the call that made its handle. */
struct related {
  const struct code *site;
  char *what;
};

/* Another thread that has a part in a hang. */
struct other_thread {
  int tid;
  char *what;
  struct stack *stack; /* may be NULL */
  struct other_thread *next;
};

/* All occurrences of one rule at one place. The details are those of the worst. */
struct finding {
  uint64_t key;
  UT_hash_handle hh;
  const struct rule *rule;
  enum severity severity;
  uint64_t count, weight, time;
  uint64_t subject; /* the number of the object in the message */
  int pid, tid;
  const struct code *site; /* the user's line to change */
  struct stack *stack;
  struct buffer message;
  size_t quote_start, quote_end; /* the part of the message that repeats what the program printed */
  struct related related[RELATED_MAX]; /* in the order in which they happened */
  unsigned related_count;
  struct other_thread *other_threads;
  const char *fix;
  struct buffer explains; /* the crash or hang that followed from it, as sentences */
  const char *state;      /* of a stalled thread */
  unsigned repeat;        /* how many of its rule come before it in a report */
  unsigned position;      /* of its rule among all rules */
};

/* With a `stall_ns` of 0, the limit is the recording's own. Views that were made before this get an
 * EVENT_MISTAKE when a rule is first broken at a line. */
struct findings *findings_new(struct model *model, uint64_t stall_ns);
void findings_free(struct findings *findings);

/* After model_finish: causes first, then endings, then the rest; linked by `hh.next`. */
const struct finding *findings_sorted(struct findings *findings);

bool findings_reach(const struct findings *findings, enum severity severity);

struct findings_style {
  bool colour;
  bool is_brief; /* says nothing when there is nothing, and leaves out notes that are routine */
  size_t most;
};

void findings_print(struct findings *findings, FILE *out, struct findings_style style);

/* The member `findings` of a JSON object. */
void append_findings_json(struct buffer *out, struct findings *findings);
