/* What a file of checks uses. It defines one `struct checks`, which tables.c lists. */
#pragma once

#include "base/units.h"
#include "findings/findings.h"
#include "text/words.h"

/* The `view` that a table's handlers get. */
struct checker {
  struct findings *findings;
  const struct model *model;
  const struct checks *checks;
  unsigned slot;       /* its own, for VIEW_DATA, if the table has `uses_slot` */
  unsigned first_rule; /* the position of its first rule among all rules */
  void *state;         /* `state_size` zeroed bytes */
};

struct checks {
  const struct rule *rules;
  size_t rule_count;
  event_handler handlers[EVENT_COUNT];
  unsigned call_roles,
      call_end_roles; /* ROLE_BITs of the calls that those handlers get; 0 is all */
  bool uses_slot;
  size_t state_size;
  void (*free_state)(void *state); /* frees what the state points to; may be NULL */
};

#define RULES(table) .rules = (table), .rule_count = COUNT_OF(table)

/* tables.c */
extern const struct checks *const check_tables[];
extern const size_t check_table_count;

struct occurrence {
  const struct rule *rule;
  const struct code *site;
  const struct stack *stack;
  const char *fix;     /* where this case has better advice than the rule's; it must stay valid */
  uint64_t weight;     /* the heaviest occurrence gives the message; of equals, the first */
  uint64_t group;      /* keeps occurrences at one site apart */
  uint64_t time;       /* if not the event's */
  bool is_note;        /* milder than the rule's severity */
  bool is_update;      /* of the last occurrence, so not counted */
  bool concerns_hosts; /* the user can act on it even if no code of theirs is in sight */
  bool is_sampled;     /* the line varies from time to time, so its whole function is one site */
};

/* Returns the finding, with an empty message to write, or NULL if it has a heavier one. */
struct finding *add_occurrence(struct checker *checker, const struct event *event,
                               struct occurrence occurrence);

/* The same, under the rule with this code, which another table must have. */
struct finding *add_occurrence_of(struct checker *checker, const struct event *event,
                                  const char *code, struct occurrence occurrence);

/* Does nothing without a site. `what` continues the place: "uv_timer_init made it". */
void add_related(struct finding *finding, const struct code *site, const char *what, ...)
    __attribute__((format(printf, 3, 4)));

/* `what` is a clause: "thread 12 is blocked". Only the first few are kept. */
void add_other_thread(struct finding *finding, int tid, const char *what,
                      const struct stack *stack);

/* The checker of another table, whose state a check needs. */
const struct checker *checker_of(const struct checker *checker, const struct checks *checks);

/* The earliest mistake in the event's process that can have this effect, or NULL. */
struct finding *find_cause(struct checker *checker, const struct event *event, enum effect effect);

/* Folds a consequence into its cause, which becomes an error. The caller goes on from "This
 * explains " with, say, "the SIGSEGV in closing, 2 us later." */
struct buffer *begin_explanation(struct finding *cause);

/* For findings that count only if something else fails to happen: a table of the check's own. */
struct finding *add_tentative(struct checker *checker, struct finding **table,
                              const struct event *event, struct occurrence occurrence);
void confirm_tentative(struct checker *checker, struct finding **table);
void discard_tentative(struct finding **table);

/* scripts.c. At the end of a callback that overran: true if garbage collection, or tasks that kept
 * queuing others, took most of it. That then has a finding of its own. */
bool scripts_explain_stall(struct checker *checker, const struct event *event);
extern const struct checks script_checks;

/* In nanoseconds. */
uint64_t stall_limit(const struct checker *checker);

/* The same for all places on one line. Inlining and unrolling make several. */
uint64_t line_key(const struct code *code);

/* Where a wrapper or a runtime made a call, the user's line is further up its stack. */
const struct code *users_site(const struct code *site, const struct stack *stack);

/* The function of a runtime or package that the user's script called, such as "readFileSync".
 * Returns false, and appends nothing, if the stack shows none. */
bool append_script_call(struct buffer *out, const struct stack *stack);

/* Whether a frame says anything to a user: not the probe's, and not a runtime's glue. */
bool is_telling_frame(const struct code *frame);

/* Those frames of a stack, for the caller to free; NULL for NULL. */
struct stack *copy_telling_frames(const struct stack *stack);

/* seen_queues.c: whether an inspection found a write backlog or a full pool. */
bool has_seen_full_queue(const struct checker *checker);
/* seen_time.c: whether it found that, or the loop stalled, spinning or stopped. */
bool is_explained_by_samples(const struct checker *checker, const struct loop *loop);

#define WAITING_STALL_FIX \
  "Never wait in a callback. Use a timer, or the asynchronous form of the call."

/* seen_time.c: the user's innermost line inside the loop of an inspection's sample, or NULL. */
const struct code *users_line_of_sample(const struct seen *seen);
