/* A rule: all that is always true of one code of finding. Each file of checks has a table of them.
 */
#pragma once

#include <stdbool.h>

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR, SEVERITY_COUNT };

extern const char *const severity_names[SEVERITY_COUNT];

/* Where a finding stands in a report, from the last place to the first. */
enum rank {
  RANK_SYMPTOM, /* by severity, then by table, then by weight */
  RANK_ENDING,  /* a crash or hang that no cause explains */
  RANK_CAUSE,   /* a mistake made at one moment: the earliest first, and shown in the trace too */
};

/* What a mistake can lead to. */
enum effect { EFFECT_CRASH = 1, EFFECT_HANG = 2, EFFECT_SPIN = 4, EFFECT_EARLY_END = 8 };

/* Anything can follow from memory that is corrupt. */
enum { EFFECT_ANY = EFFECT_CRASH | EFFECT_HANG | EFFECT_SPIN | EFFECT_EARLY_END };

struct rule {
  const char *code; /* public, and permanent */
  enum severity severity;
  enum rank rank;
  unsigned effects; /* EFFECT_* */
  bool is_latent;   /* it did no harm in this run, so it comes after the other warnings */
  bool shows_stack; /* otherwise text has it only when the call was made behind a wrapper */
  bool is_list;     /* its findings are one answer, so even its notes are shown, and more of them */
  const char *statement; /* libuv's rule in our words, or NULL if it has none on this */
  const char *source;    /* where libuv states it */
  const char *fix;
};
