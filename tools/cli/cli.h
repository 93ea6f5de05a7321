/* What the commands share. */
#pragma once

#include "text/text.h"

#include <getopt.h>

enum { STATUS_DIFFERS = 1, STATUS_FAILED = 2, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

struct command {
  const char *name, *summary, *usage, *help;
  int (*run)(int argc, char **argv);
};

#define COMMAND_MAP(X) X(examples) X(run) X(record) X(show) X(diagram) X(report) X(diff) X(export)
#define X(name) extern const struct command name##_command;
COMMAND_MAP(X)
#undef X

/* errors.c: one line on standard error. */
void tell(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_with(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define fail(...) fail_with(STATUS_FAILED, __VA_ARGS__)

/* The edit distance, for "did you mean". */
size_t spelling_distance(const char *a, const char *b);

/* options.c */
enum {
  OPTION_JSON = 256,
  OPTION_ALL,
  OPTION_NO_FOLD,
  OPTION_LIBUV,
  OPTION_STALL,
  OPTION_KEEP_LAST,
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

/* install.c: paths beside the running uvtrace, whether installed or in a build tree. */
enum part { PART_PROBE, PART_EXAMPLES, PART_PAGE, PART_PKG_CONFIG };
char *installed_path(enum part part, const char *name);
void put_installed(struct buffer *out, enum part part, const char *name); /* the file's contents */

/* files.c */
bool read_file(const char *path, struct buffer *into, size_t limit);
char *find_in_path(const char *name);
const char *temporary_directory(void);
int scratch_fd(void); /* a file without a name */
bool output_is_file(void);

/* A file that takes the place of `path` only once it is committed. */
struct new_file {
  int fd;
  char *path, *temporary; /* no `temporary` for a device or a pipe */
};
bool new_file_open(struct new_file *file, const char *path);
bool new_file_commit(struct new_file *file);
void new_file_forget(struct new_file *file); /* removes it unless committed; leaves `fd` open */
