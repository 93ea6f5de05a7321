/* Lets a reader outside the process tell which callback a thunk of the probe stands for. */
#pragma once

#include <stdint.h>

/* A slot holds the callback's address, then its kind's step, and its kind (plus 1). 0 is free. */
enum { THUNK_STEP_SHIFT = 52, THUNK_KIND_SHIFT = 56, THUNK_COUNT = 4096 };
#define THUNK_ADDRESS_MASK ((UINT64_C(1) << THUNK_STEP_SHIFT) - 1)

/* The table is found by this mark, so that a stripped probe needs no symbol for it. */
#define THUNK_TABLE_MARK UINT64_C(0x736b6e7568747675)

struct thunk_table {
  uint64_t mark;
  const void *thunks, *slots;
};
