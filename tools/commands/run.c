/* uvtrace run: records to a spool file, and a thread prints that file as it grows. So a slow
 * reader, such as a pager, costs disk space, and holds the program up only if the disk is nearly
 * full. */
#include "base/units.h"
#include "cli/recorder_options.h"
#include "findings/findings.h"
#include "recording/reader.h"
#include "recording/spool.h"
#include "text/text.h"
#include "views/json_lines.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio_ext.h>
#include <unistd.h>

struct viewer {
  struct view_options options;
  int fd, write_error;
  pthread_t thread;
  sem_t progress;
  _Atomic bool is_recorded;
};

/* Someone may be watching the trace, so it waits only so long for text in stdout's buffer. */
static struct patience choose_patience(void) {
  if (isatty(STDOUT_FILENO))
    return (struct patience){.busy_ns = 250 * MS, .quiet_ns = 250 * MS};
  return (struct patience){.busy_ns = (output_is_file() ? 60000 : 5000) * MS,
                           .quiet_ns = 1000 * MS};
}

/* It wakes now and then, because a recorder that waits for the disk makes no progress. */
static void wait_for_progress(struct viewer *viewer) {
  struct timespec until;
  clock_gettime(CLOCK_MONOTONIC, &until);
  until.tv_sec++;
  sem_clockwait(&viewer->progress, CLOCK_MONOTONIC, &until);
}

static void *view(void *context) {
  enum { READ_STEP = 1 << 20, CATCH_UP_NS = 40000000 };
  struct viewer *viewer = context;
  struct model *model = model_new();
  struct json_lines *json =
      viewer->options.json ? json_lines_new(model, stdout, (struct filter){0}) : NULL;
  struct text *text = json ? NULL : text_new(model, stdout, viewer->options.text);
  struct findings *findings = findings_new(model, 0);
  struct reader reader;
  bool is_sound = reader_open(&reader, viewer->fd, "the recording");
  reader.is_live = true;
  reader.lookahead.patience = choose_patience();
  for (uint64_t freed = 0, caught_up = 0; is_sound;) {
    bool was_recorded = viewer->is_recorded;
    reader_refresh(&reader);
    if (was_recorded)
      reader.lookahead.patience = (struct patience){0};
    if (viewer->write_error)
      reader.offset = reader.limit;
    else
      is_sound = reader_feed(&reader, model, READ_STEP);
    spool_free_read_part(viewer->fd, reader.offset, &freed);
    bool is_level = reader.offset >= reader.limit;
    if (is_level && was_recorded)
      break;
    uint64_t now = is_level ? reader.header.now : model->time;
    if (now - caught_up > CATCH_UP_NS) {
      caught_up = now;
      if (json)
        json_lines_catch_up(json, now);
      else
        text_catch_up(text, now);
    }
    if (!viewer->write_error && (fflush(stdout) != 0 || ferror(stdout)))
      viewer->write_error = errno ? errno : EIO;
    if (is_level || reader.lookahead.is_waiting)
      wait_for_progress(viewer);
  }
  if (!is_sound)
    tell("the recording %s", reader.problem);

  reader_finish(&reader, model);
  if (json) {
    json_lines_free(json);
  } else {
    text_free(text);
    findings_print(findings, stdout,
                   (struct findings_style){
                       .colour = viewer->options.text.colour, .most = 8, .is_brief = true});
  }
  findings_free(findings);
  model_free(model);
  if (!viewer->write_error && fflush(stdout) != 0)
    viewer->write_error = errno;
  return NULL;
}

static void start_viewer(void *context, int spool) {
  struct viewer *viewer = context;
  viewer->fd = open_again(spool, O_RDWR);
  if (viewer->fd < 0 || (errno = pthread_create(&viewer->thread, NULL, view, viewer)))
    fail("cannot read the recording back: %m");
}

/* The trace may be showing a fold that is still growing, on a line with no end. */
static void clear_status_line(void *context) {
  if (wants_colour(stderr))
    fputs("\r\033[K", stderr);
}

static int run(int argc, char **argv) {
  static const struct option options[] = {VIEW_OPTIONS, RECORDER_OPTIONS, END_OF_OPTIONS};
  struct viewer viewer = {.options.text.colour = wants_colour(stdout)};
  struct recorder_options recorder = {.takes_output = true,
                                      .has_tasks = true,
                                      .checks_memory = true,
                                      .on_start = start_viewer,
                                      .before_message = clear_status_line,
                                      .context = &viewer,
                                      .progress = &viewer.progress};
  for (int option; (option = next_option(&run_command, argc, argv, "+:ho:", options)) != -1;)
    if (!parse_view_option(&viewer.options, option))
      parse_recorder_option(&recorder, option, optarg);
  recorder.spool = scratch_fd();
  sem_init(&viewer.progress, 0, 0);

  int status = record_target(&run_command, argc, argv, recorder);
  viewer.is_recorded = true;
  sem_post(&viewer.progress);
  pthread_join(viewer.thread, NULL);
  close(viewer.fd);
  /* A reader that has seen enough, such as head, is no failure, and the status is the program's.
   * Nor is a closed standard output, if the recording is kept. */
  if (viewer.write_error && viewer.write_error != EPIPE &&
      (viewer.write_error != EBADF || !recorder.path))
    fail_with(status ? status : STATUS_FAILED, "cannot write the trace: %s",
              strerror(viewer.write_error));
  __fpurge(stdout);
  clearerr(stdout);
  return status;
}

const struct command run_command = {
    "run", "Run a program and print its trace as it goes",
    "[--json] [-o FILE] [OPTIONS] TARGET [ARGUMENTS]",
    TARGET_HELP "  -o, --output FILE    also keep the recording\n" VIEW_HELP RECORDER_HELP
                "\nCtrl-C ends the program and finishes the trace. A second one kills it.\n"
                "\nexample:\n  uvtrace run timers\n",
    run};
