/* What the model and its views ask of a language runtime that is built on libuv. */
#pragma once

#include "model/process.h"

struct holder_words {
  const char *noun; /* "a server"; NULL if a script knows no such thing */
  const char *fix;
};

/* What a runtime has printed as an error ends it. */
struct last_words {
  unsigned stage;        /* for its reader, and 0 at first */
  bool is_aborting;      /* it has said why it aborts */
  const char *abort_fix; /* NULL if it has no advice on that */
  struct buffer message;
  struct buffer file; /* with `line`, the user's place; that is 0 if there is none */
  int line;
  bool is_place_of_throw; /* and not one from the error's stack */
};

struct runtime {
  const char *name;
  unsigned process_flag; /* marks the PROCESS records of its processes */
  const char *interpreter;
  const char *exit_function;               /* in which it shuts down, before it calls exit */
  const char *const *script_extensions;    /* such as ".js"; ends with NULL */
  const struct runtime_recorder *recorder; /* how to read its stacks, or NULL */

  /* Fills in what a function means, if it is one of the runtime's own. */
  void (*explain_code)(struct code *code);
  /* Whether it made this call for itself, so that the trace shows it only with --all. */
  bool (*is_own_call)(const struct thread *thread, const struct call_span *call);
  /* Whether this stack is of it loading code, which a user can hardly avoid. */
  bool (*is_loading)(const struct stack *stack);
  /* What a handle that keeps the loop alive is to a script. */
  struct holder_words (*name_holder)(const struct object *object);
  /* The same, for a task that never runs. */
  struct holder_words (*name_holding_task)(enum task_kind kind);
  /* Takes the next line that it has written to standard error itself. Returns whether that ends the
   * report of an uncaught error. */
  bool (*read_last_words)(struct last_words *words, struct text_slice line);
  /* Whether its command line is that of a test or a test runner. */
  bool (*runs_tests)(const struct process *process);

  /* Advice in its own terms, since its users cannot call libuv. */
  const char *keeps_alive_fix, *stall_fix, *sync_io_fix;
  const char *timer_fix, *gc_fix, *starvation_fix, *exit_fix;
  const char *spin_fix;     /* for a script that keeps an idle handle active */
  const char *timer_remark; /* what one of its libuv timers stands for */
};

/* Ends with NULL. The tools define it with the runtimes that they know, and the library with none.
 */
extern const struct runtime *const runtimes[];
