/* The shared memory through which traced processes hand records to the recorder.
 *
 * It is a System V segment: that needs no descriptor, which programs close or run out of, and it
 * outlives a killed program. Each thread claims a ring, and is that ring's only writer. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SESSION_VARIABLE "UVTRACE_SESSION" /* "segment id:token" */

enum { RING_SIZE = 4 << 20, RING_LIMIT = 2048 };
enum ring_state { RING_FREE, RING_CLAIMED, RING_OPEN };

struct ring {
  _Alignas(128) _Atomic uint32_t state;
  int32_t pid, tid;
  _Atomic bool has_libuv;              /* its process has */
  _Alignas(128) _Atomic uint64_t head; /* bytes published, always whole records */
  _Atomic uint64_t busy_since;         /* when the running loop callback began, or 0 */
  _Alignas(128) _Atomic uint64_t tail; /* bytes taken by the recorder */
  _Atomic uint64_t lost;               /* dropped, and not yet reported in a LOST record */
};

struct stream_id {
  uint64_t device, inode;
};

struct session {
  uint64_t token; /* segment ids are reused */
  int32_t recorder;
  uint32_t ring_count;
  bool counts_cycles; /* times are arch_read_cycles's, not CLOCK_MONOTONIC's */
  bool takes_output;  /* the program's output goes into the trace alone */
  struct stream_id streams[2];
  _Atomic bool closed;
  _Atomic uint32_t rings_used; /* a high-water mark */
  _Atomic uint64_t lost;       /* by threads that got no ring */
  _Atomic int32_t last_spawned;
  struct ring rings[RING_LIMIT];
};

_Static_assert(sizeof(struct session) <= RING_SIZE, "the header takes the place of one ring");

static inline char *ring_data(struct session *session, const struct ring *ring) {
  return (char *)session + (ring - session->rings + 1) * (uint64_t)RING_SIZE;
}
