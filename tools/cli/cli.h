/* What the commands share. */
#pragma once

#include "base/errors.h"
#include "base/files.h"
#include "base/install.h"
#include "text/text.h"

#include <getopt.h>

struct command {
  const char *name, *summary, *usage, *help;
  int (*run)(int argc, char **argv);
};

#define COMMAND_MAP(X) \
  X(examples) X(run) X(record) X(inspect) X(show) X(diagram) X(report) X(diff) X(export)
#define X(name) extern const struct command name##_command;
COMMAND_MAP(X)
#undef X

enum {
  OPTION_JSON = 256,
  OPTION_ALL,
  OPTION_NO_FOLD,
  OPTION_LIBUV,
  OPTION_STALL,
  OPTION_KEEP_LAST,
  OPTION_TASKS,
  OPTION_CHECK,
  OPTION_FORCE,
  OPTION_FOR,
  OPTION_WATCH,
  OPTION_AGAINST,
  OPTION_FAIL_ON,
  OPTION_NO_SOURCE,
  OPTION_PHASE,
  OPTION_OBJECT,
  OPTION_ITERATIONS,
  OPTION_MIN_DURATION,
  OPTION_PROCESS,
};

#define FLAG(name, id) \
  { name, no_argument, NULL, id }
#define VALUE(name, id) \
  { name, required_argument, NULL, id }
#define END_OF_OPTIONS \
  FLAG("help", 'h'), { \
    0 \
  }
#define FILTER_OPTIONS \
  VALUE("phase", OPTION_PHASE), VALUE("object", OPTION_OBJECT), \
      VALUE("iterations", OPTION_ITERATIONS), VALUE("min-duration", OPTION_MIN_DURATION), \
      VALUE("process", OPTION_PROCESS)
#define VIEW_OPTIONS \
  FLAG("json", OPTION_JSON), FLAG("all", OPTION_ALL), FLAG("no-fold", OPTION_NO_FOLD)
#define VIEW_HELP \
  "  --json               one JSON object a line, unfolded\n" \
  "  --all                also the calls and loops that Node makes for itself\n" \
  "  --no-fold            every iteration, even repeats\n"
#define FILTER_HELP \
  "  --phase NAME[,NAME]  only these phases\n" \
  "  --object NAME        only this object (timer#2), or this type of object (timer)\n" \
  "  --iterations N[-M]   only these iterations\n" \
  "  --min-duration TIME  only what took this long (500us, 20ms, 1s)\n" \
  "  --process PID        only this process\n"

/* getopt_long, with --help and errors dealt with. A leading + stops at the first operand. */
int next_option(const struct command *command, int argc, char **argv, const char *letters,
                const struct option *options);

struct view_options {
  bool json;
  struct text_options text;
};

/* False if it is not one of VIEW_OPTIONS. */
bool parse_view_option(struct view_options *view, int option);
void parse_filter_option(struct filter *filter, int option, const char *value);
uint64_t parse_duration(const char *option, const char *value);
uint64_t parse_size(const char *option, const char *value);

/* Requires between `least` and `most` operands, and returns the first (NULL if there is none). */
const char *take_operands(const struct command *command, int argc, char **argv, int least,
                          int most);
