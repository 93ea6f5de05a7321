/* What the files that gather and print findings share. Checks do not need it. */
#pragma once

#include "findings/check.h"

/* A finding that the trace has yet to show. */
struct announcement {
  const struct finding *finding;
  const struct thread *thread;
  struct announcement *next;
};

struct findings {
  struct model *model;
  struct finding *all;
  uint64_t stall_ns;
  struct checker *checkers; /* one for each of `check_tables` */
  struct announcement *announcements;
  bool is_announcing;
};

/* announce.c */
void announce_soon(struct findings *findings, const struct event *event,
                   const struct finding *finding);

/* stack.c */
bool has_stack_to_show(const struct finding *finding);
void append_finding_stack(struct buffer *out, const struct finding *finding);
void append_stack_text(struct buffer *out, const struct stack *stack);
void append_frame(struct buffer *out, const struct code *frame);
/* The package or library through which the user's line reached libuv. False if there is none. */
bool append_wrapper(struct buffer *out, const struct finding *finding);
