/* The interface of the module that rewrites a built-in libuv's entry points. It is a module of
 * its own so that the instruction decoder is loaded only into programs that need it. */
#pragma once

#include "probe/probe.h"

struct patch {
  const char *name;
  struct code_range body, cold; /* GCC moves unlikely paths out into NAME.cold */
  uintptr_t wrapper, entry;     /* `entry` is jumped to, with `wrapper` pushed */
  uintptr_t original;           /* out: call this to run the function as it was */
};

/* Applies every patch, or none and says why. */
typedef bool patch_all_fn(struct patch *patches, size_t count, char *why, size_t why_size);
__attribute__((visibility("default"))) patch_all_fn uvtrace_patch_all;
