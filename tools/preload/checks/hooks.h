/* Decides inline whether a call or a callback needs checking. A server pays for every instruction
 * between its system calls, so the usual call must get by without the checks in hooks.c. */
#pragma once

#include "preload/checks/holds.h"

enum { BUFFERS_HELD = 16, MAIN_STACK = 1 << 20 };

void check_call_fully(struct call *call, uintptr_t site, uintptr_t frame);
void check_return_fully(const struct call *call, int result);
bool check_last_callback_fully(enum kind kind, const void *object);
void check_callback_end_fully(enum kind kind, const uv_buf_t *allocated, uintptr_t frame);

static inline bool may_be_held(const void *owner) {
  return buffer_holds || is_marked(owner);
}

/* Whether nothing but its loop and its handle can be wrong. */
ALWAYS_INLINE bool has_plain_arguments(struct row row, const struct call *call) {
  if (row.api == API_uv_write || row.api == API_uv_write2)
    return call->count && call->buffers && could_be_object(call->request);
  if (row.api == API_uv_try_write)
    return call->count && call->buffers;
  return row.role >= ROLE_INIT && row.role <= ROLE_CLOSE &&
         (row.arguments == ARGUMENTS_NONE || row.arguments == ARGUMENTS_TIMER);
}

ALWAYS_INLINE bool is_usual(struct row row, const struct call *call) {
  enum {
    WITH_DESCRIPTOR = 1 << UV_TCP | 1 << UV_NAMED_PIPE | 1 << UV_TTY | 1 << UV_UDP | 1 << UV_POLL
  };
  const uv_handle_t *handle = call->handle;
  if (row.api == API_uv_update_time)
    return could_be_object(call->loop);
  if (!has_plain_arguments(row, call) || !could_be_object(handle))
    return false;
  if (row.role == ROLE_INIT)
    return could_be_object(call->loop);
  return LIKELY(!(handle->flags & (HANDLE_CLOSING | HANDLE_CLOSED))) &&
         LIKELY(handle->type - 1U < UV_SIGNAL) &&
         !(row.role == ROLE_CLOSE && WITH_DESCRIPTOR >> handle->type & 1);
}

ALWAYS_INLINE void check_call(struct row row, struct call *call, uintptr_t site, uintptr_t frame) {
  if (UNLIKELY(checks_memory || !is_usual(row, call)))
    check_call_fully(call, site, frame);
  else if (UNLIKELY(memory_holds) && row.api != API_uv_async_send)
    locals_check_call(call, frame);
}

/* Those after which a loop, handle or request may have another descriptor, or watch it anew. */
ALWAYS_INLINE bool concerns_descriptor(struct row row) {
  switch (row.api) {
  case API_uv_tcp_init_ex:
  case API_uv_udp_init_ex:
  case API_uv_accept:
  case API_uv_listen:
  case API_uv_read_start:
  case API_uv_udp_recv_start:
  case API_uv_poll_start:
  case API_uv_poll_stop:
  case API_uv_loop_fork:
    return true;
  default:
    return row.role <= ROLE_LOOP_CLOSE || row.creates == OBJECT_CONNECT ||
           (row.arguments == ARGUMENTS_FD && row.api != API_uv_fs_close) ||
           row.arguments == ARGUMENTS_FD_AND_BYTES || row.arguments == ARGUMENTS_FD_AND_SIZE ||
           (row.role == ROLE_HANDLE && row.arguments == ARGUMENTS_PATH);
  }
}

ALWAYS_INLINE bool may_have_local(struct row row, const struct call *call, uintptr_t frame) {
  if (may_be_local((uintptr_t)(row.role == ROLE_REQUEST ? call->request : call->handle), frame))
    return true;
  if (has_bytes(row.arguments) && call->buffers)
    for (size_t i = 0; i < call->count && i < BUFFERS_HELD; i++)
      if (may_be_local((uintptr_t)call->buffers[i].base, frame))
        return true;
  return false;
}

/* Many programs keep their handles in main's frame. Those need no look from inside a callback. */
ALWAYS_INLINE bool may_concern_holds(struct row row, const struct call *call) {
  return UNLIKELY(memory_holds) &&
         (!this_thread.run || preload_thread.checks_callback_ends ||
          (row.creates && may_be_held(row.role == ROLE_REQUEST ? call->request : call->handle)));
}

/* Whether neither check_call nor check_return would find anything to do, without `checks_memory`.
 */
ALWAYS_INLINE bool needs_no_check(struct row row, const struct call *call, uintptr_t frame) {
  return !concerns_descriptor(row) && LIKELY(is_usual(row, call)) &&
         !may_concern_holds(row, call) &&
         !(row.creates && UNLIKELY(may_have_local(row, call, frame)));
}

ALWAYS_INLINE void check_return(struct row row, const struct call *call, int result) {
  if (concerns_descriptor(row) ||
      (row.creates && UNLIKELY(checks_memory || memory_holds ||
                               (result >= 0 && may_have_local(row, call, (uintptr_t)call)))))
    check_return_fully(call, result);
}

/* Returns false if the callback is not to be recorded. */
ALWAYS_INLINE bool check_last_callback(enum kind kind, const void *object) {
  return LIKELY(!(UNLIKELY(memory_holds) && may_be_held(object)) && kind != KIND_FS &&
                !preload_thread.closed_twice) ||
         check_last_callback_fully(kind, object);
}

ALWAYS_INLINE void check_callback_end(enum kind kind, const uv_buf_t *allocated, uintptr_t frame) {
  if (UNLIKELY(preload_thread.checks_callback_ends) ||
      (kind == KIND_ALLOC &&
       UNLIKELY(frame - (uintptr_t)allocated->base < MAIN_STACK + allocated->len)))
    check_callback_end_fully(kind, allocated, frame);
}
