/* Gives each callback the thunk that libuv gets in its place. */
#pragma once

#include "event/thunk_table.h"
#include "probe/probe.h"

/* The table in this processor's thunks.S. */
extern HIDDEN const char thunks_start[];
extern HIDDEN const char thunks_end[];

extern HIDDEN _Atomic uint64_t thunk_slots[THUNK_COUNT];

void callback_dispatch(void *object, intptr_t b, intptr_t c, intptr_t d, intptr_t e, unsigned slot);
function callback_thunk(enum kind kind, function callback);

static inline uint64_t thunk_key(enum kind kind, function callback) {
#define X(id, name, step, ...) STEP_##step,
  static const uint8_t steps[] = {KIND_MAP(X)}; /* unlike `kinds`, known to the compiler */
#undef X
  return (uintptr_t)callback | (uint64_t)steps[kind] << THUNK_STEP_SHIFT |
         (uint64_t)(kind + 1) << THUNK_KIND_SHIFT;
}

/* The first slot to try for a key. */
static inline unsigned thunk_home(uint64_t key) {
  return (unsigned)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % THUNK_COUNT;
}

static inline function thunk_in(unsigned slot) {
  return FN(thunks_start + arch_thunk_offset(slot));
}

/* The program may read a thunk from a handle or request, and pass it to libuv again. */
static inline bool is_thunk(function callback) {
  return (const char *)callback >= thunks_start && (const char *)callback < thunks_end;
}

/* The callback's thunk, or NULL if finding it takes callback_thunk. */
ALWAYS_INLINE function thunk_at_home(enum kind kind, function callback) {
  uint64_t key = thunk_key(kind, callback);
  unsigned slot = thunk_home(key);
  if (LIKELY(atomic_load_explicit(&thunk_slots[slot], memory_order_acquire) == key))
    return thunk_in(slot);
  return is_thunk(callback) ? callback : NULL;
}
