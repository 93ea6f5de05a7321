/* What the recorder's main thread hands to its writing thread. */
#pragma once

#include "base/errors.h"
#include "base/files.h"
#include "base/install.h"
#include "event/record.h"
#include "preload/session.h"
#include "recorder/placer.h"
#include "recorder/segments.h"

#include <limits.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>

/* Whole records of one thread, in order, timed by the probe's clock. */
struct chunk {
  struct chunk *prev, *next;
  int ring; /* -1 for the recorder's own records */
  int pid, tid;
  struct sample *sample; /* makes the text of the STALL record in `data` */
  size_t at, size;
  _Alignas(8) char data[];
};

/* One instant on both clocks. */
struct moment {
  uint64_t ticks, ns;
};

/* All that the main thread took from the rings in one turn. */
struct collection {
  struct collection *prev, *next;
  struct chunk *chunks;
  size_t size;
  /* The time just before the rings were read. Every record that is older is in this collection or
   * an earlier one, so those can be put in order; newer ones wait for the next collection. */
  struct moment cut;
  struct buffer piped[2]; /* from the program's streams, read after the rings were */
  bool is_last;
};

/* rings.c */
/* What the recorder knows about a ring, kept where the program cannot overwrite it. */
struct ring_reader {
  struct segment segment;
  uint64_t busy_since, next_sample_age;
  struct {
    uint64_t polled_at, began, next_sample_age;
  } stretch; /* of callbacks with no poll between them */
  struct profile {
    uint64_t looked_at, gap_ns, polled_at;
    bool has_looped;
  } profile;
  struct quiet_watch {
    uint64_t head, since, next_look; /* the ring has stayed at `head` since then */
  } quiet;
  bool is_gone;
};

struct rings {
  struct session *session;
  int id;                /* of the session's segment */
  int root;              /* the pid of the program that uvtrace started */
  uint32_t count, limit; /* of rings so far, and at most */
  uint32_t spare_count;  /* free rings after the last turn */
  uint32_t demand;       /* how many the next turns are expected to need */
  bool has_told_of_shortage;
  uint32_t next_to_sample; /* the ring at which the search for stalls begins */
  uint64_t stall_ns, swept_at;
  struct moment origin;
  struct turn {                   /* what the last turn found */
    uint64_t ended_at, ns;        /* `ns` is since the one before */
    double fill;                  /* of the fullest ring, from 0 to 1 */
    uint64_t longest_callback_ns; /* of those that are running */
    bool has_new_thread;
  } turn;
  struct ring_reader readers[RING_LIMIT];
};

void rings_create(struct rings *rings);
struct moment rings_now(const struct rings *rings);
void rings_empty(struct rings *rings, struct collection *collection);
void rings_sample_stalls(struct rings *rings, struct collection *collection);
/* Also takes note of every thread that has ended, and of every loss. */
void rings_empty_thoroughly(struct rings *rings, struct collection *collection);
enum survivors { SURVIVORS_NONE, SURVIVORS_SOME, SURVIVORS_WITH_LIBUV };
enum survivors rings_find_survivors(const struct rings *rings);
struct chunk *collection_add(struct collection *collection, int pid, int tid, struct record record,
                             const void *text);

/* pace.c: in milliseconds. */
int pace_next_sleep(const struct rings *rings, int last_ms);
int pace_poll(struct pollfd *fds, size_t count, int longest_ms);

/* profile.c */
void rings_sample_scripts(struct rings *rings, struct collection *collection);

/* crashes.c */
void crashes_collect(struct rings *rings, struct collection *collection);

/* quiet.c */
void quiet_threads_sample(struct rings *rings, struct collection *collection);

/* merge.c */
struct file_writer;
struct merger *merger_start(struct file_writer *writer, struct moment origin, sem_t *progress,
                            struct placer_options output);
bool merger_is_behind(struct merger *merger);
void merger_give(struct merger *merger, struct collection *collection);

struct outcome {
  bool saw_program, saw_libuv, saw_call;
  bool missed_terminal; /* it asked for one, and never ran a loop */
  char notice[512];     /* the first */
};

/* Waits until every collection so far is written. */
const struct outcome *merger_wait(struct merger *merger);
void merger_finish(struct merger *merger, struct moment end);

/* launch.c */
struct child {
  int pid, output[2]; /* the pipes are -1 when the program keeps its own streams */
};
struct child launch(char **argv, struct rings *rings, const char *libuv, const sigset_t *mask);

/* silence.c: why the trace is empty, or NULL if it is not, or says why itself. */
const char *explain_silence(const struct outcome *outcome);
