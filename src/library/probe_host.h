/* The library as the probe's host. It has no recorder, and makes no checks. */
#pragma once

#include "probe/probe.h"

/* These return false, having done nothing, if the record must go to the listener. */
bool hold_usual_call(const uv_loop_t *loop, uint64_t header, const uint64_t *fields);
bool feed_usual_record(const uv_loop_t *loop, struct record *record);

/* With no hook there is nothing to record, so the wrapper ends in a jump to the real function.
 * Callbacks are still wrapped, for a hook that comes later. */
ALWAYS_INLINE bool host_begin_usual_call(struct row row, struct call *call, uintptr_t frame) {
  return !probe_sinks() && atomic_load_explicit(&probe.resolved, memory_order_acquire);
}

ALWAYS_INLINE void host_end_usual_call(struct row row, const struct call *call, int result) {}

/* That jump leaves no note that the thread is in libuv. */
ALWAYS_INLINE bool host_knows_call_is_libuvs(const struct call *call) {
  return call->site - (uintptr_t)probe.libuv_code.start < probe.libuv_code.size;
}

ALWAYS_INLINE bool host_write_directly(const uv_loop_t *loop, enum record_type type, unsigned depth,
                                       unsigned flags, const uint64_t *fields) {
  uint64_t header = record_header(type, depth, flags);
  if (is_of_send(type, flags))
    return false;
  if (type == RECORD_CALL)
    return hold_usual_call(loop, header, fields);
  struct record record; /* not cleared, since only this type's fields are read */
  __builtin_memcpy(&record, &header, sizeof header);
  for (unsigned i = 0; i < record_fields[type]; i++)
    record.field[i] = fields[i];
  return feed_usual_record(loop, &record);
}

ALWAYS_INLINE uintptr_t host_find_caller(uintptr_t return_address, uintptr_t frame) {
  return return_address;
}

ALWAYS_INLINE bool host_stack_leads_past(uintptr_t frame) {
  return false;
}

ALWAYS_INLINE bool host_before_last_callback(enum kind kind, const void *object) {
  return true;
}

ALWAYS_INLINE void host_write(struct record *record, const void *text) {}
ALWAYS_INLINE void host_mark_busy(bool is_busy) {}
ALWAYS_INLINE void host_announce_code(const void *code) {}
ALWAYS_INLINE void host_found_libuv(void) {}
ALWAYS_INLINE void host_before_call(struct call *call) {}
ALWAYS_INLINE void host_check_call(struct row row, struct call *call, uintptr_t site,
                                   uintptr_t frame) {}
ALWAYS_INLINE void host_after_call(struct row row, const struct call *call, int result) {}
ALWAYS_INLINE void host_before_run(void) {}
ALWAYS_INLINE void host_before_spawn(const uv_process_options_t *options) {}
ALWAYS_INLINE void host_after_callback(enum kind kind, const uv_buf_t *allocated, uintptr_t frame) {
}
