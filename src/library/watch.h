/* A loop that has hooks, or a printed trace, inside the program. */
#pragma once

#include "names/namer.h"
#include "probe/link.h"
#include "text/text.h"

#include <pthread.h>

struct hook {
  uvtrace_cb cb; /* NULL once it has been unsubscribed */
  void *data;
};

enum { SENDS_KEPT = 256 };

/* Watches are reused but never freed, so that the probe can look for one without a lock. */
struct watch {
  const uv_loop_t *_Atomic loop; /* NULL when free */
  struct watch *next;

  pthread_mutex_t lock; /* recursive, and held while hooks run */
  bool is_busy, is_closed;
  struct model *model;
  struct namer *namer;
  struct text *text;
  FILE *out, *wanted_out;
  struct hook *hooks;
  size_t hook_count, hook_capacity;
  struct buffer name, words;
  int pid, tid; /* the pid stays as it was across a fork, and so do the objects */

  /* uv_async_send may not lock or allocate, so its record waits here for the loop's next one. */
  _Atomic unsigned send_count;
  struct send {
    _Atomic int state;
    int tid;
    struct record record;
  } sends[SENDS_KEPT];
};

extern const struct probe_link *probe_link;

/* Returns the loop's watch, locked. Without `create`, NULL if it has none. */
struct watch *watch_lock(const uv_loop_t *loop, bool create);

/* Also ends the watch, if nothing is left that listens. */
void watch_unlock(struct watch *watch);

void watch_print(struct watch *watch, FILE *out);
void watch_remember_label(const void *object, const char *name);

/* hooks.c */
extern const event_handler hook_handlers[EVENT_COUNT];
