/* What a call's CALL and RETURN records say. It is inline, so that in a wrapper the compiler drops
 * whatever that function does not need. */
#pragma once

#include "probe/probe.h"

/* libuv refuses more buffers than this from 1.52, without reading them. */
enum { BUFFERS_MAX = 1 << 20 };

ALWAYS_INLINE bool uses_handle(struct row row) {
  return row.role >= ROLE_START && row.role <= ROLE_REQUEST && !is_pool_request(row.creates);
}

/* Fills in the call's loop and size, and returns the CALL record's flags. */
ALWAYS_INLINE unsigned complete_call(struct row row, struct call *call) {
  const uv_handle_t *handle = call->handle;
  unsigned type = row.creates, closed = 0;
  if (uses_handle(row) && handle) {
    bool is_readable = could_be_object(handle) && !call->has_wild_handle;
    call->loop = is_readable ? handle->loop : NULL;
    type = is_readable && (unsigned)handle->type <= OBJECT_SIGNAL ? handle->type : OBJECT_UNKNOWN;
    closed = type && handle->flags & HANDLE_CLOSED ? CALL_ON_CLOSED : 0;
  } else if (!call->loop && this_thread.run && row.role != ROLE_LOOP_INIT) {
    call->loop = this_thread.run->loop;
  }
  if (has_bytes(row.arguments) && call->buffers && call->count <= BUFFERS_MAX)
    for (size_t i = 0; i < call->count; i++)
      call->numbers.bytes += call->buffers[i].len;
  return row.api | type << CALL_TYPE_SHIFT | closed;
}

#define CALL_FIELDS(call, site) \
  { \
    site, (uintptr_t)(call)->callback, (uintptr_t)(call)->loop, (uintptr_t)(call)->handle, \
        (uintptr_t)(call)->request, (call)->numbers.first, (call)->numbers.second \
  }

/* The one further fact that the model needs about a call that has succeeded. */
ALWAYS_INLINE uint64_t extra_fact(struct row row, const struct call *call,
                                  const uv_handle_t *handle) {
  if (row.role == ROLE_LOOP_INIT)
    return (uintptr_t)call->loop;
  if (row.role == ROLE_RUN)
    return loop_state(call->loop, NULL);
  if (!handle)
    return 0;
  if (row.creates == OBJECT_PROCESS)
    return (uint64_t)((const uv_process_t *)handle)->pid;
  if (row.creates == OBJECT_WRITE)
    return ((const uv_stream_t *)handle)->write_queue_size;
  return handle->type == UV_TIMER ? ((const uv_timer_t *)handle)->timeout : 0;
}

/* Whatever is done to one of these only changes memory, in about the time that it takes to read
 * the clock. */
ALWAYS_INLINE bool is_changed_at_once(const uv_handle_t *handle) {
  return handle->type == UV_TIMER || handle->type == UV_IDLE || handle->type == UV_PREPARE ||
         handle->type == UV_CHECK;
}

struct outcome_of_call {
  unsigned flags;
  uint64_t fields[2];
};

/* What the RETURN record says. */
ALWAYS_INLINE struct outcome_of_call find_outcome(struct row row, const struct call *call,
                                                  int result) {
  /* After uv_async_send the loop's thread may have closed and freed the handle. */
  const uv_handle_t *handle = row.api == API_uv_async_send ? NULL : call->handle;
  unsigned flags = row.api == API_uv_async_send ? RETURN_OF_SEND : 0;
  if (UNLIKELY(result < 0))
    return (struct outcome_of_call){flags, {(uint64_t)result}};
  if (row.api == API_uv_update_time)
    flags = RETURN_AT_ONCE;
  if (handle)
    flags = (handle->flags & HANDLE_ACTIVE ? RETURN_ACTIVE : 0) |
            (handle->flags & HANDLE_REF ? RETURN_REF : 0) |
            (row.role != ROLE_REQUEST && is_changed_at_once(handle) ? RETURN_AT_ONCE : 0);
  return (struct outcome_of_call){flags, {(uint64_t)result, extra_fact(row, call, handle)}};
}
