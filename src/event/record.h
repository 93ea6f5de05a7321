/* Records: the raw facts that the probe writes and a recording stores. See docs/format.md. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* X(id, member, fields...). Every field is 64 bits. Recordings hold these numbers, so only append:
 * a row to the list, or a field to its row. Neither needs a new format version, since an older
 * reader skips what it does not know, and a field that a recording lacks reads as 0.
 * Code addresses become the ids of NAME records before they are stored. */
#define RECORD_MAP(X) \
  X(THREAD, thread, pid, tid) \
  X(START, start, stall_ns) \
  X(NAME, name, id, line) \
  X(SOURCE, source, offset) \
  X(PROCESS, process, parent, fork) \
  X(FORK, fork, serial) \
  X(LIBUV, libuv, version) \
  X(MODULE, module, start, end, bias) \
  X(SCRIPT, script, address, file, line, column, runtime) \
  X(CALL, call, site, callback, loop, handle, request, first, second) \
  X(RETURN, ret, result, extra) \
  X(ENTER, enter, function, object, status) \
  X(WAIT, wait, timeout, object) \
  X(WAKE, wake, result) \
  X(LABEL, label, object) \
  X(LOST, lost, count, loop, mode) \
  X(PAUSE, pause, ns) \
  X(EXIT, exit, status) \
  X(SAVED_COUNT, saved_count, count) \
  X(SAVED_LOOP, saved_loop, address, number, iterations, site, stopped_by) \
  X(SAVED_OBJECT, saved_object, address, loop, handle, number, type, api, created, asked, \
    callback, created_at, due, repeat, bytes) \
  X(SAVED_RUN, saved_run, loop, mode, site, iteration, cursor) \
  X(SCHEDULE, schedule, id, site, function, delay_ms) \
  X(TASK_CHANGE, task_change, id) \
  X(TASK, task, id, function) \
  X(ORIGIN, origin, object, site, dependency) \
  X(GC, gc, ns) \
  X(SAMPLE, sample, ns, queue, progress) \
  X(SAVED_PROGRESS, saved_progress, object, timeout, armed_at, began, ended, worker) \
  X(SAVED_THREAD, saved_thread, number, worker, threads, workers, default_loops) \
  X(SAVED_CALL, saved_call, start, paused, site, callback, script, loop, object, handle) \
  X(SAVED_CALLBACK, saved_callback, start, paused, nested, function, object, handle, status, \
    asked_with, asked_at, due, armed_at, write_queue) \
  X(SAVED_POLL, saved_poll, start, end, wait_start, duration, timeout, events, waits, \
    interruptions, reason, state, cause) \
  X(SAVED_FORK, saved_fork, key, type, depth, flags, field_count) \
  X(HAZARD, hazard, site, object, other, value) \
  X(SNAPSHOT, snapshot, tid, awaited) \
  X(CRASH, crash, signal, code, address, sender) \
  X(PEER, peer, object) \
  X(PRINTED, printed, serial, offset, size) \
  X(FLUSHED, flushed, serial, offset) \
  X(SEEN_HANDLE, seen_handle, loop, object, function, type, state, fd, pid, signal, poll_events, \
    due_ms, repeat_ms, write_queue) \
  X(SEEN_SAMPLE, seen_sample, loop, object, function, ns, state, step, turn, age_ns, timeout_ms) \
  X(SEEN_WORKER, seen_worker, loop, object, function, ns) \
  X(SEEN_LOOP, seen_loop, loop, object, function, requests, ns, cpu_ns, iterations, sleeps, bytes, \
    timer_starts)

/* Records that are a header, and perhaps a text, alone. They are numbered first, so this list is
 * closed. */
#define BARE_RECORD_MAP(X) X(LEAVE) X(UNWIND) X(OUTPUT) X(MARK) X(STACK) X(STALL) X(NOTICE) X(GONE)

enum record_type {
  RECORD_PAD, /* fills the end of a ring */
#define X(id) RECORD_##id,
  BARE_RECORD_MAP(X)
#undef X
#define X(id, ...) RECORD_##id,
      RECORD_MAP(X)
#undef X
          RECORD_COUNT
};

#define X(id, member, ...) \
  struct member##_fields { \
    uint64_t __VA_ARGS__; \
  };
