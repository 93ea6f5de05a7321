/* The stack of a stalled thread: copied quickly, and unwound later. */
#pragma once

#include "arch/arch.h"
#include "names/namer.h"
#include "recorder/script_stack.h"

#include <stdatomic.h>

struct sample {
  int pid, tid;
  unsigned flags;      /* STALL_* */
  const char *problem; /* with STALL_NO_STACK */
  uint64_t busy_since; /* as it was once the stack had been copied */
  bool has_all_registers;
  uint64_t registers[ARCH_REGISTER_COUNT];
  struct buffer stack, maps;
  struct script_stack *script; /* or NULL */
};

/* NULL if the thread has gone, or is stopped. */
struct sample *sample_take(int pid, int tid, bool is_child, _Atomic uint64_t *busy_since);
/* For a profile: the script's frames end at the user's, and a thread that is idle gives NULL too.
 */
struct sample *sample_take_brief(int pid, int tid, bool is_child, _Atomic uint64_t *busy_since);
/* Copies more of the thread's stack, as far as `end` or a megabyte. */
void sample_append_stack(struct sample *sample, uint64_t from, uint64_t end);
void sample_read_script(struct sample *sample); /* once it has its registers and stack */

void sample_free(struct sample *sample);

/* Reads a file of the thread's folder in /proc. */
bool read_thread_file(int pid, int tid, const char *name, struct buffer *into);

/* Returns the number of addresses, and tells the namer of their modules. Pass them through
 * script_stack_merge next. */
size_t sample_unwind(const struct sample *sample, struct namer *namer,
                     uint64_t addresses[STACK_MAX]);
