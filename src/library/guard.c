/* What the library does when an allocation fails. */
#include "library/guard.h"

#include "base/memory.h"

THREAD_LOCAL arch_jump_buffer *memory_guard;

__attribute__((noinline)) void out_of_memory(void) {
  ARCH_JUMP(*memory_guard);
}
