/* uvtrace report */
#include "base/json.h"
#include "cli/cli.h"
#include "findings/findings.h"
#include "recording/reader.h"
#include "text/text.h"
#include "views/inspection.h"
#include "views/stats.h"

enum { FINDINGS_SHOWN = 5 };

static enum severity parse_severity(const char *value) {
  for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++)
    if (strcmp(value, severity_names[severity]) == 0)
      return severity;
  fail("--fail-on takes note, warning or error, not '%s'", value);
}

static int run(int argc, char **argv) {
  static const struct option options[] = {FLAG("json", OPTION_JSON), FLAG("all", OPTION_ALL),
                                          VALUE("fail-on", OPTION_FAIL_ON),
                                          VALUE("stall", OPTION_STALL), END_OF_OPTIONS};
  bool json = false, all = false, colour = wants_colour(stdout);
  enum severity fail_on = SEVERITY_COUNT;
  uint64_t stall_ns = 0;
  for (int option; (option = next_option(&report_command, argc, argv, ":h", options)) != -1;) {
    json |= option == OPTION_JSON;
    all |= option == OPTION_ALL;
    if (option == OPTION_FAIL_ON)
      fail_on = parse_severity(optarg);
    if (option == OPTION_STALL)
      stall_ns = parse_duration("--stall", optarg);
  }
  const char *path = take_operands(&report_command, argc, argv, 1, 1);

  struct model *model = model_new();
  struct stats *stats = stats_new(model);
  struct inspection_view *inspection = inspection_view_new(model);
  struct findings *findings = findings_new(model, stall_ns);
  struct buffer out = {0};
  read_recording(path, model, READ_WITH_PROGRESS);
  stats_sort(stats);
  if (json) {
    json_begin_object(&out, NULL);
    if (inspection->loops)
      append_inspection_json(&out, inspection, all);
    else
      append_stats_json(&out, stats);
    append_findings_json(&out, findings);
    json_end_object(&out);
    append(&out, "\n");
    buffer_write(&out, stdout);
  } else {
    if (inspection->loops)
      append_inspection_text(&out, inspection, all, colour);
    else
      append_stats_text(&out, stats, all, colour);
    buffer_write(&out, stdout);
    findings_print(findings, stdout,
                   (struct findings_style){colour, false, all ? SIZE_MAX / 8 : FINDINGS_SHOWN});
  }
  int status = findings_reach(findings, fail_on) ? STATUS_DIFFERS : 0;
  buffer_free(&out);
  findings_free(findings);
  inspection_view_free(inspection);
  stats_free(stats);
  model_free(model);
  return status;
}

const struct command report_command = {
    "report", "Say where a loop's time went, and why it hangs, spins or stalls",
    "[--json] [OPTIONS] FILE",
    "  --json               one JSON object\n"
    "  --all                every loop, row and finding, not one screen\n"
    "  --fail-on SEVERITY   exit with 1 on a finding this grave: note, warning or error\n"
    "  --stall TIME         a callback this long is a stall (default: as recorded)\n"
    "\nThe recording may still be being written, so a hung program can be asked.\n"
    "\nexample:\n  uvtrace report --fail-on warning tests.uvt\n",
    run};
