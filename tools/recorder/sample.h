/* The stack of a stalled thread: copied quickly, and unwound later. */
#pragma once

#include "names/namer.h"

#include <stdatomic.h>

enum { SAMPLE_REGISTERS = 17, SAMPLE_SP = 7, SAMPLE_PC = 16 }; /* as DWARF numbers them on x86-64 */

struct sample {
  int pid, tid;
  unsigned flags;      /* STALL_* */
  const char *problem; /* with STALL_NO_STACK */
  uint64_t busy_since; /* as it was once the stack had been copied */
  bool has_all_registers;
  uint64_t registers[SAMPLE_REGISTERS];
  struct buffer stack, maps;
};

/* NULL if the thread has gone, or is stopped. */
struct sample *sample_take(int pid, int tid, bool is_child, _Atomic uint64_t *busy_since);
void sample_free(struct sample *sample);

/* Returns the number of addresses, and tells the namer of their modules. */
size_t sample_unwind(const struct sample *sample, struct namer *namer,
                     uint64_t addresses[STACK_MAX]);
