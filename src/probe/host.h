/* What the probe asks of its host, which is the library or the preload. The build chooses the
 * header that defines these, so that they can be inline and cost nothing where they do nothing. */
#pragma once

#include "probe/probe.h"

/* Passes on a record that has no text, the quick way. Returns false if it must go
 * through emit instead. */
ALWAYS_INLINE bool host_write_directly(const uv_loop_t *loop, enum record_type type, unsigned depth,
                                       unsigned flags, const uint64_t *fields);
ALWAYS_INLINE void host_write(struct record *record, const void *text);
ALWAYS_INLINE void host_mark_busy(bool is_busy); /* starts or ends the watch for a stall */

/* A record is about to hold this address of code. */
ALWAYS_INLINE void host_announce_code(const void *code);
ALWAYS_INLINE void host_found_libuv(void);

/* The host's short way through the usual call of the user's, in place of call_begin and call_end.
 * The first returns false, having done nothing, if this call needs those. Neither may pass `call`
 * on, so that it can stay in registers. */
ALWAYS_INLINE bool host_begin_usual_call(struct row row, struct call *call, uintptr_t frame);
ALWAYS_INLINE void host_end_usual_call(struct row row, const struct call *call, int result);

/* Any other call of the user's. The first comes while the call is not yet open, and the second just
 * before its record. */
ALWAYS_INLINE void host_before_call(struct call *call);
ALWAYS_INLINE void host_check_call(struct row row, struct call *call, uintptr_t site,
                                   uintptr_t frame);
ALWAYS_INLINE void host_after_call(struct row row, const struct call *call, int result);
ALWAYS_INLINE uintptr_t host_find_caller(uintptr_t return_address, uintptr_t frame);
ALWAYS_INLINE bool host_knows_call_is_libuvs(const struct call *call); /* though not `in_libuv` */
/* Whether this thread's frames are known to be whole up to one above that address. */
ALWAYS_INLINE bool host_stack_leads_past(uintptr_t frame);
ALWAYS_INLINE void host_before_run(void);
ALWAYS_INLINE void host_before_spawn(const uv_process_options_t *options);

/* The callback that ends an object. Returns false if it is not to be recorded. */
ALWAYS_INLINE bool host_before_last_callback(enum kind kind, const void *object);
ALWAYS_INLINE void host_after_callback(enum kind kind, const uv_buf_t *allocated, uintptr_t frame);

/* Emits a record that has no text, and at most three fields. */
ALWAYS_INLINE void emit_fields(const uv_loop_t *loop, enum record_type type, unsigned depth,
                               unsigned flags, const uint64_t *fields) {
  unsigned count = record_fields[type];
  if (!host_write_directly(loop, type, depth, flags, fields))
    emit_small(loop, record_header(type, depth, flags), count > 0 ? fields[0] : 0,
               count > 1 ? fields[1] : 0, count > 2 ? fields[2] : 0);
}

#include PROBE_HOST
