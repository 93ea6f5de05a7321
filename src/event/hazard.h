/* Hazards: what the preload sees a program do that may break one of libuv's rules, and that no
 * record of a call would show. tools/findings judges them. Recordings hold these numbers. */
#pragma once

/* A HAZARD record's flags are one of these, with the HAZARD_OF_* bits above it. */
enum hazard_type {
  /* Memory that libuv holds has gone. For a local, `site` is in the function that had it. */
  HAZARD_FREED,
  HAZARD_REALLOCATED,
  HAZARD_UNMAPPED,
  HAZARD_RETURNED,

  HAZARD_OVERWRITTEN,  /* it was found changed when a callback ended, or a call began */
  HAZARD_LOCAL_BUFFER, /* the allocation callback that is running gave one of its own locals */
  HAZARD_TOO_SMALL,    /* a heap block of `value` bytes is to hold an object of `other` bytes */
  HAZARD_BAD_ARGUMENT, /* `value` is an `enum bad_argument`, and `other` the `enum api` */

  /* `value` is the descriptor. */
  HAZARD_FD_CLOSED,
  HAZARD_FD_REPLACED,
  HAZARD_FD_CLOSED_AGAIN, /* after uv_close had closed it */
  HAZARD_FD_SHARED,       /* `other` is the handle that has it already */
  HAZARD_FD_STANDARD,     /* the loop or handle took 0, 1 or 2, which `site` had closed */
  HAZARD_FD_BLOCKING,     /* fcntl took O_NONBLOCK from a handle's descriptor */
  HAZARD_FD_IS_FILE,      /* a stream was given a regular file, a directory or /dev/null */
  HAZARD_TYPE_COUNT
};

enum {
  HAZARD_TYPE_MASK = 0xff,
  HAZARD_OF_LOOP = 1 << 8,        /* `object` is a loop */
  HAZARD_OF_BUFFER = 1 << 9,      /* the memory is a buffer of the request, not its struct */
  HAZARD_OF_SENT_BYTES = 1 << 10, /* and libuv had already sent what was in it */
};

enum bad_argument {
  BAD_NULL_LOOP,
  BAD_NULL_HANDLE,
  BAD_NULL_REQUEST,
  BAD_NULL_PATH,
  BAD_NO_BUFFERS,
  BAD_POLL_EVENTS,
  BAD_FAULT_SIGNAL,
  BAD_UNUSED_REQUEST, /* uv_fs_req_cleanup on what was never a file request */
  BAD_ARGUMENT_COUNT
};

/* A NOTICE record's flag: the model's objects cannot be relied on. */
enum { NOTICE_CALLS_UNSEEN = 1 };

/* Like a libuv function, these can be a callback's tail call. See SITE_TAIL_SHIFT. */
enum { TAIL_FREE = 1000, TAIL_MUNMAP, TAIL_CLOSE, TAIL_DUP2, TAIL_END };
