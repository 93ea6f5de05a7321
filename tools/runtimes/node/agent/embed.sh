#!/bin/sh
# Joins the agent's files into one function, and prints its bytes as the inside of a C array.
set -eu
{
  echo "(function (loadInternal, probe, hasTasks) {"
  cat "$@"
  printf '})\n//# sourceURL=node:uvtrace\n'
} | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'
