/* The options and the target that `run` and `record` share. */
#include "cli/recorder_options.h"

#include "cli/output_path.h"
#include "cli/target.h"
#include "recording/format.h"
#include "recording/reserve.h"

void parse_recorder_option(struct recorder_options *options, int option, const char *value) {
  if (option == 'o') {
    options->path = value;
  } else if (option == OPTION_FORCE) {
    options->overwrites = true;
  } else if (option == OPTION_CHECK) {
    options->checks_memory = true;
  } else if (option == OPTION_LIBUV) {
    options->libuv = value;
  } else if (option == OPTION_TASKS) {
    options->has_tasks = true;
  } else if (option == OPTION_STALL) {
    options->stall_ns = parse_duration("--stall", value);
    if (options->stall_ns < 1000000)
      fail("--stall must be at least 1ms");
  } else {
    options->keep_last = parse_size("--keep-last", value);
    if (options->keep_last < KEEP_LAST_MIN)
      fail("--keep-last must be at least 64K");
  }
}

int record_target(const struct command *command, int argc, char **argv,
                  struct recorder_options options) {
  if (optind == argc)
    fail("name an example, a C or C++ file, a script or a command; usage: uvtrace %s %s",
         command->name, command->usage);
  if (options.path)
    require_no_standard_stream(options.path);
  if (options.path && !options.overwrites)
    require_replaceable(options.path, (struct output_kind){"a recording", RECORDING_MAGIC,
                                                           sizeof RECORDING_MAGIC - 1});
  char **words = target_resolve(argv + optind, strcmp(argv[optind - 1], "--") == 0);
  return record_program(words, argv[optind], options);
}
