/* What save.c and restore.c agree on. */
#pragma once

#include "model/spans.h"

/* An open span can outlive its object, whose address may have a new owner by now. Such an object is
 * saved just before the span, at this address, which no real one has. */
enum { REMOVED_OBJECT_ADDRESS = 1 };

/* A flag of PEER: the object is a listener, and the peer's connection awaits uv_accept. */
enum { SAVED_PEER_IS_WAITING = 1 };

/* The text of a SAVED_CALL is these, and then the call's path. */
struct saved_arguments {
  uint64_t timeout_ms, repeat_ms, bytes;
  int32_t fd, target_fd, signal, poll_events;
};
