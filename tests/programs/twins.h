/* What the programs of broken scenes share. With the argument "fixed", a scene is its correct twin.
 * A comment that begins with @ marks the line that the finding must name. */
#pragma once

#include "common.h"

static bool fixed;

static inline void on_timer(uv_timer_t *handle) {}

static inline void close_open(uv_handle_t *handle, void *unused) {
  if (!uv_is_closing(handle))
    uv_close(handle, NULL);
}

/* A broken scene only touches its loop once more, because running it could do anything. */
static inline void finish(void) {
  uv_update_time(LOOP);
  if (!fixed)
    _exit(0);
  uv_walk(LOOP, close_open, NULL);
  run_loop();
  MUST(uv_loop_close(LOOP));
}

static inline int play_twin(const struct scene *scenes, int argc, char **argv) {
  fixed = argc > 2 && strcmp(argv[2], "fixed") == 0;
  return play_scene(scenes, argc, argv);
}
