/* The recorder's main thread: starts the program, and empties the rings until the end. */
#include "recorder/recorder.h"

#include "model/model.h"
#include "recorder/internal.h"
#include "recorder/signals.h"
#include "recording/writer.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { PIPE_SIZE = 64 << 10 }; /* unless the program has changed it */
enum { PIPE_TICK_MS = 1 };

static const uint64_t GRACE_NS = 500000000;

struct recorder {
  struct recorder_options options;
  struct rings rings;
  struct child child;
  struct merger *merger;
  struct signals signals;
  int interrupts;
  int sleep_ms; /* before the next turn */
  bool has_ended, follows_survivors;
  bool watches_terminal; /* for signs that the program needs it */
  bool pipes_are_busy;   /* the last turn found text in them, but left them far from full */
  bool is_unwanted;      /* a signal has asked for the end */
};

static void pass_signals_on(struct recorder *recorder) {
  for (struct arrival signal; signals_next(&recorder->signals, recorder->child.pid, &signal);) {
    recorder->is_unwanted |= signal.number == SIGINT || signal.number == SIGTERM ||
                             signal.number == SIGQUIT ||
                             (signal.number == SIGHUP && recorder->has_ended);
    if (recorder->follows_survivors && signal.number == SIGTSTP)
      raise(SIGSTOP);
    if (recorder->has_ended)
      continue;
    if (signal.number == SIGINT && recorder->options.takes_output && ++recorder->interrupts > 1)
      kill(recorder->child.pid, SIGKILL);
    else if (!signal.reached_program)
      kill(recorder->child.pid, signal.number);
  }
}

/* Call it after the rings are read, so that the bytes of every write in them are here too. */
static void empty_pipes(struct recorder *recorder, struct collection *collection) {
  enum { STEP = 64 << 10, LARGEST_PIPE = 1 << 20 };
  for (int i = 0; i < 2; i++) {
    int *fd = &recorder->child.output[i];
    struct buffer *bytes = &collection->piped[i];
    ssize_t size = -1;
    while (*fd >= 0 && bytes->length < LARGEST_PIPE &&
           (size = read(*fd, buffer_room(bytes, STEP), STEP)) > 0)
      bytes->length += (size_t)size;
    if (!bytes->length)
      buffer_free(bytes);
    collection->size += bytes->capacity;
    if (size == 0) {
      close(*fd);
      *fd = -1;
    }
  }
}

static void suggest_record(struct recorder *recorder) {
  recorder->watches_terminal = false;
  recorder->options.before_message(recorder->options.context);
  tell("this program seems to need a terminal, and under run its output is a pipe; "
       "uvtrace record -o FILE ... leaves it the terminal");
}

static bool terminal_is_raw(void) {
  struct termios modes;
  return tcgetattr(STDIN_FILENO, &modes) == 0 && !(modes.c_lflag & ICANON);
}

/* The trace has no reader, so the program's next write must fail as it would without uvtrace. */
static void close_output(struct recorder *recorder) {
  struct stat out, error;
  bool is_shared = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
                   out.st_dev == error.st_dev && out.st_ino == error.st_ino;
  for (int i = 0; i < (is_shared ? 2 : 1); i++) {
    if (recorder->child.output[i] >= 0)
      close(recorder->child.output[i]);
    recorder->child.output[i] = -1;
  }
  signals_share_output(&recorder->signals, recorder->child.output);
}

