/* The options and the target that `run` and `record` share. */
#pragma once

#include "cli/cli.h"
#include "recorder/recorder.h"

#define RECORDER_OPTIONS \
  VALUE("output", 'o'), FLAG("force", OPTION_FORCE), VALUE("libuv", OPTION_LIBUV), \
      VALUE("stall", OPTION_STALL)
#define RECORDER_HELP \
  "  --force              let -o overwrite a file that is not a recording\n" \
  "  --libuv PATH         load this libuv (a shared library, or its directory or prefix)\n" \
  "  --stall TIME         a callback this long is a stall (default 50ms)\n"
#define TARGET_HELP \
  "TARGET is an example's name, a C or C++ file, a script for Node or a command.\n" \
  "After -- it is always a command.\n\n"

void parse_recorder_option(struct recorder_options *options, int option, const char *value);

/* The target is the rest of the arguments. Returns the status for uvtrace to exit with. */
int record_target(const struct command *command, int argc, char **argv,
                  struct recorder_options options);
