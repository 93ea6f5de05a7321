/* uvtrace show */
#include "cli/cli.h"
#include "findings/findings.h"
#include "recording/reader.h"
#include "text/text.h"
#include "views/inspection.h"
#include "views/json_lines.h"

#include <unistd.h>

static int run(int argc, char **argv) {
  static const struct option options[] = {VIEW_OPTIONS, FILTER_OPTIONS, END_OF_OPTIONS};
  struct view_options how = {.text.colour = wants_colour(stdout)};
  struct filter *filter = &how.text.lines.filter;
  for (int option; (option = next_option(&show_command, argc, argv, ":h", options)) != -1;)
    if (!parse_view_option(&how, option))
      parse_filter_option(filter, option, optarg);
  const char *path = take_operands(&show_command, argc, argv, 1, 1);

  static char buffer[64 << 10]; /* stdio's own would make a system call of every few iterations */
  if (!isatty(STDOUT_FILENO))
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  struct model *model = model_new();
  /* Whoever looks for slow things wants each of them. */
  how.text.lines.unfolded |= filter->min_duration > 0;
  void *view =
      how.json ? (void *)json_lines_new(model, stdout, *filter) : text_new(model, stdout, how.text);
  struct findings *findings = findings_new(model, 0);
  struct inspection_view *inspection = inspection_view_new(model);
  read_recording(path, model, output_is_file() ? READ_WITH_PROGRESS : 0);
  if (how.json)
    json_lines_free(view);
  else
    text_free(view);
  if (inspection->loops && !how.json) { /* it has no iterations to show */
    struct buffer out = {0};
    append_inspected_loops(&out, inspection, how.text.lines.all, how.text.colour);
    buffer_write(&out, stdout);
    buffer_free(&out);
  }
  inspection_view_free(inspection);
  findings_free(findings);
  model_free(model);
  return 0;
}

const struct command show_command = {
    "show", "Print a recording", "[--json] [OPTIONS] FILE",
    VIEW_HELP FILTER_HELP
    "\nexample:\n  uvtrace show --phase timers,poll --iterations 10-20 server.uvt\n",
    run};
