/* Findings: what went wrong with a loop, where, and how to fix it. docs/findings.md has the rules.
 */
#pragma once

#include "model/model.h"

/* X(id, code) */
#define FINDING_MAP(X) \
  X(UNCLOSED_HANDLE, "unclosed-handle") \
  X(CLOSE_NOT_FINISHED, "close-not-finished") \
  X(KEEPS_ALIVE, "keeps-alive") \
  X(BUSY_LOOP, "busy-loop") \
  X(STALL, "stall") \
  X(SYNC_IO, "sync-io") \
  X(POOL_WAIT, "pool-wait") \
  X(STALE_CLOCK, "stale-clock") \
  X(TIMER_STARVES_LOOP, "timer-starves-loop") \
  X(WRONG_THREAD, "wrong-thread") \
  X(NESTED_RUN, "nested-run") \
  X(REUSED_WHILE_CLOSING, "reused-while-closing") \
  X(MISSING_FS_CLEANUP, "missing-fs-cleanup") \
  X(WRITE_BACKLOG, "write-backlog") \
  X(FORK_WITHOUT_LOOP_FORK, "fork-without-loop-fork")

#define X(id, code) FINDING_##id,
enum finding_code { FINDING_MAP(X) FINDING_COUNT };
#undef X

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR, SEVERITY_COUNT };

extern const char *const finding_codes[FINDING_COUNT];
extern const char *const severity_names[SEVERITY_COUNT];

/* All occurrences of one code at one place. The details are those of the worst. */
struct finding {
  uint64_t key;
  enum finding_code code;
  enum severity severity;
  uint64_t count, weight, time;
  uint64_t subject; /* the number of the object in the message */
  int pid, tid;
  const struct code *site;
  struct stack *stack;
  struct buffer message;
  const char *fix;
  const char *state; /* of a stalled thread */
  UT_hash_handle hh;
};

/* With a `stall_ns` of 0, the limit is the recording's own. */
struct findings *findings_new(struct model *model, uint64_t stall_ns);
void findings_free(struct findings *findings);

/* After model_finish: the gravest first, linked by `hh.next`. */
const struct finding *findings_sorted(struct findings *findings);

struct findings_style {
  bool colour;
  bool is_brief; /* says nothing when there is nothing, and leaves out notes that are routine */
  size_t most;
};

void findings_print(struct findings *findings, FILE *out, struct findings_style style);

/* The member `findings` of a JSON object. */
void append_findings_json(struct buffer *out, struct findings *findings);
