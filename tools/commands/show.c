/* uvtrace show */
#include "cli/cli.h"
#include "recording/reader.h"
#include "text/text.h"
#include "views/json_lines.h"

static int run(int argc, char **argv) {
  static const struct option options[] = {FLAG("json", OPTION_JSON), FLAG("all", OPTION_ALL),
                                          FLAG("no-fold", OPTION_NO_FOLD), FILTER_OPTIONS,
                                          END_OF_OPTIONS};
  struct text_options text = {.colour = wants_colour(stdout)};
  bool json = false;
  for (int option; (option = next_option(&show_command, argc, argv, ":h", options)) != -1;) {
    if (option == OPTION_JSON)
      json = true;
    else if (option == OPTION_ALL)
      text.lines.all = true;
    else if (option == OPTION_NO_FOLD)
      text.lines.unfolded = true;
    else
      parse_filter_option(&text.lines.filter, option, optarg);
  }
  const char *path = take_operands(&show_command, argc, argv, 1, 1);

  struct model *model = model_new();
  /* Whoever looks for slow things wants each of them. */
  text.lines.unfolded |= text.lines.filter.min_duration > 0;
  void *view = json ? (void *)json_lines_new(model, stdout, text.lines.filter)
                    : text_new(model, stdout, text);
  read_recording(path, model, output_is_file() ? READ_WITH_PROGRESS : 0);
  if (json)
    json_lines_free(view);
  else
    text_free(view);
  model_free(model);
  return 0;
}

const struct command show_command = {
    "show", "Print a recording", "[--json] [OPTIONS] FILE",
    "  --json               one JSON object a line, unfolded\n" VIEW_HELP FILTER_HELP
    "\nexample:\n  uvtrace show --phase timers,poll --iterations 10-20 server.uvt\n",
    run};
