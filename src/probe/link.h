/* How the library's public functions reach whichever copy of the probe is at work. */
#pragma once

#include "probe/probe.h"

struct probe_link {
  const char *release;            /* the library and the preload must be of the same release */
  const char *(*why_blind)(void); /* NULL if the program's calls are seen */
  unsigned (*libuv_version)(void);
  bool (*is_default_loop)(const uv_loop_t *loop);
  void (*set_listener)(probe_listener listener);
  const struct run *(*find_run)(const uv_loop_t *loop); /* on this thread; NULL means any loop */
  void (*emit)(const uv_loop_t *loop, struct record *record, const void *text);
  const _Atomic unsigned *unloads; /* changes with each dlclose */
};

EXPORT const struct probe_link *uvtrace_probe_link(void);
