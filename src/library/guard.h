/* The library never ends its host. Where the tools would stop for lack of memory, it jumps back to
 * the point at which it was entered. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>

extern _Thread_local jmp_buf *memory_guard __attribute__((tls_model("initial-exec")));

/* Runs the statement, and sets `succeeded` to whether it got all the memory that it asked for. */
#define GUARD_MEMORY(succeeded, statement) \
  do { \
    jmp_buf guard_, *outer_ = memory_guard; \
    if (_setjmp(guard_) == 0) { \
      memory_guard = &guard_; \
      statement; \
      (succeeded) = true; \
    } else { \
      (succeeded) = false; \
    } \
    memory_guard = outer_; \
  } while (0)
