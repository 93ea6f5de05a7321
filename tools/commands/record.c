/* uvtrace record */
#include "cli/recorder_options.h"

static int run(int argc, char **argv) {
  static const struct option options[] = {RECORDER_OPTIONS, FLAG("check", OPTION_CHECK),
                                          VALUE("keep-last", OPTION_KEEP_LAST),
                                          FLAG("tasks", OPTION_TASKS), END_OF_OPTIONS};
  struct recorder_options recorder = {0};
  for (int option; (option = next_option(&record_command, argc, argv, "+:ho:", options)) != -1;)
    parse_recorder_option(&recorder, option, optarg);
  if (!recorder.path)
    fail("record needs -o FILE, before the target; usage: uvtrace record %s", record_command.usage);
  return record_target(&record_command, argc, argv, recorder);
}

const struct command record_command = {
    "record", "Run a program and write a recording, leaving its terminal alone",
    "-o FILE [OPTIONS] TARGET [ARGUMENTS]",
    TARGET_HELP
    "  -o, --output FILE    the recording\n"
    "  --check              also check the memory that libuv holds, as run does\n"
    "  --tasks              record each JavaScript timer, tick and promise, as run does\n"
    "  --keep-last SIZE     keep only the end of the run, in a file of at most SIZE "
    "(64M)\n" RECORDER_HELP
    "\nexample:\n  uvtrace record -o server.uvt --keep-last 64M -- node server.js\n",
    run};
