/* A place in a program's source. */
#pragma once

#include "base/buffer.h"

struct place {
  struct buffer function, file;
  int line;
  bool is_function_start; /* only the function is known, and this is where that begins */
  /* For a script: */
  struct buffer package; /* the name of the dependency that it is in, if any */
  bool is_installed;     /* it is a dependency's, or the runtime's own */
};

enum { INLINED_MAX = 48 };

/* What is at one address: a function, and those that the compiler inlined into it there. */
struct places {
  size_t count;
  struct place at[INLINED_MAX]; /* the innermost first, each at its own line */
  struct buffer compiled_file;  /* the source file that the compiler was given */
  bool is_libuvs;
};
