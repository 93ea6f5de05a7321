/* Hands records to the recorder's rings and to the library's hooks. Async-signal-safe. */
#include "probe/host.h"

#include <errno.h>
#include <string.h>

ALWAYS_INLINE void hand_to_sinks(const uv_loop_t *loop, struct record *record, const void *text) {
  unsigned sinks = probe_sinks();
  if (sinks & SINK_RING)
    host_write(record, text);
  if (!(sinks & SINK_LISTENER))
    return;
  int saved = errno;
  struct outside_hooks outside = enter_hooks();
  probe_listener listener = atomic_load(&probe.listener);
  listener(loop, record, text);
  leave_hooks(outside);
  errno = saved;
}

void emit(const uv_loop_t *loop, struct record *record, const void *text) {
  hand_to_sinks(loop, record, text);
}

void emit_small(const uv_loop_t *loop, uint64_t header, uint64_t first, uint64_t second,
                uint64_t third) {
  struct record record; /* not cleared, since these types have no further fields */
  memcpy(&record, &header, sizeof header);
  record.field[0] = first;
  record.field[1] = second;
  record.field[2] = third;
  hand_to_sinks(loop, &record, NULL);
  if (changes_busy_state(record.type))
    host_mark_busy(record.type == RECORD_ENTER);
}

void emit_flagged_notice(const char *text, uint16_t flags) {
  emit(NULL,
       &(struct record){.type = RECORD_NOTICE, .flags = flags, .length = (uint16_t)strlen(text)},
       text);
}
