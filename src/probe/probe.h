/* The probe: the code that runs inside a traced program.
 *
 * It needs libc alone, allocates nothing, keeps no state for each object and leaves errno as
 * libuv left it. The library and the preload each hold a copy; the first in the look-up order
 * does all the work. */
#pragma once

#include "arch/arch.h"
#include "arch/patch.h"
#include "event/api.h"
#include "event/hazard.h"
#include "event/record.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)

/* The stack pointer of this function's caller. ASan's fake stack does not move it. */
#define CALLER_FRAME() ((uintptr_t)__builtin_dwarf_cfa())
#define CALLER_SITE() ((uintptr_t)__builtin_return_address(0))

typedef void (*function)(void);
#define FN(f) ((function)(f))

/* Bits of uv_handle_t.flags, the same from 1.44.2 to 1.53. */
enum { HANDLE_CLOSING = 1, HANDLE_CLOSED = 2, HANDLE_ACTIVE = 4, HANDLE_REF = 8 };
enum { HANDLE_INTERNAL = 16 };

/* One uv_run in progress. */
struct run {
  uv_loop_t *loop;
  uintptr_t frame;              /* of uv_run's caller */
  const uintptr_t *return_slot; /* where uv_run keeps its return address */
  uintptr_t return_address;     /* what that held when the run began */
  uintptr_t poll_frame; /* inside uv__io_poll's 12 KB frame; 0 once that poll phase is over */
  uint16_t depth;
  uint8_t mode, step;
  uint8_t clock_reads; /* left until this poll phase is over; used only if poll is inlined */
};

enum { RUNS_KEPT = 8 };

struct probe_thread {
  struct run *active_run;  /* set while control is in uv_run, and not in a callback */
  bool in_libuv;           /* a wrapped call made now is libuv's own, not the user's */
  uint16_t depth;          /* how many calls and callbacks are open */
  struct run *run;         /* the innermost one, or NULL */
  function callback;       /* the innermost one running */
  struct call *submitting; /* a request that is on its way to the pool */
  struct run runs[RUNS_KEPT];
};

extern THREAD_LOCAL struct probe_thread this_thread;

struct outside_hooks {
  struct run *active_run;
  bool in_libuv;
};

/* Hooks are the user's code, wherever they are called from. */
static inline struct outside_hooks enter_hooks(void) {
  struct outside_hooks outside = {this_thread.active_run, this_thread.in_libuv};
  this_thread.active_run = NULL;
  this_thread.in_libuv = false;
  this_thread.depth++;
  return outside;
}

static inline void leave_hooks(struct outside_hooks outside) {
  this_thread.depth--;
  this_thread.in_libuv = outside.in_libuv;
  this_thread.active_run = outside.active_run;
}

/* Gets every record, in a program that links the library and has hooks. It may change it. */
typedef void (*probe_listener)(const uv_loop_t *loop, struct record *record, const char *text);

/* Where records go. */
enum { SINK_RING = 1, SINK_LISTENER = 2 };

struct probe_state {
  _Atomic unsigned sinks;
  _Atomic bool resolved;
  _Atomic bool poll_inlined; /* uv__io_poll has no frame of its own */
  _Atomic bool refused;      /* this libuv cannot be traced, so the wrappers only pass calls on */
  bool has_no_fine_clock;    /* in seccomp's strict mode, reading one is fatal */
  _Atomic unsigned unloads;  /* changes with each dlclose */
  unsigned version, libuv_flags;
  _Atomic probe_listener listener;
  uv_loop_t *_Atomic default_loop;
  function real[API_COUNT];
  struct code_range run_code;   /* of the real uv_run */
  struct code_range libuv_code; /* of a linked, shared libuv */
  char refusal[128];            /* why it was refused */
};

extern HIDDEN struct probe_state probe;

static inline unsigned probe_sinks(void) {
  return atomic_load_explicit(&probe.sinks, memory_order_relaxed);
}

/* A libuv call on its way through a wrapper. */
struct call {
  enum api api;
  bool by_user, traced, outer_in_libuv;
  bool has_wild_handle; /* reading it would crash before the call was recorded */
  uint16_t depth;
  uintptr_t site;
  const uv_loop_t *loop;
  void *handle, *request;
  function callback;
  struct call_numbers numbers;
  const char *text, *second_text;
  const char *bytes; /* `count` of them */
  const struct sockaddr *address;
  const uv_buf_t *buffers; /* `count` of them; their total size goes into `numbers` */
  size_t count;
  struct run *outer_active_run;
};

/* A row of the table of functions. Inline code is given it by value, so that in a wrapper the
 * compiler knows it, and drops what that function does not need. */
