/* uv_async_send may be called in a signal handler, where no hook can run and nothing can be locked
 * or allocated. So each call waits in this table for the loop's next event. */
#pragma once

#include "event/record.h"

#include <stdatomic.h>

enum { SENDS_KEPT = 256 };

struct send {
  uint64_t handle, site, time;
  int tid;
  uint32_t count; /* of calls like this one */
};

struct sends {
  _Atomic bool has_any;
  _Atomic uint64_t lost;
  struct send_slot {
    _Atomic uint64_t state; /* how often the slot has been used, above the count */
    _Atomic uint64_t handle, site, time;
    _Atomic int tid;
  } slots[SENDS_KEPT];
  struct send taken[SENDS_KEPT];
};

/* Async-signal-safe. When the table is crowded, the call is counted with an earlier one of the same
 * handle, line and thread, and takes its time. Failing that, it is counted as lost. */
void sends_add(struct sends *sends, struct send send);

/* Moves the waiting calls to `taken`, the oldest first, and returns how many entries that makes. */
size_t sends_take(struct sends *sends);
