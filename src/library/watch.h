/* A watch: a loop that has hooks, or a printed trace, inside the program. Each has a model of its
 * own, which is fed straight from the probe. */
#pragma once

#include "library/sends.h"
#include "names/namer.h"
#include "probe/link.h"
#include "text/text.h"

#include <pthread.h>

struct hook {
  uvtrace_cb cb; /* NULL once it has been unsubscribed */
  void *data;
};

enum { KNOWN_NAME_BITS = 7 };

/* Watches are reused but never freed, so that the probe can look for one without a lock. */
struct watch {
  const uv_loop_t *_Atomic loop; /* NULL when free */
  struct watch *next;

  pthread_mutex_t lock; /* held while hooks run */
  uint64_t turn;        /* goes up whenever anything is done to it, except by feed_usual.c */
  bool needs_tidying;   /* a hook has gone, the stream has changed, or the loop has closed */
  bool is_closed;
  struct hook *hooks;
  size_t hook_count, hook_capacity;
  FILE *out, *wanted_out;
  struct buffer words; /* for the text of an event */
  uvtrace_event
      events[UVTRACE_EVENT_LOST + 1]; /* for each type, reused so that it needs no clearing */
  struct known_name {                 /* of recent objects */
    uint64_t key;
    struct buffer text;
  } names[1 << KNOWN_NAME_BITS];
  struct known_reason { /* of the last poll */
    uint64_t key;
    struct buffer text;
  } reason;

  struct model *model; /* NULL after memory ran out */
  struct namer *namer;
  unsigned unloads; /* the probe's count when the namer's modules were last right */
  struct text *text;
  int pid;               /* stays as it was across a fork, and so do the objects */
  int tid;               /* whose records the model expects */
  uint64_t names_serial; /* of the last uvtrace_name that the model has been told of */

  /* What the next model goes on from, after memory ran out. */
  struct {
    uint64_t counts[OBJECT_COUNT], iterations;
    uint64_t lost;     /* since it ran out */
    uint64_t retry_at; /* the value of `lost` at which to try a new model */
  } carried;

  struct sends sends;
};

extern HIDDEN const struct probe_link *probe_link;
extern struct watch *_Atomic watches;

/* What a thread keeps as it feeds records to watches. */
struct feeder {
  struct watch *busy_watch; /* it is running that one's model or hooks, and so holds its lock */
  struct watch *last_watch;
  struct watch *printing_watch; /* the last that had a printed trace */
  int tid;                      /* 0 until it is needed */

  /* For feed_usual.c. */
  const uv_loop_t *usual_loop; /* that of `last_watch`, if its records can go the short way */
  uint64_t turn;               /* that watch's when this thread last fed it the long way */
  int *error;                  /* its errno */
  const uv_loop_t *held_loop;  /* not NULL while a CALL record waits for its RETURN */
  struct record held_call;
};

extern THREAD_LOCAL struct feeder feeder;

/* watch.c */

/* It takes no lock, so the watch may have gone on to another loop by the time it is used. */
struct watch *watch_find(const uv_loop_t *loop);

/* Returns the loop's watch, locked. NULL if it has none and either `create` is false or there is
 * no memory for one. */
struct watch *watch_lock(const uv_loop_t *loop, bool create);
/* Also ends the watch, if nothing is left that listens. */
void watch_tidy(struct watch *watch);

/* Does nothing while the model is at work, so what a hook changes takes effect once it returns. */
static inline void watch_unlock(struct watch *watch) {
  if (watch == feeder.busy_watch)
    return;
  if (UNLIKELY(watch->needs_tidying))
    watch_tidy(watch);
  pthread_mutex_unlock(&watch->lock);
}

/* Turns the probe's listener on or off, as watches and names come and go. */
void listener_count_user(int change);

/* feed.c */
int thread_id(void);
void forget_thread_id(void);
void feed_record(struct watch *watch, int tid, struct record record, const char *text);
void feed_waiting_sends(struct watch *watch);
void listen_to_probe(const uv_loop_t *loop, struct record *record, const char *text);

/* watch_model.c. These two return false if memory ran out; the watch then has no model. */
bool watch_begin_model(struct watch *watch, const uv_loop_t *loop);
bool watch_set_stream(struct watch *watch, FILE *out);
void watch_flush_before(struct watch *watch, const FILE *file); /* the program prints to `file` */
void watch_end_model(struct watch *watch);
void watch_abandon_model(struct watch *watch); /* after a failed allocation */

/* hooks.c */
extern const event_handler hook_handlers[EVENT_COUNT];
void hooks_prepare(struct watch *watch, const uv_loop_t *loop);
void tell_loss(struct watch *watch, uint64_t count, const char *why);
