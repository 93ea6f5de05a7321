/* What the preload keeps for the process and for each thread, beside the probe's own state. */
#pragma once

#include "preload/session.h"
#include "probe/probe.h"

/* A thread's end of a ring. `head` and `limit` count bytes from the ring's first record. */
struct writer {
  uint64_t head, limit;
  uintptr_t origin; /* plus `head`, the address of the next record */
  struct ring *ring;
  char *data;
  uint32_t size;
  bool is_dropping, cannot_map;
};

enum { WRITER_COUNT = 2, MODULES_KEPT = 4 };

struct preload_thread {
  uint8_t writing; /* how many writers are in use; a signal handler takes the second */
  bool checks_callback_ends;
  int writers_pid; /* differs from *preload.pid if the writers may belong to another process */
  const void *closed_twice; /* a handle */
  uint64_t stack_budget_spent_until[2];
  struct announced {
    uintptr_t start, size;
  } executable; /* with `modules`, what this thread has told the recorder about */
  struct writer writers[WRITER_COUNT];
  struct announced modules[MODULES_KEPT];
  unsigned unloads; /* probe.unloads when `modules` was last right */
};

struct preload_state {
  bool counts_cycles;
  bool has_no_usual_calls;   /* memory is checked, or a runtime records its tasks */
  _Atomic bool is_sandboxed; /* there is a seccomp filter, so any system call may be fatal */
  int *pid;                  /* in a page that the kernel zeroes in a forked child */
  uintptr_t attach_return;   /* what a wrapper returns to when a patched entry point called it */
  /* These two differ when stdout's buffer has text that the recorder has not been told of. */
  char *const *stdout_position, *_Atomic recorded_position;
  struct session *session; /* NULL if there is no recorder */
};

extern THREAD_LOCAL struct preload_thread preload_thread;
extern HIDDEN struct preload_state preload;

static inline uint64_t probe_time(void) {
  if (LIKELY(preload.counts_cycles))
    return arch_read_cycles();
  return probe.has_no_fine_clock ? 0 : monotonic_ns(); /* the recorder replaces a 0 */
}