static void take_turn(struct recorder *recorder) {
  bool is_behind = merger_is_behind(recorder->merger);
  /* Waking a reader costs the program more than its write does, so many small ones get a tick. */
  bool lets_pipes_fill = recorder->pipes_are_busy;
  struct pollfd fds[] = {{recorder->signals.fd, POLLIN},
                         {lets_pipes_fill ? -1 : recorder->child.output[0], POLLIN},
                         {lets_pipes_fill ? -1 : recorder->child.output[1], POLLIN},
                         {recorder->child.output[0] >= 0 ? STDOUT_FILENO : -1}};
  int tick = lets_pipes_fill ? PIPE_TICK_MS : recorder->sleep_ms;
  if (pace_poll(fds, is_behind ? 1 : COUNT_OF(fds), tick) > 0 && fds[0].revents)
    pass_signals_on(recorder);
  if (is_behind)
    return;
  struct collection *collection = NEW(struct collection);
  crashes_collect(&recorder->rings, collection);
  rings_sample_stalls(&recorder->rings, collection);
  quiet_threads_sample(&recorder->rings, collection);
  rings_empty(&recorder->rings, collection);
  empty_pipes(recorder, collection);
  size_t piped = MAX(collection->piped[0].length, collection->piped[1].length);
  recorder->pipes_are_busy = piped && piped < PIPE_SIZE / 2;
  if (recorder->watches_terminal && terminal_is_raw())
    suggest_record(recorder);
  if (fds[3].revents)
    close_output(recorder);
  recorder->sleep_ms = pace_next_sleep(&recorder->rings, recorder->sleep_ms);
  merger_give(recorder->merger, collection);
}

static const struct outcome *write_all_so_far(struct recorder *recorder) {
  /* Bytes that nobody has claimed are placed one collection after they were read. */
  for (int i = 0; i < 2; i++) {
    struct collection *collection = NEW(struct collection);
    rings_empty_thoroughly(&recorder->rings, collection);
    empty_pipes(recorder, collection);
    merger_give(recorder->merger, collection);
  }
  return merger_wait(recorder->merger);
}

/* A daemon, or a shell's background job, outlives the program. It is followed while it has libuv
 * loaded or, like any writer in a pipeline, holds the output that `run` takes. Others get a moment
 * in which to load libuv; so does everything once the user has asked for the end. */
static void follow_survivors(struct recorder *recorder) {
  uint64_t began = uv_hrtime(), wanted_at = began;
  for (;; take_turn(recorder)) {
    enum survivors survivors = rings_find_survivors(&recorder->rings);
    bool holds_output = recorder->child.output[0] >= 0 || recorder->child.output[1] >= 0;
    uint64_t now = uv_hrtime();
    if ((survivors == SURVIVORS_WITH_LIBUV || holds_output) && !recorder->is_unwanted)
      wanted_at = now;
    if ((survivors == SURVIVORS_NONE && !holds_output) || now - wanted_at > GRACE_NS)
      return;
    if (wanted_at - began > GRACE_NS && !recorder->follows_survivors) {
      if (recorder->options.before_message)
        recorder->options.before_message(recorder->options.context);
      tell("the program has ended; following what it left running until that ends, or Ctrl-C");
      recorder->follows_survivors = true;
    }
  }
}

static void add_about_program(struct recorder *recorder, struct record record, const char *text) {
  struct collection *collection = NEW(struct collection);
  collection->cut = rings_now(&recorder->rings);
  record.time = collection->cut.ticks;
  collection_add(collection, recorder->child.pid, recorder->child.pid, record, text);
  merger_give(recorder->merger, collection);
}

static void explain_empty_trace(struct recorder *recorder, const struct outcome *outcome) {
  const char *silence = explain_silence(outcome);
  /* It is in the trace too, but someone may not be looking at that. */
  if (!(recorder->options.takes_output && isatty(STDOUT_FILENO)))
    tell("%s", silence ? silence : outcome->notice);
  if (silence)
    add_about_program(recorder,
                      (struct record){.type = RECORD_NOTICE, .length = (uint16_t)strlen(silence)},
                      silence);
}

/* A shell waits for uvtrace, and takes the terminal back only when that stops. */
static int wait_for_end(struct recorder *recorder) {
  for (int status;; take_turn(recorder)) {
    if (waitpid(recorder->child.pid, &status, WNOHANG | WUNTRACED) == 0)
      continue;
    if (!WIFSTOPPED(status))
      return status;
    signals_stop_with(&recorder->signals, recorder->child.pid, WSTOPSIG(status));
  }
}

