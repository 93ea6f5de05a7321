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

/* What a CALL record's two numbers hold. A path, which can also be a network address, is its text.
 */
enum argument_form {
  ARGUMENTS_NONE,
  ARGUMENTS_PATH,
  ARGUMENTS_FD,              /* the first */
  ARGUMENTS_SIGNAL,          /* the first */
  ARGUMENTS_POLL_EVENTS,     /* the first */
  ARGUMENTS_REPEAT,          /* the first, in milliseconds */
  ARGUMENTS_PATH_AND_REPEAT, /* the same */
  ARGUMENTS_BYTES,           /* the second */
  ARGUMENTS_BYTES_AND_PATH,  /* the same */
  ARGUMENTS_TIMER,           /* its timeout and its repeat */
  ARGUMENTS_FD_AND_BYTES,
  ARGUMENTS_FD_AND_SIZE, /* the file's new size */
  ARGUMENTS_TWO_FDS,     /* from and to */
};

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

extern const struct api_info apis[API_COUNT];

static inline bool is_cancelled(int64_t status) {
  return status == UV_ECANCELED || status == UV_EAI_CANCELED;
}

/* A pool function without a callback does its work on the caller's thread. */
static inline bool is_synchronous(enum api api, bool has_callback) {
  return is_pool_request(apis[api].creates) && apis[api].creates != OBJECT_WORK && !has_callback;
}
