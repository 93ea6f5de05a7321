/* The interface of the module that rewrites a built-in libuv's entry points. It is a module of
 * its own so that the instruction decoder is loaded only into programs that need it. */
#pragma once

#include "arch/patch.h"

#include <stdbool.h>

/* Applies every patch, or none and says why. */
typedef bool patch_all_fn(struct patch *patches, size_t count, char *why, size_t why_size);
__attribute__((visibility("default"))) patch_all_fn uvtrace_patch_all;
