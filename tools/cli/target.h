/* Turns the TARGET of `run` and `record` into a command line. */
#pragma once

#include "base/buffer.h"
#include "runtimes/runtimes.h"

struct example {
  char *name, *file, *summary;
  const struct runtime *runtime; /* for a script */
  bool can_run;                  /* false for a script whose interpreter is not on PATH */
};

/* In learning order, ended by an empty entry. */
struct example *examples_load(void);
void examples_free(struct example *examples);
const struct example *example_find(const struct example *examples, const char *name);
const char *example_nearest(const struct example *examples, const char *name);

/* `argv[0]` is the target. The result, and anything compiled for it, lasts until exit. */
char **target_resolve(char **argv, bool is_command);
