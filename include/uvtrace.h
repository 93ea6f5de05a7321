/* uvtrace: watch a libuv loop, phase by phase, from inside the program.
 *
 * Keep calling libuv by its own names, and link with `pkg-config --libs uvtrace`, which puts
 * uvtrace's wrappers in front of libuv. Failures are negative UV_E* codes.
 */
#ifndef UVTRACE_H
#define UVTRACE_H

/* uv.h needs POSIX types, which a strict -std=c11 hides unless they are asked for. */
#if defined(__STRICT_ANSI__) && !defined(_POSIX_C_SOURCE) && !defined(_GNU_SOURCE)
#define _POSIX_C_SOURCE 200809L
#endif

#include <stdint.h>
#include <stdio.h>
#include <uv.h>

#ifdef __cplusplus
extern "C" {
#endif

#define UVTRACE_EXTERN __attribute__((visibility("default")))

/* The phases of an iteration. Their order depends on the libuv that is loaded. */
#define UVTRACE_PHASE_MAP(X) \
  X(TIMERS, "timers") \
  X(PENDING, "pending") \
  X(IDLE, "idle") \
  X(PREPARE, "prepare") \
  X(POLL, "poll") \
  X(CHECK, "check") \
  X(CLOSING, "closing")

typedef enum {
#define UVTRACE_PHASE_ENUM(id, name) UVTRACE_PHASE_##id,
  UVTRACE_PHASE_MAP(UVTRACE_PHASE_ENUM)
#undef UVTRACE_PHASE_ENUM
  /* Outside uv_run. Also the number of phases. */
  UVTRACE_PHASE_NONE
} uvtrace_phase;

typedef enum {
  UVTRACE_EVENT_RUN,          /* uv_run was entered */
  UVTRACE_EVENT_RUN_END,      /* uv_run returned: result, duration_ns, text (why) */
  UVTRACE_EVENT_PHASE,        /* the loop reached `phase` */
  UVTRACE_EVENT_CALLBACK,     /* a callback is about to run: function, kind, object, result */
  UVTRACE_EVENT_CALLBACK_END, /* it returned: the same, and duration_ns */
  UVTRACE_EVENT_CALL,         /* a libuv call returned: function, object, result */
  UVTRACE_EVENT_POLL,         /* poll has waited: timeout_ms, text (why), result (events) */
  UVTRACE_EVENT_WORK,         /* a request is back: object, text (from where), queued_ns */
  UVTRACE_EVENT_MARK,         /* uvtrace_mark: text */
  UVTRACE_EVENT_LOST          /* hooks have missed something: result (how much), text (why) */
} uvtrace_event_type;

/* What a hook is told. Strings last until the hook returns, and are NULL where they do not
 * apply or are not known. Later releases may add members at the end. */
typedef struct {
  uvtrace_event_type type;
  uv_loop_t *loop;
  uint64_t iteration; /* from 1; 0 for a timers pass before the first iteration */
  uvtrace_phase phase;
  int inferred;     /* nothing ran in this phase, so it is known from libuv's order alone */
  uint64_t time_ns; /* on uv_hrtime's clock; 0 when inferred */
  uint64_t duration_ns;
  uint64_t queued_ns;
  const void *object; /* the handle or request, which may have been freed by now */
  const char *object_name;
  const char *kind;     /* "timer", "fs", "write", "close", ... */
  const char *function; /* the callback, or the libuv function that was called */
  const char *file;     /* where the callback is, or where the call was made */
  int line;
  int timeout_ms; /* -1 for no limit */
  int64_t result; /* a return value, or a callback's status */
  const char *text;
} uvtrace_event;

typedef void (*uvtrace_cb)(const uvtrace_event *event, void *data);

/* Calls `cb` for each event of an initialised loop, until uvtrace_unsubscribe or until the loop
 * is closed. Hooks run on the thread where the event happened, one at a time for each loop.
 * uv_async_send, which must stay signal-safe, is reported with the loop's next event. A hook may
 * call libuv and uvtrace; those calls are not reported to hooks.
 *
 * Returns 0, UV_EINVAL for a NULL argument, UV_EEXIST if this pair of `cb` and `data` is
 * subscribed already, UV_ENOMEM, or UV_ENOSYS if the link order lets calls bypass the wrappers. */
UVTRACE_EXTERN int uvtrace_subscribe(uv_loop_t *loop, uvtrace_cb cb, void *data);

/* Ends a subscription. Returns 0, or UV_ENOENT if there is none. */
UVTRACE_EXTERN int uvtrace_unsubscribe(uv_loop_t *loop, uvtrace_cb cb, void *data);

/* Prints the loop's text trace to `out` from now on; NULL stops it. `out` must stay open until
 * then, or until the loop is closed or the program exits. Returns 0, UV_EINVAL, UV_ENOMEM or
 * UV_ENOSYS. */
UVTRACE_EXTERN int uvtrace_print(uv_loop_t *loop, FILE *out);

/* The phase in which the calling thread is running `loop`, else UVTRACE_PHASE_NONE. */
UVTRACE_EXTERN uvtrace_phase uvtrace_current_phase(const uv_loop_t *loop);

/* "timers", "pending", ..., and "none" for any other value. */
UVTRACE_EXTERN const char *uvtrace_phase_name(uvtrace_phase phase);

/* Shows a handle, request or loop under `name` (copied, up to 63 bytes) in place of "timer#2".
 * It names the live object at that address, or else the next one made there, until that
 * object ends. */
UVTRACE_EXTERN void uvtrace_name(const void *handle_or_req, const char *name);

/* Puts a line of your own in the trace. */
UVTRACE_EXTERN void uvtrace_mark(const char *text);

/* The library's version, such as "0.2.0". */
UVTRACE_EXTERN const char *uvtrace_version(void);

#ifdef __cplusplus
}
#endif

#endif
