/* A lock-free table of the calls of uv_async_send that hooks have not been told of yet. */
#include "library/sends.h"

#include "base/memory.h"

/* Like calls get this many slots with times of their own, which leaves room for other calls. */
enum { SLOTS_TRIED = 8 };

/* The low half of a slot's state is 0 when it is free, this while it is being filled in, and else
 * its count. The high half changes with each use, so that a stale compare-and-swap fails. */
static const uint32_t FILLING = UINT32_MAX;

static bool try_to_fill(struct send_slot *slot, struct send send) {
  uint64_t state = slot->state;
  if ((uint32_t)state != 0 ||
      !atomic_compare_exchange_strong(&slot->state, &state, state | FILLING))
    return false;
  atomic_store_explicit(&slot->handle, send.handle, memory_order_relaxed);
  atomic_store_explicit(&slot->site, send.site, memory_order_relaxed);
  atomic_store_explicit(&slot->time, send.time, memory_order_relaxed);
  atomic_store_explicit(&slot->tid, send.tid, memory_order_relaxed);
  slot->state = state + 1;
  return true;
}

static bool try_to_join_or_fill(struct send_slot *slot, struct send send) {
  uint64_t state = slot->state;
  while ((uint32_t)state != 0 && (uint32_t)state < FILLING - 1 && slot->handle == send.handle &&
         slot->site == send.site && slot->tid == send.tid)
    if (atomic_compare_exchange_weak(&slot->state, &state, state + 1))
      return true;
  return try_to_fill(slot, send);
}

void sends_add(struct sends *sends, struct send send) {
  size_t first = mix(mix(send.handle, send.site), (uint64_t)send.tid) % SENDS_KEPT;
  bool is_kept = false;
  for (size_t i = 0; i < SLOTS_TRIED && !is_kept; i++)
    is_kept = try_to_fill(&sends->slots[(first + i) % SENDS_KEPT], send);
  for (size_t i = 0; i < SENDS_KEPT && !is_kept; i++)
    is_kept = try_to_join_or_fill(&sends->slots[(first + SLOTS_TRIED - 1 + i) % SENDS_KEPT], send);
  if (!is_kept)
    sends->lost++;
  sends->has_any = true;
}

static bool try_to_empty(struct send_slot *slot, struct send *send) {
  uint64_t state = slot->state;
  if ((uint32_t)state == 0 || (uint32_t)state == FILLING)
    return false;
  *send = (struct send){slot->handle, slot->site, slot->time, slot->tid};
  send->count = (uint32_t)atomic_exchange(&slot->state, (state | FILLING) + 1);
  return true;
}

size_t sends_take(struct sends *sends) {
  size_t count = 0;
  sends->has_any = false;
  for (struct send_slot *slot = sends->slots; slot < sends->slots + SENDS_KEPT; slot++) {
    struct send send;
    if (!try_to_empty(slot, &send))
      continue;
    size_t at = count++;
    for (; at > 0 && sends->taken[at - 1].time > send.time; at--)
      sends->taken[at] = sends->taken[at - 1];
    sends->taken[at] = send;
  }
  return count;
}
