/* The shared memory through which traced processes hand records to the recorder.
 *
 * It is System V memory: that needs no descriptor, which programs close or run out of, and it
 * outlives a killed program. Every traced process maps the session. Each thread claims a ring, and
 * is that ring's only writer. A ring's data is a segment of its own, which the recorder makes ahead
 * of need and only that thread maps. */
#pragma once

#include "arch/arch.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SESSION_VARIABLE "UVTRACE_SESSION" /* "segment id:token" */

/* With the session, a ring leaves room for a small program in the usual 8 MB of locked memory. */
enum { RING_SIZE = 3 << 20, RING_LIMIT = 2048 };

/* The first rings are small, and their data lies in the session. Claiming one takes no system call
 * and no address space, so they serve the threads that cannot map a ring. */
enum { RESERVE_RING_SIZE = 64 << 10, RESERVE_RING_COUNT = 16 };

enum ring_state {
  RING_ABSENT,  /* it has no data yet */
  RING_FREE,    /* a thread may claim it */
  RING_CLAIMED, /* a thread is mapping it */
  RING_DENIED,  /* that thread has become another `user`, and waits to be given access */
  RING_OPEN,
};

/* The writer and the recorder each have a cache line to write to. */
struct ring {
  _Alignas(64) _Atomic uint32_t state;
  int32_t segment, pid, tid;
  uint32_t user;
  _Atomic bool has_libuv;        /* its process has loaded libuv */
  _Atomic bool runs_scripts;     /* its thread does, so the recorder samples where its time goes */
  _Atomic bool is_released;      /* its thread is about to end */
  _Atomic bool is_being_written; /* kept only by writers that have no thread-local storage */
  _Alignas(64) _Atomic uint64_t head; /* bytes published, always whole records */
  _Atomic uint64_t busy_since;        /* when the running loop callback began, or 0 */
  _Atomic uint64_t polled_at;         /* when the last wait in poll began */
  _Alignas(64) _Atomic uint64_t tail; /* bytes taken by the recorder */
  _Atomic uint64_t lost;              /* dropped, and not yet reported in a LOST record */
};

/* Every /dev/null has the same inode, so the one that is a stream is marked with F_SETSIG. */
enum { NULL_STREAM_MARK = 63 };

struct stream_id {
  uint64_t device, inode;
  bool is_null;
};

enum { CRASH_SLOTS = 4 };
enum { CRASH_SLOT_FREE, CRASH_SLOT_CLAIMED, CRASH_SLOT_FILLED };

/* A thread that has had a fatal signal fills one in, and waits until the recorder has freed it. */
struct crash_slot {
  _Atomic uint32_t state;
  int32_t pid, tid;
  int32_t signal, code, sender; /* from its siginfo_t, as is `address` */
  bool is_handled;
  uint64_t address, registers[ARCH_REGISTER_COUNT];
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is only one */
struct session {
  uint64_t token; /* segment ids are reused */
  int32_t recorder;
  pthread_mutex_t recorder_alive; /* robust, so the kernel marks it when the recorder dies */
  bool counts_cycles;             /* times are arch_read_cycles's, not CLOCK_MONOTONIC's */
  bool checks_memory;             /* the program's frees are watched, and its objects' bytes */
  bool takes_output;              /* the program's streams are pipes to the recorder */
  bool stdout_is_terminal;        /* or would be, but for that pipe */
  bool has_tasks;                 /* every task of a runtime is recorded, not only its timers */
  struct stream_id streams[2];
  _Atomic bool closed;
  _Atomic bool is_out_of_rings; /* a thread has waited for one in vain, so others need not */
  _Atomic uint32_t ring_count;  /* all rings from here on are absent */
  _Atomic uint64_t lost;        /* by threads that got no ring */
  _Atomic int32_t last_spawned;
  struct crash_slot crashes[CRASH_SLOTS];
  struct ring rings[RING_LIMIT];
  _Alignas(64) char reserve_data[RESERVE_RING_COUNT][RESERVE_RING_SIZE];
};

static inline bool is_reserve_ring(uint32_t index) {
  return index < RESERVE_RING_COUNT;
}

static inline uint64_t ring_size(uint32_t index) {
  return is_reserve_ring(index) ? RESERVE_RING_SIZE : RING_SIZE;
}
