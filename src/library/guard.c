/* What the library does when an allocation fails. */
#include "library/guard.h"

#include "base/memory.h"

_Thread_local jmp_buf *memory_guard;

void out_of_memory(void) {
  _longjmp(*memory_guard, 1);
}
