/* Places in the traced program, and stacks of them. */
#pragma once

#include "base/buffer.h"
#include "event/record.h"

struct code {
  uint32_t id;
  int line;
  unsigned flags; /* NAME_* */
  const char *function, *module;
  const char *file; /* NULL without debug information */

  /* What a runtime says about a function of its own. */
  const char *words;       /* its meaning to someone who writes scripts, or NULL */
  bool is_housekeeping;    /* no script has a part in what it does */
  bool serves_any_request; /* so it is named after the request: "write callback" */
  bool is_glue;            /* it only adapts another function, whose name says more */
  bool is_forwarder; /* it only passes on to the function that its request was recorded with */

  /* As a trace shows them: escaped, and the place as "idle.c:18". It is empty without a line. */
  struct buffer shown_function, shown_place;
  bool is_ascii; /* `shown_function` is */

  uint16_t length;
  char text[]; /* of its NAME record; the strings above point into it */
};

/* From a NAME record. With an id of 0, it is a place that only its maker knows of. */
struct code *code_new(const struct record *record, const char *text);
void code_free(struct code *code);

struct stack {
  unsigned count;
  const struct code *frames[]; /* the innermost first */
};

static inline bool is_users(const struct code *code) {
  return code && !(code->flags & NAME_INSTALLED);
}

/* A script's module is the package that it belongs to. */
static inline bool is_in_package(const struct code *code) {
  return code->flags & NAME_SCRIPT && *code->module;
}

static inline const struct code *first_package_frame(const struct stack *stack) {
  for (unsigned i = 0; stack && i < stack->count; i++)
    if (is_in_package(stack->frames[i]))
      return stack->frames[i];
  return NULL;
}

/* The innermost frame of the user's own code, or NULL. */
static inline const struct code *const *first_users_frame(const struct stack *stack) {
  for (unsigned i = 0; stack && i < stack->count; i++)
    if (is_users(stack->frames[i]))
      return &stack->frames[i];
  return NULL;
}
