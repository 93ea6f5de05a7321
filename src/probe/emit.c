/* Hands records to the recorder's rings and to the library's hooks. Async-signal-safe. */
#include "probe/probe.h"

#include <errno.h>
#include <string.h>

static inline __attribute__((always_inline)) void
hand_to_sinks(const uv_loop_t *loop, struct record *record, const void *text) {
  unsigned sinks = probe_sinks();
  if (sinks & SINK_RING)
    probe.write_to_ring(record, text);
  if (sinks & SINK_LISTENER) {
    /* Hooks are the user's code, wherever they are called from. */
    struct run *active_run = this_thread.active_run;
    bool in_libuv = this_thread.in_libuv;
    int saved = errno;
    this_thread.active_run = NULL;
    this_thread.in_libuv = false;
    this_thread.depth++;
    probe_listener listener = atomic_load(&probe.listener);
    listener(loop, record, text);
    this_thread.depth--;
    this_thread.in_libuv = in_libuv;
    this_thread.active_run = active_run;
    errno = saved;
  }
}

void emit(const uv_loop_t *loop, struct record *record, const void *text) {
  hand_to_sinks(loop, record, text);
}

void emit_small_slowly(const uv_loop_t *loop, enum record_type type, unsigned flags, uint64_t a,
                       uint64_t b, uint64_t c) {
  struct record record; /* not cleared, since these types have no further fields */
  record.type = type;
  record.depth = this_thread.depth;
  record.flags = (uint16_t)flags;
  record.length = 0;
  record.field[0] = a;
  record.field[1] = b;
  record.field[2] = c;
  hand_to_sinks(loop, &record, NULL);
  if (probe_sinks() & SINK_RING)
    probe.mark_busy(type == RECORD_ENTER);
}

void emit_flagged_notice(const char *text, uint16_t flags) {
  emit(NULL,
       &(struct record){.type = RECORD_NOTICE, .flags = flags, .length = (uint16_t)strlen(text)},
       text);
}