RECORD_MAP(X)
#undef X

#define RECORD_LAYOUT(id, member, ...) struct member##_fields member;

enum { RECORD_MAX_FIELDS = sizeof(union {RECORD_MAP(RECORD_LAYOUT)}) / sizeof(uint64_t) };
enum { RECORD_MAX_TEXT = UINT16_MAX, LABEL_MAX = 63, STACK_MAX = 64 };

/* In a ring, a record is its header, its own fields and `length` bytes of text, padded to 8. */
struct record {
  uint16_t type;
  uint16_t depth; /* calls and callbacks open around it; equal in an opening and its end */
  uint16_t flags;
  uint16_t length;
  uint64_t time;
  union {
    uint64_t field[RECORD_MAX_FIELDS];
    RECORD_MAP(RECORD_LAYOUT)
  };
};

enum { RECORD_HEADER = offsetof(struct record, field) };

/* The first eight bytes of a record that has no text. */
static inline uint64_t record_header(unsigned type, unsigned depth, unsigned flags) {
  return type | (uint32_t)depth << 16 | flags * (UINT64_C(1) << 32);
}

/* Static, so that sizes are constants in the probe's hot path. */
static const uint8_t record_fields[RECORD_COUNT] = {
#define X(id, member, ...) [RECORD_##id] = sizeof(((struct record *)0)->member) / 8,
    RECORD_MAP(X)
#undef X
};

static inline size_t record_size(unsigned type, size_t length) {
  return RECORD_HEADER + record_fields[type] * (size_t)8 + ((length + 7) & ~(size_t)7);
}

/* Calls, callbacks and waits: nearly all of a recording. */
static inline bool is_common_record(unsigned type) {
  return type == RECORD_LEAVE || (type >= RECORD_CALL && type <= RECORD_WAKE);
}

#define COMMON_RECORD_MAP(X) X(ENTER) X(LEAVE) X(CALL) X(RETURN) X(WAIT) X(WAKE)

/* Common records without text, one after another as in a ring. */
struct record_run {
  const struct record *first;
  size_t count; /* at most RECORD_RUN_MAX */
};
enum { RECORD_RUN_MAX = 128 };

/* Where records go next. `text` has `record->length` bytes and no terminator. */
struct record_sink {
  void (*add)(void *context, const struct record *record, const char *text);
  void *context;
};

/* CALL's flags are an `enum api`, with the handle's type above it. */
enum { CALL_TYPE_SHIFT = 10, CALL_API_MASK = (1 << CALL_TYPE_SHIFT) - 1 };
enum { CALL_ON_CLOSED = 1 << 15 }; /* libuv has marked that handle as closed */

/* A callback that ends in a tail call leaves no return address of its own. The CALL's site is then
 * the callback's address, with the function it called (plus 1) above it. */
#define SITE_TAIL_SHIFT 52
#define SITE_ADDRESS_MASK ((UINT64_C(1) << SITE_TAIL_SHIFT) - 1)

/* ENTER's flags are an `enum kind`, then an `enum step`, then these. */
enum {
  ENTER_KIND_MASK = 63,
  ENTER_STEP_SHIFT = 6,
  ENTER_STEP_MASK = 15,
  ENTER_ACTIVE = 1 << 10,
  ENTER_INFERRED = 1 << 11,
};

/* RETURN's flags: the state of the handle, or where the request went. */
enum { RETURN_ACTIVE = 1, RETURN_REF = 2, RETURN_URING = 4, RETURN_OF_SEND = 8 };
enum { RETURN_AT_ONCE = 16 }; /* the clock was not read again, so it has its CALL's time */

static inline bool is_untimed(unsigned type, unsigned flags) {
  return type == RECORD_RETURN && flags & RETURN_AT_ONCE;
}

/* WAIT's flags, and the second number of uv_run's CALL: the state of the loop. */
enum {
  LOOP_FIRST_WAIT = 1 << 0, /* of this poll phase */
  LOOP_STOPPED = 1 << 1,
  LOOP_ACTIVE = 1 << 2, /* it has a request, or an active and referenced handle */
  LOOP_PENDING = 1 << 3,
  LOOP_IDLE = 1 << 4,
  LOOP_CLOSING = 1 << 5,
  LOOP_TIMER = 1 << 6,
  LOOP_TIMER_DUE = 1 << 7,
  LOOP_METRICS = 1 << 8, /* UV_METRICS_IDLE_TIME */
  LOOP_ALIVE = LOOP_ACTIVE | LOOP_PENDING | LOOP_CLOSING,
};

