/* The preload as the probe's host: it writes to rings, checks libuv's rules and takes stacks. */
#pragma once

#include "preload/checks/hooks.h"
#include "preload/own_stack.h"
#include "preload/rings.h"
#include "probe/call.h"
#include "runtimes/probe.h"

static inline bool is_recording(void) {
  return LIKELY(probe_sinks() & SINK_RING);
}

ALWAYS_INLINE bool host_write_directly(const uv_loop_t *loop, enum record_type type, unsigned depth,
                                       unsigned flags, const uint64_t *fields) {
  return LIKELY(probe_sinks() == SINK_RING) && ring_write_directly(type, depth, flags, fields);
}

ALWAYS_INLINE void host_write(struct record *record, const void *text) {
  ring_write(record, text);
}

ALWAYS_INLINE void host_mark_busy(bool is_busy) {
  if (is_recording())
    ring_mark_busy(is_busy);
}

ALWAYS_INLINE void host_announce_code(const void *code) {
  announce_module(code);
}

ALWAYS_INLINE void host_found_libuv(void) {
  if (preload_thread.writers[0].ring)
    preload_thread.writers[0].ring->has_libuv = true;
}

/* A stack is taken for what may keep the loop alive or block it. */
ALWAYS_INLINE bool deserves_stack(struct row row, const struct call *call) {
  return (row.role == ROLE_RUN && this_thread.run) || row.role == ROLE_INIT ||
         row.role == ROLE_START ||
         (row.role == ROLE_REQUEST &&
          (this_thread.run || !is_synchronous(row.api, call->callback)));
}

/* Whether call_begin and call_end would do nothing but write two plain records. */
ALWAYS_INLINE bool is_usual_call(struct row row, const struct call *call, uintptr_t site,
                                 uintptr_t frame) {
  return !has_path(row.arguments) && LIKELY(!preload.has_no_usual_calls) &&
         LIKELY(atomic_load_explicit(&probe.resolved, memory_order_acquire)) &&
         !is_above_run(frame) &&
         !((row.role == ROLE_INIT || row.api == API_uv_ref) && UNLIKELY(runtime_probe)) &&
         needs_no_check(row, call, frame) &&
         (!deserves_stack(row, call) || needs_no_stack(row.role == ROLE_REQUEST)) &&
         is_announced((const void *)(site & SITE_ADDRESS_MASK)) &&
         is_announced((const void *)call->callback);
}

ALWAYS_INLINE bool host_begin_usual_call(struct row row, struct call *call, uintptr_t frame) {
  uintptr_t site = site_of_call(host_find_caller(call->site, frame), row.api + 1);
  if (UNLIKELY(this_thread.in_libuv || !is_usual_call(row, call, site, frame)))
    return false;
  unsigned flags = complete_call(row, call);
  call->depth = this_thread.depth++;
  this_thread.in_libuv = true;
  if (LIKELY(host_write_directly(NULL, RECORD_CALL, call->depth, flags,
                                 (uint64_t[])CALL_FIELDS(call, site))))
    return true;
  this_thread.depth = call->depth;
  this_thread.in_libuv = false;
  return false;
}

ALWAYS_INLINE void host_end_usual_call(struct row row, const struct call *call, int result) {
  struct outcome_of_call outcome = find_outcome(row, call, result);
  emit_fields(call->loop, RECORD_RETURN, call->depth, outcome.flags, outcome.fields);
  this_thread.depth = call->depth;
  this_thread.in_libuv = false;
}

ALWAYS_INLINE void host_before_call(struct call *call) {
  if (runtime_probe)
    runtime_probe->before_call(call);
}

/* The stack comes before the CALL record, so that it is not counted in the call's time. */
ALWAYS_INLINE void host_check_call(struct row row, struct call *call, uintptr_t site,
                                   uintptr_t frame) {
  if (!is_recording())
    return;
  check_call(row, call, site, frame);
  if (deserves_stack(row, call))
    stack_take(row.role == ROLE_REQUEST, site);
}

ALWAYS_INLINE void host_after_call(struct row row, const struct call *call, int result) {
  if (!is_recording())
    return;
  if (row.api == API_uv_spawn && result == 0)
    preload.session->last_spawned = ((const uv_process_t *)call->handle)->pid;
  if ((row.role == ROLE_INIT || row.api == API_uv_pipe_open) && runtime_probe && result == 0)
    runtime_probe->after_setup(call);
  check_return(row, call, result);
}

ALWAYS_INLINE uintptr_t host_find_caller(uintptr_t return_address, uintptr_t frame) {
  return UNLIKELY(return_address == preload.attach_return) ? arch_patched_caller(frame)
                                                           : return_address;
}

ALWAYS_INLINE bool host_knows_call_is_libuvs(const struct call *call) {
  return false;
}

ALWAYS_INLINE bool host_stack_leads_past(uintptr_t frame) {
  return own_stack_leads_past(frame);
}

ALWAYS_INLINE void host_before_run(void) {
  note_stdout_position(); /* or that text would go to the first callback */
}

ALWAYS_INLINE void host_before_spawn(const uv_process_options_t *options) {
  if (preload.session && options->env)
    check_environment(options->env);
}

ALWAYS_INLINE bool host_before_last_callback(enum kind kind, const void *object) {
  return check_last_callback(kind, object);
}

ALWAYS_INLINE void host_after_callback(enum kind kind, const uv_buf_t *allocated, uintptr_t frame) {
  check_callback_end(kind, allocated, frame);
  note_stdout_position();
}
