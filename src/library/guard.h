/* The library never ends its host. Where the tools would stop for lack of memory, it jumps back to
 * the point at which it was entered. */
#pragma once

#include "probe/probe.h"

extern THREAD_LOCAL arch_jump_buffer *memory_guard;

/* Runs the statement, and sets `succeeded` to whether it got all the memory that it asked for. */
#define GUARD_MEMORY(succeeded, statement) \
  do { \
    arch_jump_buffer guard_, *outer_ = memory_guard; \
    if (ARCH_SET_JUMP(guard_) == 0) { \
      memory_guard = &guard_; \
      statement; \
      (succeeded) = true; \
    } else { \
      (succeeded) = false; \
    } \
    memory_guard = outer_; \
  } while (0)
