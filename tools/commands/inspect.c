/* uvtrace inspect */
#include "inspect/inspect.h"
#include "base/json.h"
#include "cli/cli.h"
#include "cli/output_path.h"
#include "findings/findings.h"
#include "recording/format.h"
#include "recording/writer.h"
#include "views/inspection.h"

#include <ctype.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { FINDINGS_SHOWN = 5 };

struct request {
  bool json, all, watches, overwrites;
  uint64_t ns;
  const char *path;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal) {
  is_interrupted = 1;
}

struct destinations {
  struct model *model;
  struct file_writer *writer; /* or NULL */
};

static void add_record(void *context, const struct record *record, const char *text) {
  const struct destinations *to = context;
  if (to->writer)
    writer_add_record(to->writer, record, text);
  model_add_record(to->model, record, text);
}

static void print(const struct request *request, const struct inspection_view *view,
                  struct findings *findings, FILE *file) {
  struct buffer out = {0};
  bool colour = wants_colour(stdout);
  if (request->json) {
    json_begin_object(&out, NULL);
    append_inspection_json(&out, view, request->all);
    append_findings_json(&out, findings);
    json_end_object(&out);
    append(&out, "\n");
  } else {
    append_inspection_text(&out, view, request->all, colour);
  }
  buffer_write(&out, file);
  if (!request->json)
    findings_print(
        findings, file,
        (struct findings_style){colour, false, request->all ? SIZE_MAX / 8 : FINDINGS_SHOWN});
  buffer_free(&out);
}

/* Draws over the last picture, so that it does not flicker. Long lines are cut, not wrapped. */
static void redraw(const char *text) {
  struct winsize size = {0};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  struct buffer out = {0};
  append(&out, "\033[H\033[?7l");
  for (int row = 2; *text && (!size.ws_row || row < size.ws_row); row++) {
    size_t length = strcspn(text, "\n");
    append(&out, "\033[K");
    append_bytes(&out, text, length);
    append(&out, "\n");
    text += length + (text[length] == '\n');
  }
  append(&out, *text ? "\033[K(more below; inspect without --watch shows it all)\n" : "");
  append(&out, "\033[?7h\033[J");
  buffer_write(&out, stdout);
  buffer_free(&out);
}

static void show(const struct request *request, const struct inspection_view *view,
                 struct findings *findings) {
  char *text = NULL;
  size_t size;
  FILE *screen = request->watches && !request->json && isatty(STDOUT_FILENO)
                     ? open_memstream(&text, &size)
                     : NULL;
  print(request, view, findings, screen ? screen : stdout);
  if (screen && fclose(screen) == 0)
    redraw(text);
  else if (request->watches && !request->json)
    putchar('\n');
  free(text);
  fflush(stdout);
}

/* The records wait in memory, so that an inspection that fails leaves no file behind. */
static void keep_record(void *context, const struct record *record, const char *text) {
  append_bytes(context, record, record_size(record->type, 0));
  append_bytes(context, text, record->length);
}

/* Returns false if the process has ended. */
static bool inspect_once(struct inspector *inspector, const struct request *request) {
  struct buffer records = {0};
  uint64_t end = inspector_run(inspector, request->ns, &is_interrupted,
                               (struct record_sink){keep_record, &records});
  struct destinations to = {model_new(), end && request->path ? writer_new() : NULL};
  struct inspection_view *view = inspection_view_new(to.model);
  struct findings *findings = findings_new(to.model, 0);
  struct new_file file;
  if (to.writer &&
      (!new_file_open(&file, request->path) ||
       !writer_add_file(to.writer, file.fd, request->path, 0) || !new_file_commit(&file)))
    fail("cannot write %s: %m", request->path);
  for (size_t at = 0; end && at < records.length;) {
    struct record record = {0};
    memcpy(&record, records.data + at, RECORD_HEADER);
    memcpy(&record, records.data + at, record_size(record.type, 0));
    add_record(&to, &record, records.data + at + record_size(record.type, 0));
    at += record_size(record.type, 0) + record.length;
  }
  if (to.writer) {
    writer_close(to.writer, end);
    new_file_forget(&file);
  }
  model_finish(to.model, end);
  if (end)
    show(request, view, findings);
  findings_free(findings);
  inspection_view_free(view);
  model_free(to.model);
  buffer_free(&records);
  return end;
}

static int parse_pid(const char *word) {
  char *rest = (char *)word;
  long pid = isdigit((unsigned char)*word) ? strtol(word, &rest, 10) : 0;
  if (*rest || pid <= 0 || pid > INT_MAX)
    fail("inspect takes a process id, not '%s'; pgrep finds one by name", word);
  return (int)pid;
}

static int run(int argc, char **argv) {
  static const struct option options[] = {FLAG("json", OPTION_JSON),
                                          FLAG("all", OPTION_ALL),
                                          VALUE("for", OPTION_FOR),
                                          FLAG("watch", OPTION_WATCH),
                                          VALUE("output", 'o'),
                                          FLAG("force", OPTION_FORCE),
                                          END_OF_OPTIONS};
  struct request request = {.ns = 1000000000};
  for (int option; (option = next_option(&inspect_command, argc, argv, ":ho:", options)) != -1;) {
    request.json |= option == OPTION_JSON;
    request.all |= option == OPTION_ALL;
    request.watches |= option == OPTION_WATCH;
    request.overwrites |= option == OPTION_FORCE;
    request.path = option == 'o' ? optarg : request.path;
    if (option == OPTION_FOR)
      request.ns = strcmp(optarg, "0") == 0 ? 0 : parse_duration("--for", optarg);
  }
  int pid = parse_pid(take_operands(&inspect_command, argc, argv, 1, 1));
  if (request.watches && request.ns < 100000000)
    fail("--watch needs --for to be at least 100ms");
  if (request.path)
    require_no_standard_stream(request.path);
  if (request.path && !request.overwrites)
    require_replaceable(request.path, (struct output_kind){"a recording", RECORDING_MAGIC,
                                                           sizeof RECORDING_MAGIC - 1});

  struct inspector *inspector = inspector_new(pid);
  /* Ctrl-C ends the sampling, and what there is so far is shown. A second one ends uvtrace. */
  sigaction(
      SIGINT,
      &(struct sigaction){.sa_handler = interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)},
      NULL);
  bool is_alive, has_shown = false;
  while ((is_alive = inspect_once(inspector, &request)) && request.watches && !is_interrupted &&
         !ferror(stdout))
    has_shown = true;
  inspector_free(inspector);
  if (!is_alive && !has_shown)
    fail("process %d ended while it was being inspected", pid);
  if (!is_alive)
    tell("process %d has ended", pid);
  return 0;
}

const struct command inspect_command = {
    "inspect", "Explain a process that is already running, without touching it",
    "[--json] [--all] [--for TIME] [--watch] [-o FILE] PID",
    "  --json               one JSON object; with --watch, one a line\n"
    "  --all                also libuv's and Node's own handles and loops, and whole stacks\n"
    "  --for TIME           how long to sample (default: 1s)\n"
    "  --watch              redraw after each TIME, until Ctrl-C\n"
    "  -o, --output FILE    save a recording that report, show and export read\n"
    "  --force              let FILE replace a file that is not a recording\n"
    "\nIt only reads: nothing is written into the process, and no code is loaded into it.\n"
    "\nexample:\n  uvtrace inspect --for 5s 4242\n",
    run};
