/* What each processor's patch.c offers: the instructions that divert a function to its wrapper. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct code_range {
  uint8_t *start;
  size_t size;
};

struct patch {
  const char *name;
  struct code_range body, cold; /* GCC moves unlikely paths out into NAME.cold */
  uintptr_t wrapper, entry;     /* `entry`, in entry.S, is jumped to and calls `wrapper` */
  uintptr_t original;           /* out: call this to run the function as it was */
};

enum { PATCH_STUB_SIZE = 128 };

/* The size of the jump that replaces a function's start, and how far away its stub may be. */
extern const size_t arch_jump_size, arch_jump_reach;

/* Writes the stub that leads to the wrapper, followed by the instructions that the jump will
 * replace. Returns NULL, or the rest of a sentence about the function that says why it cannot. */
const char *arch_build_stub(struct patch *patch, uint8_t *stub);

void arch_write_jump(uint8_t *at, const uint8_t *to);
