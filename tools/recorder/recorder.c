/* The recorder's main thread: starts the program, and empties its rings until it ends. */
#include "recorder/recorder.h"

#include "cli/target.h"
#include "recorder/haul.h"
#include "recording/writer.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* A ring holds about 10 ms of the busiest loop. Each tick takes a core from someone. */
enum { BUSY_TICK_MS = 2, IDLE_TICK_MS = 8 };

struct recorder {
  struct recorder_options options;
  struct rings rings;
  struct child child;
  struct merger *merger;
  int signals, interrupts;
  bool has_ended;
};

void parse_recorder_option(struct recorder_options *options, int option, const char *value) {
  if (option == 'o') {
    options->path = value;
  } else if (option == OPTION_LIBUV) {
    options->libuv = value;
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

/* Blocked, not ignored, so that the program inherits nothing of this. */
static int take_signals(sigset_t *original) {
  static const int passed_on[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
  sigset_t set;
  sigemptyset(&set);
  for (size_t i = 0; i < COUNT_OF(passed_on); i++)
    sigaddset(&set, passed_on[i]);
  signal(SIGCHLD, SIG_DFL);
  int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
  sigaddset(&set, SIGPIPE);
  sigaddset(&set, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &set, original);
  return fd;
}

static void pass_signals_on(struct recorder *recorder) {
  struct signalfd_siginfo info;
  while (read(recorder->signals, &info, sizeof info) == sizeof info) {
    int signal = (int)info.ssi_signo;
    if (recorder->has_ended)
      continue;
    if (signal == SIGINT && recorder->options.takes_output && ++recorder->interrupts > 1)
      kill(recorder->child.pid, SIGKILL);
    /* What the terminal or the program sends to the process group has reached the program too. */
    else if (signal != SIGCHLD && info.ssi_code != SI_KERNEL &&
             (int)info.ssi_pid != recorder->child.pid)
      kill(recorder->child.pid, signal);
  }
}

/* What arrives in the pipes was written in a way that the probe cannot see. */
static void take_unplaced_output(struct recorder *recorder, struct haul *haul) {
  char bytes[16 << 10];
  for (int i = 0; i < 2; i++) {
    int *fd = &recorder->child.output[i];
    ssize_t size = -1;
    for (int n = 0; *fd >= 0 && n < 64 && (size = read(*fd, bytes, sizeof bytes)) > 0; n++)
      haul_add(haul, recorder->child.pid, 0,
               (struct record){.type = RECORD_OUTPUT,
                               .flags = (uint16_t)((OUTPUT_STDOUT + i) | OUTPUT_UNPLACED),
                               .length = (uint16_t)size,
                               .time = rings_now(&recorder->rings).ticks},
               bytes);
    if (size == 0) {
      close(*fd);
      *fd = -1;
    }
  }
}

static int follow(struct recorder *recorder) {
  int status;
  for (int tick = BUSY_TICK_MS; waitpid(recorder->child.pid, &status, WNOHANG) == 0;) {
    bool is_behind = merger_is_behind(recorder->merger);
    struct pollfd fds[] = {{recorder->signals, POLLIN},
                           {recorder->child.output[0], POLLIN},
                           {recorder->child.output[1], POLLIN}};
    if (poll(fds, is_behind ? 1 : COUNT_OF(fds), tick) > 0 && fds[0].revents)
      pass_signals_on(recorder);
    if (is_behind)
      continue;
    struct haul *haul = NEW(struct haul);
    rings_sample_stalls(&recorder->rings, haul);
    if (fds[1].revents || fds[2].revents)
      take_unplaced_output(recorder, haul);
    rings_empty(&recorder->rings, haul);
    bool is_urgent = haul->size > RING_SIZE / 8 || recorder->options.stall_ns < STALL_NS;
    tick = is_urgent ? BUSY_TICK_MS : IDLE_TICK_MS;
    merger_give(recorder->merger, haul);
  }
  recorder->has_ended = true;
  return status;
}

static void finish(struct recorder *recorder, int status) {
  int pid = recorder->child.pid;
  struct haul *haul = NEW(struct haul);
  take_unplaced_output(recorder, haul);
  rings_close(&recorder->rings, haul);
  merger_give(recorder->merger, haul);

  const struct outcome *outcome = merger_wait(recorder->merger);
  const char *silence = explain_silence(outcome);
  /* It is in the trace too, but someone may not be looking at that. */
  if (!outcome->saw_call && !(recorder->options.takes_output && isatty(STDOUT_FILENO)))
    tell("%s", silence ? silence : outcome->notice);
  haul = NEW(struct haul);
  haul->cut = rings_now(&recorder->rings);
  haul->is_last = true;
  struct record record = {.type = RECORD_NOTICE, .time = haul->cut.ticks};
  record.length = silence ? (uint16_t)strlen(silence) : 0;
  if (silence)
    haul_add(haul, pid, pid, record, silence);
  haul_add(
      haul, pid, pid,
      (struct record){.type = RECORD_EXIT, .time = record.time, .exit.status = (uint64_t)status},
      NULL);
  merger_give(recorder->merger, haul);
  merger_join(recorder->merger);
}

static struct file_writer *begin_recording(struct recorder *recorder, struct new_file *file,
                                           char **command) {
  const struct recorder_options *options = &recorder->options;
  *file = (struct new_file){.fd = options->fd};
  if (options->path && !new_file_open(file, options->path))
    fail("cannot write %s: %m", options->path);
  if (options->path && !file->temporary && (options->keep_last || options->takes_output))
    fail("cannot record to %s in this way: it is not a regular file", options->path);
  struct file_writer *writer = writer_new(file->fd, options->path, options->keep_last);
  if (!writer)
    fail("cannot write %s: %m", options->path ? options->path : temporary_directory());

  struct buffer text = {0};
  for (char **word = command; *word; word++)
    put_format(&text, "%s%s", word == command ? "" : " ",
               word == command ? basename(*word) : *word);
  writer_put(writer,
             &(struct record){.type = RECORD_START,
                              .length = (uint16_t)MIN(text.length, PATH_MAX),
                              .time = recorder->rings.origin.ns,
                              .start.stall_ns = options->stall_ns},
             text.data);
  buffer_free(&text);
  return writer;
}

int record_target(const struct command *command, int argc, char **argv,
                  struct recorder_options options) {
  if (optind == argc)
    fail("name an example, a .c file or a command; usage: uvtrace %s %s", command->name,
         command->usage);
  char **words = target_resolve(argv + optind, strcmp(argv[optind - 1], "--") == 0);
  struct recorder *recorder = NEW(struct recorder);
  struct new_file file;
  sigset_t mask;
  recorder->options = options;
  recorder->options.stall_ns = recorder->rings.stall_ns =
      options.stall_ns ? options.stall_ns : STALL_NS;
  recorder->signals = take_signals(&mask);
  rings_create(&recorder->rings);
  recorder->rings.session->takes_output = options.takes_output;
  struct file_writer *writer = begin_recording(recorder, &file, words);

  recorder->child = launch(words, &recorder->rings, options.libuv, &mask);
  recorder->rings.root = recorder->child.pid;
  if (options.on_start)
    options.on_start(options.context, file.fd);
  if (!new_file_commit(&file))
    tell("cannot write %s: %m", options.path);
  new_file_forget(&file);
  recorder->merger = merger_start(writer, recorder->rings.origin, options.progress);
  int status = follow(recorder);
  finish(recorder, status);
  /* With the program gone, Ctrl-C is for uvtrace again. */
  pass_signals_on(recorder);
  close(recorder->signals);
  sigaddset(&mask, SIGPIPE);
  sigaddset(&mask, SIGXFSZ);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  free(recorder);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
