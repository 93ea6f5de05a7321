/* What the probe and the views know about each wrapped function of event/functions.h. */
#pragma once

#include "event/functions.h"
#include "event/kinds.h"

enum role {
  ROLE_LOOP_INIT,
  ROLE_LOOP_CLOSE,
  ROLE_RUN,
  ROLE_LOOP,      /* any other use of a loop */
  ROLE_INIT,      /* makes a handle */
  ROLE_START,     /* gives a handle its callback */
  ROLE_HANDLE,    /* any other use of a handle */
  ROLE_CLOSE,     /* closes a handle */
  ROLE_REQUEST,   /* makes a request */
  ROLE_FOLLOW_UP, /* uses a request that was made earlier */
  ROLE_OTHER,
};

/* A CALL record's two numbers, under the name that each has for a function that takes it. */
struct call_numbers {
  union {
    uint64_t first, fd, signal, poll_events, timeout_ms, interval_ms, server, run_mode;
  };
  union {
    uint64_t second, bytes, repeat_ms, target_fd, loop_state;
  };
};

/* Which of those a trace shows. A path, which can also be a network address, is the record's text.
 */
enum argument_form {
  ARGUMENTS_NONE,
  ARGUMENTS_PATH,
  ARGUMENTS_FD,
  ARGUMENTS_SIGNAL,
  ARGUMENTS_POLL_EVENTS,
  ARGUMENTS_REPEAT,          /* interval_ms */
  ARGUMENTS_PATH_AND_REPEAT, /* the same */
  ARGUMENTS_BYTES,
  ARGUMENTS_BYTES_AND_PATH,
  ARGUMENTS_TIMER, /* timeout_ms and repeat_ms */
  ARGUMENTS_FD_AND_BYTES,
  ARGUMENTS_FD_AND_SIZE, /* `bytes` is the file's new size */
  ARGUMENTS_TWO_FDS,
};

static inline bool has_path(enum argument_form form) {
  return form == ARGUMENTS_PATH || form == ARGUMENTS_PATH_AND_REPEAT ||
         form == ARGUMENTS_BYTES_AND_PATH;
}

static inline bool has_bytes(enum argument_form form) {
  return form == ARGUMENTS_BYTES || form == ARGUMENTS_BYTES_AND_PATH ||
         form == ARGUMENTS_FD_AND_BYTES;
}

#define X(name, ...) API_##name,
enum api { FUNCTION_MAP(X) API_COUNT };
#undef X

struct api_info {
  const char *name;
  uint8_t arguments; /* enum argument_form */
  uint8_t role;      /* enum role */
  uint8_t creates;   /* enum object_type */
  bool returns;
};

extern __attribute__((visibility("hidden"))) const struct api_info apis[API_COUNT];

static inline bool is_cancelled(int64_t status) {
  return status == UV_ECANCELED || status == UV_EAI_CANCELED;
}

/* A pool function without a callback does its work on the caller's thread. */
static inline bool is_synchronous(enum api api, bool has_callback) {
  return is_pool_request(apis[api].creates) && apis[api].creates != OBJECT_WORK && !has_callback;
}
