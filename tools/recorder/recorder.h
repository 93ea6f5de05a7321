/* Runs a program with the probe in it, and writes its recording.
 *
 * The main thread only empties the rings and samples stalls, so that neither debug information nor
 * a slow disk holds the program up. A second thread merges, names and writes. */
#pragma once

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

struct recorder_options {
  const char *libuv;
  uint64_t stall_ns, keep_last;
  bool takes_output, checks_memory;
  bool has_tasks;   /* every task of a runtime is recorded, not only its timers */
  const char *path; /* of the recording; may be NULL with `takes_output` */
  bool overwrites;  /* whatever is at `path` */
  int spool;        /* with `takes_output`, it gets the recording too, and the recorder owns it */
  void (*on_start)(void *context, int spool); /* the program has started, and the spool is begun */
  void (*before_message)(void *context);      /* the recorder is about to tell the user something */
  void *context;
  sem_t *progress; /* posted when more has been written; may be NULL */
};

/* `target` points into uvtrace's own command line. Returns the status for uvtrace to exit with. */
int record_program(char **words, const char *target, struct recorder_options options);
