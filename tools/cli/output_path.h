/* Keeps -o from destroying a file. */
#pragma once

#include <stdbool.h>

/* What a command writes, and so may replace. */
struct output_kind {
  const char *name; /* "a recording" */
  /* A file is of this kind if it has `mark` within its first `reach` bytes. */
  const char *mark;
  unsigned reach;
};

/* Fails unless writing to `path` destroys nothing but an empty file or one of this kind. */
void require_replaceable(const char *path, struct output_kind kind);

/* Fails if `path` is standard input, output or error, which the traced program is going to use. */
void require_no_standard_stream(const char *path);
