/* Runs a program with the probe in it, and writes its recording.
 *
 * The main thread only empties the rings and samples stalls, so that neither debug information nor
 * a slow disk holds the program up. A second thread merges, names and writes. */
#pragma once

#include "cli/cli.h"

#include <semaphore.h>

struct recorder_options {
  const char *libuv;
  uint64_t stall_ns, keep_last;
  bool takes_output;
  const char *path; /* NULL to write to `fd`, which the recorder then owns */
  int fd;
  void (*on_start)(void *context, int fd); /* the program has started, and `fd` is being written */
  void *context;
  sem_t *progress; /* posted when more has been written; may be NULL */
};

#define RECORDER_OPTIONS \
  VALUE("output", 'o'), VALUE("libuv", OPTION_LIBUV), VALUE("stall", OPTION_STALL)
#define RECORDER_HELP \
  "  --libuv PATH         load this libuv (a shared library, or its directory or prefix)\n" \
  "  --stall TIME         a callback this long is a stall (default 50ms)\n"
#define TARGET_HELP \
  "TARGET is an example's name, a .c file or a command. After -- it is always a command.\n\n"

void parse_recorder_option(struct recorder_options *options, int option, const char *value);

/* The target is the rest of the arguments. Returns the status for uvtrace to exit with. */
int record_target(const struct command *command, int argc, char **argv,
                  struct recorder_options options);
