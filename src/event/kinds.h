/* The types of object and the kinds of callback. Recordings hold these numbers: only append. */
#pragma once

#include "event/order.h"

/* X(id, name). Handles come first, numbered as uv_handle_type numbers them. */
#define OBJECT_MAP(X) \
  X(UNKNOWN, "handle") \
  X(ASYNC, "async") \
  X(CHECK, "check") \
  X(FS_EVENT, "fs_event") \
  X(FS_POLL, "fs_poll") \
  X(HANDLE, "handle") \
  X(IDLE, "idle") \
  X(PIPE, "pipe") \
  X(POLL, "poll") \
  X(PREPARE, "prepare") \
  X(PROCESS, "process") \
  X(STREAM, "stream") \
  X(TCP, "tcp") \
  X(TIMER, "timer") \
  X(TTY, "tty") \
  X(UDP, "udp") \
  X(SIGNAL, "signal") \
  X(CONNECT, "connect") \
  X(WRITE, "write") \
  X(SHUTDOWN, "shutdown") \
  X(SEND, "udp_send") \
  X(FS, "fs") \
  X(WORK, "work") \
  X(GETADDRINFO, "getaddrinfo") \
  X(GETNAMEINFO, "getnameinfo") \
  X(RANDOM, "random")

#define X(id, name) OBJECT_##id,
enum object_type { OBJECT_MAP(X) OBJECT_COUNT };
#undef X

_Static_assert((int)OBJECT_SIGNAL == (int)UV_SIGNAL, "handle types follow uv_handle_type");

static inline bool is_request(enum object_type type) {
  return type >= OBJECT_CONNECT;
}

static inline bool is_pool_request(enum object_type type) {
  return type >= OBJECT_FS;
}

/* Where a callback finds its status. */
enum status_form {
  STATUS_NONE,
  STATUS_ERROR,  /* an int argument: 0 or an error */
  STATUS_BYTES,  /* an ssize_t argument: a size or an error */
  STATUS_RESULT, /* uv_fs_t.result */
  STATUS_SIGNAL,
  STATUS_EXIT, /* the exit status, with the signal from bit 32 up */
};

/* A write, connect, shutdown or send can end in pending, poll or closing. */
#define STEP_VARIES STEP_COUNT

/* X(id, name, step, object, status). A pool_* "callback" is libuv's own work on a worker. */
#define KIND_MAP(X) \
  X(TIMER, "timer", TIMERS, TIMER, NONE) \
  X(IDLE, "idle", IDLE, IDLE, NONE) \
  X(PREPARE, "prepare", PREPARE, PREPARE, NONE) \
  X(CHECK, "check", CHECK, CHECK, NONE) \
  X(CLOSE, "close", CLOSING, HANDLE, NONE) \
  X(ASYNC, "async", POLL, ASYNC, NONE) \
  X(POLL, "poll", POLL, POLL, ERROR) \
  X(SIGNAL, "signal", POLL, SIGNAL, SIGNAL) \
  X(EXIT, "exit", POLL, PROCESS, EXIT) \
  X(CONNECTION, "connection", POLL, STREAM, ERROR) \
  X(ALLOC, "alloc", POLL, STREAM, NONE) \
  X(READ, "read", POLL, STREAM, BYTES) \
  X(RECV, "recv", POLL, UDP, BYTES) \
  X(FS_EVENT, "fs_event", POLL, FS_EVENT, ERROR) \
  X(FS_POLL, "fs_poll", POLL, FS_POLL, ERROR) \
  X(FS, "fs", POLL, FS, RESULT) \
  X(AFTER_WORK, "after_work", POLL, WORK, ERROR) \
  X(GETADDRINFO, "getaddrinfo", POLL, GETADDRINFO, ERROR) \
  X(GETNAMEINFO, "getnameinfo", POLL, GETNAMEINFO, ERROR) \
  X(RANDOM, "random", POLL, RANDOM, ERROR) \
  X(WRITE, "write", VARIES, WRITE, ERROR) \
  X(CONNECT, "connect", VARIES, CONNECT, ERROR) \
  X(SHUTDOWN, "shutdown", VARIES, SHUTDOWN, ERROR) \
  X(SEND, "udp_send", VARIES, SEND, ERROR) \
  X(WALK, "walk", NONE, HANDLE, NONE) \
  X(WORK, "work", NONE, WORK, NONE) \
  X(POOL_FS, "pool_fs", NONE, FS, NONE) \
  X(POOL_GETADDRINFO, "pool_getaddrinfo", NONE, GETADDRINFO, NONE) \
  X(POOL_GETNAMEINFO, "pool_getnameinfo", NONE, GETNAMEINFO, NONE) \
  X(POOL_RANDOM, "pool_random", NONE, RANDOM, NONE)

#define X(id, ...) KIND_##id,
enum kind { KIND_MAP(X) KIND_COUNT };
#undef X

struct kind_info {
  const char *name;
  uint8_t step, object, status;
};

extern __attribute__((visibility("hidden"))) const struct kind_info kinds[KIND_COUNT];
extern const char *const object_type_names[OBJECT_COUNT];

static inline bool runs_on_worker(enum kind kind) {
  return kinds[kind].step == STEP_NONE && kind != KIND_WALK;
}