struct row {
  enum api api;
  enum role role;
  enum object_type creates;
  enum argument_form arguments;
};

static inline struct row row_of(enum api api) {
  return (struct row){api, apis[api].role, apis[api].creates, apis[api].arguments};
}

/* call.c */
void call_begin(struct call *call, uintptr_t frame);
void call_end(struct call *call, int result);

/* call_text.c */
void emit_call_with_text(const struct call *call, struct record *record);
enum { TEXT_MAX = 4096, ADDRESS_TEXT_MAX = INET6_ADDRSTRLEN + sizeof "[]:65535" };
/* Returns the length, which is 0 for an address that is not an IP address. */
uint16_t format_address(const struct sockaddr *address, char text[ADDRESS_TEXT_MAX]);

extern HIDDEN const char __start_uvtrace_dispatch[], __stop_uvtrace_dispatch[];

/* The site of a call to `callee`, an `enum api` plus 1 or a TAIL_*, that returns to `address`. An
 * address inside the dispatcher means that a callback ended in a tail call. */
static inline uintptr_t site_of_call(uintptr_t address, unsigned callee) {
  if (UNLIKELY(address >= (uintptr_t)__start_uvtrace_dispatch &&
               address < (uintptr_t)__stop_uvtrace_dispatch))
    return (uintptr_t)this_thread.callback | (uint64_t)callee << SITE_TAIL_SHIFT;
  return address;
}

/* False for NULL and its neighbours, and for most uninitialised pointers. */
static inline bool could_be_object(const void *pointer) {
  enum { ADDRESS_BITS = 48, LOWEST = 4096 };
  return LIKELY(
      !(uint8_t)(((uintptr_t)pointer - LOWEST) >> ADDRESS_BITS)); /* arm64 ignores the top byte */
}

/* loop.c */
uint64_t monotonic_ns(void);
unsigned loop_state(const uv_loop_t *loop, const void **cause);
void run_forget_abandoned(uintptr_t frame);
int run_loop(struct call *call, uv_loop_t *loop, uv_run_mode mode, uintptr_t frame,
             const uintptr_t *return_slot);

/* The run around this one, or NULL. */
static inline struct run *outer_run(struct run *run) {
  return run == this_thread.runs ? NULL : run - 1;
}

/* Whether a longjmp or an exception may have left the innermost run, given the frame of a call. */
static inline bool is_above_run(uintptr_t frame) {
  return this_thread.run && UNLIKELY(frame >= this_thread.run->frame);
}

/* pool.c */
struct uv__work *pool_work_of(void *request, enum object_type type);
void *pool_request_of(struct uv__work *work, enum object_type type);

/* resolve.c */
bool resolve_libuv(void); /* false if it cannot be traced */
void resolve_announce(void);
void resolve_function(enum api api, void *real); /* NULL if this libuv lacks it */
bool resolve_supports(unsigned version, size_t (*loop_size)(void), char *why, size_t why_size);
void *resolve_next(void *_Atomic *cache, const char *name);
extern const function wrappers[API_COUNT];

struct next_function {
  _Alignas(16) void *_Atomic address;
  const char *name;
};

/* The definition of a libc function that comes after the probe's own. The preload looks them all up
 * when it starts, but another library's constructor can call a wrapper before that. */
#define NEXT(name) \
  __extension__({ \
    static struct next_function slot_ __attribute__((section("next_functions"))) = {NULL, #name}; \
    void *next_ = atomic_load_explicit(&slot_.address, memory_order_relaxed); \
    (__typeof__(&name))(LIKELY(next_) ? next_ : resolve_next(&slot_.address, #name)); \
  })

/* An ENTER starts the recorder's watch for a stall, and the others end it. */
static inline bool changes_busy_state(enum record_type type) {
  return type == RECORD_ENTER || type == RECORD_LEAVE || type == RECORD_WAIT || type == RECORD_WAKE;
}

/* Either record of a uv_async_send, which may come from a signal handler. */
static inline bool is_of_send(enum record_type type, unsigned flags) {
  return type == RECORD_CALL ? (flags & CALL_API_MASK) == API_uv_async_send
                             : type == RECORD_RETURN && flags & RETURN_OF_SEND;
}

/* emit.c */
void emit(const uv_loop_t *loop, struct record *record, const void *text);
void emit_small(const uv_loop_t *loop, uint64_t header, uint64_t first, uint64_t second,
                uint64_t third);
void emit_flagged_notice(const char *text, uint16_t flags);

static inline void emit_notice(const char *text) {
  emit_flagged_notice(text, 0);
}
