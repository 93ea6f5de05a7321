/* The flags and states in the records of `uvtrace inspect`. Recordings hold these numbers. */
#pragma once

/* SEEN_HANDLE's flags. Its `state` has the flags of a SAVED_OBJECT. */
enum {
  SEEN_INTERNAL = 1,  /* libuv made it for itself */
  SEEN_FD = 2,        /* `fd` is set */
  SEEN_ADDRESS = 4,   /* the text is a network address, and not a path */
  SEEN_LISTENING = 8, /* for connections */
  SEEN_AT_END = 16,   /* a stream has read its end of file */
  SEEN_READING = 32,
  SEEN_BACKLOG = 64, /* its writes pile up; `function` is then the callback of the oldest */
};

/* SEEN_LOOP's flags. */
enum {
  SEEN_CHANGING = 1,   /* its list of handles changed during every attempt to read it */
  SEEN_BROKEN = 2,     /* that list is corrupt */
  SEEN_ITERATIONS = 4, /* `iterations` is set; libuv counts them from 1.45 */
};

/* What a thread does for a loop: the `state` of a SEEN_SAMPLE. */
enum loop_activity {
  ACTIVITY_OUTSIDE, /* it is not in the loop's uv_run */
  ACTIVITY_WAITING, /* in poll */
  ACTIVITY_WORKING, /* in a callback, or in libuv between two */
  ACTIVITY_UNKNOWN, /* it ran, and no stack was had */
  ACTIVITY_COUNT
};

/* SEEN_SAMPLE and SEEN_WORKER have STALL_COMPUTING or STALL_WAITING, and these. */
enum {
  SEEN_STOPPED = 1 << 8,        /* by a signal such as SIGSTOP */
  SEEN_PHASE_INFERRED = 1 << 9, /* from libuv's machine code, where it has no symbols */
  SEEN_BUSY = 1 << 10,          /* a worker is in a job */
};
