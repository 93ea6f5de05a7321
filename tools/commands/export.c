/* uvtrace export */
#include "cli/cli.h"
#include "cli/output_path.h"
#include "page/page.h"
#include "views/trace_events.h"

#include <sys/stat.h>

static const struct output_kind page_kind = {"a page by uvtrace", "<title>uvtrace</title>", 1024};
static const struct output_kind timeline_kind = {
    "a timeline by uvtrace", "\"cat\":\"__metadata\",\"name\":\"uvtrace\"", 256};

static bool has_ending(const char *path, const char *ending) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, ending) == 0;
}

static bool is_same_file(const char *a, const char *b) {
  struct stat left, right;
  return stat(a, &left) == 0 && stat(b, &right) == 0 && left.st_dev == right.st_dev &&
         left.st_ino == right.st_ino;
}

static int run(int argc, char **argv) {
  static const struct option options[] = {VALUE("output", 'o'), FLAG("no-source", OPTION_NO_SOURCE),
                                          FLAG("force", OPTION_FORCE), FILTER_OPTIONS,
                                          END_OF_OPTIONS};
  struct filter filter = {0};
  const char *output = NULL;
  bool with_source = true, overwrites = false;
  for (int option; (option = next_option(&export_command, argc, argv, ":ho:", options)) != -1;) {
    if (option == 'o')
      output = optarg;
    else if (option == OPTION_NO_SOURCE)
      with_source = false;
    else if (option == OPTION_FORCE)
      overwrites = true;
    else
      parse_filter_option(&filter, option, optarg);
  }
  const char *path = take_operands(&export_command, argc, argv, 1, 1);
  bool is_page = output && (has_ending(output, ".html") || has_ending(output, ".htm"));
  if (!is_page && !(output && has_ending(output, ".json")))
    fail("export needs -o with a name that ends in .html (a page) or .json (a timeline)");
  if (is_page && filter.is_set)
    fail("filters are for .json; a page needs every event, to know what is alive at each moment");
  if (is_same_file(path, output))
    fail("%s is the recording itself", output);
  if (!overwrites)
    require_replaceable(output, is_page ? page_kind : timeline_kind);

  struct new_file file;
  FILE *out = new_file_open(&file, output) ? fdopen(file.fd, "w") : NULL;
  if (!out)
    fail("cannot write %s: %m", output);
  if (is_page)
    page_write(path, out, with_source);
  else
    trace_events_write(path, out, filter, with_source);
  if (fflush(out) != 0 || ferror(out) || fclose(out) != 0 || !new_file_commit(&file))
    fail("cannot write %s: %m", output);
  new_file_forget(&file);
  if (with_source)
    tell("%s embeds the program's %s; --no-source leaves %s out", output,
         is_page ? "source and output" : "output", is_page ? "both" : "it");
  return 0;
}

const struct command export_command = {
    "export", "Write a page that steps through a recording, or a timeline for Perfetto",
    "-o OUT.html|OUT.json [OPTIONS] FILE",
    "  -o, --output FILE    .html: one page that works offline; .json: Trace Event JSON\n"
    "  --force              let -o overwrite a file that uvtrace did not export\n"
    "  --no-source          leave out the program's source and output\n"
    "\nfor .json:\n" FILTER_HELP "\nexample:\n  uvtrace export -o trace.html server.uvt\n",
    run};