static int follow(struct recorder *recorder) {
  int status = wait_for_end(recorder);
  recorder->has_ended = true;

  /* A program without a trace so far stays open, for the notice that may have to explain that. */
  struct record end = {.type = RECORD_EXIT,
                       .flags = recorder->is_unwanted ? EXIT_INTERRUPTED : 0,
                       .exit.status = (uint64_t)status};
  bool has_trace = write_all_so_far(recorder)->saw_call;
  if (has_trace)
    add_about_program(recorder, end, NULL);
  follow_survivors(recorder);
  recorder->rings.session->closed = true;
  const struct outcome *outcome = write_all_so_far(recorder);
  if (!outcome->saw_call)
    explain_empty_trace(recorder, outcome);
  if (recorder->watches_terminal && outcome->missed_terminal && WIFEXITED(status) &&
      WEXITSTATUS(status))
    suggest_record(recorder);
  if (!has_trace)
    add_about_program(recorder, end, NULL);
  merger_finish(recorder->merger, rings_now(&recorder->rings));
  return status;
}

static struct file_writer *begin_recording(struct recorder *recorder, struct new_file *file,
                                           char **command) {
  const struct recorder_options *options = &recorder->options;
  *file = (struct new_file){.fd = -1};
  if (options->path && !new_file_open(file, options->path))
    fail("cannot write %s: %m", options->path);
  if (options->path && !file->temporary && options->keep_last)
    fail("--keep-last needs a regular file, and %s is not one", options->path);
  struct file_writer *writer = writer_new();
  if (options->path && !writer_add_file(writer, file->fd, options->path, options->keep_last))
    fail("cannot write %s: %m", options->path);
  if (options->takes_output && !writer_add_spool(writer, options->spool))
    fail("cannot write in %s: %m", temporary_directory());

  struct buffer text = {0};
  for (char **word = command; *word; word++)
    append_format(&text, "%s%s", word == command ? "" : " ",
                  word == command ? basename(*word) : *word);
  writer_add_record(writer,
                    &(struct record){.type = RECORD_START,
                                     .length = (uint16_t)MIN(text.length, PATH_MAX),
                                     .time = recorder->rings.origin.ns,
                                     .start.stall_ns = options->stall_ns},
                    text.data);
  buffer_free(&text);
  return writer;
}

int record_program(char **words, const char *target, struct recorder_options options) {
  struct recorder *recorder = NEW(struct recorder);
  struct new_file file;
  recorder->options = options;
  recorder->sleep_ms = PIPE_TICK_MS;
  recorder->options.stall_ns = recorder->rings.stall_ns =
      options.stall_ns ? options.stall_ns : STALL_NS;
  signals_take(&recorder->signals, target);
  rings_create(&recorder->rings);
  recorder->rings.session->checks_memory = options.checks_memory;
  recorder->rings.session->takes_output = options.takes_output;
  recorder->rings.session->has_tasks = options.has_tasks;
  bool is_watched = options.takes_output && isatty(STDOUT_FILENO);
  recorder->rings.session->stdout_is_terminal = is_watched;
  recorder->watches_terminal = is_watched && !terminal_is_raw();
  struct file_writer *writer = begin_recording(recorder, &file, words);

  recorder->child = launch(words, &recorder->rings, options.libuv, &recorder->signals.original);
  recorder->rings.root = recorder->child.pid;
  if (options.takes_output)
    signals_share_output(&recorder->signals, recorder->child.output);
  if (options.on_start)
    options.on_start(options.context, options.spool);
  if (!new_file_commit(&file))
    tell("cannot write %s: %m", options.path);
  new_file_forget(&file);
  recorder->merger =
      merger_start(writer, recorder->rings.origin, options.progress,
                   (struct placer_options){options.takes_output, recorder->child.pid});
  int status = follow(recorder);
  /* With the program gone, Ctrl-C is for uvtrace again. */
  pass_signals_on(recorder);
  signals_release(&recorder->signals);
  free(recorder);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