/* Each runtime has one of the bits of PROCESS_RUNTIMES. */
enum { PROCESS_RUNTIMES = 0xf001, PROCESS_FORKED = 2 };
/* It ran under `run` or `record --check`; and its allocator let the probe see its frees. */
enum { PROCESS_MEMORY_CHECKED = 1 << 8, PROCESS_FREES_SEEN = 1 << 9 };
/* A SCRIPT record gives an address, which has this bit and so is no real code's, to a place in a
 * script; its text is the function. With SCRIPT_FILE it gives one to the script itself, and the
 * text is its name. SCRIPT_MAP records then hold the URL of its source map. None is stored. */
#define SCRIPT_ADDRESS_BIT (UINT64_C(1) << (SITE_TAIL_SHIFT - 1))
enum { SCRIPT_FILE = 1, SCRIPT_MAP = 2, SCRIPT_FUNCTION_START = 4 };
enum { GC_MAJOR = 1 };
enum { LIBUV_BUILT_IN = 1, LIBUV_VERSION_INFERRED = 2 };
enum { NAME_INSTALLED = 1, NAME_SCRIPT = 2, NAME_LINE_INFERRED = 4 };
enum { OUTPUT_STDOUT = 1, OUTPUT_STDERR = 2, OUTPUT_UNPLACED = 4 };
/* PRINTED stands where text went into stdout's buffer. FLUSHED, with the same serial, has all of
 * that text once it has reached the stream, or none if it did not. */
enum { FLUSHED_CONTINUES = 4 }; /* beside OUTPUT_STDOUT or OUTPUT_STDERR */
enum { STALL_COMPUTING = 1, STALL_WAITING = 2, STALL_NO_STACK = 4 };
/* A SNAPSHOT has a STALL's text and flags, and these. One that is not of its own thread belongs
 * with the last that was. */
enum {
  SNAPSHOT_OF_CRASH = 1 << 8,     /* it is the stack of the CRASH record that follows */
  SNAPSHOT_SYNCHRONISES = 1 << 9, /* it waits for another thread, in any way */
  SNAPSHOT_JOINS = 1 << 10,       /* it waits for the thread `awaited` to end */
  SNAPSHOT_LOCKS = 1 << 11,       /* it waits for a mutex that `awaited` holds */
  SNAPSHOT_POLLS = 1 << 12,       /* it waits for descriptors, as another event loop would */
  SNAPSHOT_RESUMED = 1 << 13,     /* it is still in the wait that the last snapshot stopped */
};
/* A CRASH record's text is what libc said before it aborted. */
enum {
  CRASH_HANDLED = 1,  /* the signal goes on to the program's own handler */
  CRASH_SURVIVED = 2, /* that handler has returned; the record has nothing else */
  CRASH_OVERFLOW = 4,
  CRASH_BAD_CALL = 8, /* there is no code at `address`, and the stack begins at its caller */
};
enum { EXIT_INTERRUPTED = 1 }; /* a signal had asked for the end, however the program took it */
enum { GONE_PROCESS = 1 };
enum { SAVED_DEFAULT = 1, SAVED_INHERITED = 2, SAVED_LEAD = 4, SAVED_IN_ITERATION = 8 };
enum { SAVED_ACTIVE = 1, SAVED_REF = 2, SAVED_CLOSING = 4, SAVED_URING = 8 };
enum { SAVED_STARTED = 16, SAVED_STANDARD_STREAM = 32, SAVED_FAILED = 64, SAVED_ENDED = 128 };
enum { SAVED_USES_LIBUV = 1, SAVED_HAS_RUN = 2 };
enum { SAVED_WAITING = 1, SAVED_CONTINUES = 2 };

/* SAVED_COUNT's flags are an `enum object_type`, or this. */
enum { SAVED_COUNT_OF_LOOPS = 0x100 };
