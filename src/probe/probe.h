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
#include "event/session.h"

#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define LIKELY(x) __builtin_expect(!!(x), 1)

/* The stack pointer of this function's caller. ASan's fake stack does not move it. */
#define CALLER_FRAME() ((uintptr_t)__builtin_dwarf_cfa())
#define CALLER_SITE() ((uintptr_t)__builtin_return_address(0))

typedef void (*function)(void);
#define FN(f) ((function)(f))

/* Bits of uv_handle_t.flags, the same from 1.44.2 to 1.52. */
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

/* A thread's end of a ring. `head` and `limit` count bytes from the ring's first record. */
struct writer {
  uint64_t head, limit;
  uintptr_t origin; /* plus `head`, the address of the next record */
  struct ring *ring;
  char *data;
  uint32_t size;
  bool is_dropping, cannot_map;
};

enum { WRITER_COUNT = 2, RUNS_KEPT = 8, MODULES_KEPT = 4 };

struct probe_thread {
  struct run *active_run; /* set while control is in uv_run, and not in a callback */
  bool in_libuv;          /* a wrapped call made now is libuv's own, not the user's */
  uint8_t writing;        /* how many writers are in use; a signal handler takes the second */
  bool checks_callback_ends;
  uint16_t depth; /* how many calls and callbacks are open */
  unsigned run_count;
  function callback; /* the innermost one running */
  int writers_pid;   /* differs from *probe.pid if the writers may belong to another process */
  struct writer writers[WRITER_COUNT];
  struct call *submitting; /* a request that is on its way to the pool */
  struct run runs[RUNS_KEPT];
  struct announced {
    const void *start, *end;
  } executable, modules[MODULES_KEPT]; /* what this thread has told the recorder about */
  unsigned unloads;                    /* probe.unloads when `modules` was last right */
  uint64_t stack_budget_spent_until[2];
};

extern _Thread_local struct probe_thread this_thread __attribute__((tls_model("initial-exec")));

/* Gets every record, in a program that links the library and has hooks. */
/* It may change the record. */
typedef void (*probe_listener)(const uv_loop_t *loop, struct record *record, const char *text);

/* Where records go. */
enum { SINK_RING = 1, SINK_LISTENER = 2 };

struct probe_state {
  /* The probe leaves this struct's address on the stack. If a request was a local there, libuv can
   * take that for a link of its queue and write to it, which must not end the recording. */
  void *spare[2];
  _Atomic unsigned sinks;
  bool counts_cycles;
  _Atomic bool resolved;
  _Atomic bool poll_inlined; /* uv__io_poll has no frame of its own */
  unsigned version, libuv_flags;
  struct session *session;
  int *pid;                  /* in a page that the kernel zeroes in a forked child */
  _Atomic bool is_sandboxed; /* there is a seccomp filter, so any system call may be fatal */
  bool has_no_fine_clock;    /* in seccomp's strict mode, reading one is fatal too */
  void (*write_to_ring)(struct record *record, const void *text);
  void (*mark_busy)(bool is_busy); /* starts or ends the recorder's watch for a stall */
  _Atomic probe_listener listener;
  uv_loop_t *_Atomic default_loop;
  uintptr_t attach_return; /* what a wrapper returns to when a patched entry point called it */
  /* These two differ when stdout's buffer has text that the recorder has not been told of. */
  char *const *stdout_position, *_Atomic recorded_position;
  void (*record_output)(void);
  void (*before_call)(struct call *call);       /* a runtime may begin or end a task here */
  void (*after_setup)(const struct call *call); /* a handle was initialised or opened */
  void (*take_stack)(bool for_request, uintptr_t site);
  /* The preload's checks of libuv's rules. The library has none. */
  void (*check_call)(struct call *call, uintptr_t site, uintptr_t frame);
  void (*check_return)(const struct call *call, int result);
  bool (*check_last_callback)(enum kind kind, const void *object); /* false: do not record it */
  void (*check_callback_end)(enum kind kind, const uv_buf_t *allocated, uintptr_t frame);
  function real[API_COUNT];
  struct code_range run_code; /* of the real uv_run */
  _Atomic unsigned unloads;   /* changes with each dlclose */
  _Atomic bool refused;       /* this libuv cannot be traced, so the wrappers only pass calls on */
  char refusal[128];          /* why */
};

extern struct probe_state probe;

static inline unsigned probe_sinks(void) {
  return atomic_load_explicit(&probe.sinks, memory_order_relaxed);
}

/* putchar_unlocked and its like print without a call that a wrapper could see. */
static inline void note_stdout_position(void) {
  if (probe.stdout_position &&
      __atomic_load_n(probe.stdout_position, __ATOMIC_RELAXED) !=
          atomic_load_explicit(&probe.recorded_position, memory_order_relaxed))
    probe.record_output();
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
  uint64_t a, b;
  const char *text, *second_text;
  const char *bytes; /* `count` of them */
  const struct sockaddr *address;
  const uv_buf_t *buffers; /* `count` of them; their total size becomes `b` */
  size_t count;
  struct run *outer_active_run;
};

/* call.c */
void call_begin(struct call *call, uintptr_t frame);
int call_end(struct call *call, int result);
/* The site of a call to `callee`, an `enum api` plus 1 or a TAIL_*, that returns to `address`. */
uintptr_t site_of_call(uintptr_t address, unsigned callee);
enum { ADDRESS_TEXT_MAX = INET6_ADDRSTRLEN + sizeof "[]:65535" };
/* Returns the length, which is 0 for an address that is not an IP address. */
uint16_t format_address(const struct sockaddr *address, char text[ADDRESS_TEXT_MAX]);
void announce_module_slowly(const void *code);
void forget_announced_modules(void);

/* The executable is never unloaded, so its addresses need no second look. */
static inline void announce_module(const void *code) {
  if (code && (code < this_thread.executable.start || code >= this_thread.executable.end))
    announce_module_slowly(code);
}

/* False for NULL and its neighbours, and for most uninitialised pointers. */
static inline bool could_be_object(const void *pointer) {
  enum { ADDRESS_BITS = 48, LOWEST = 4096 };
  uintptr_t address = (uintptr_t)pointer << 8 >> 8; /* arm64 ignores the top byte */
  return address >= LOWEST && !(address >> ADDRESS_BITS);
}

/* callback.c */
function callback_thunk(enum kind kind, function callback);
void callback_dispatch(void *object, intptr_t b, intptr_t c, intptr_t d, intptr_t e, unsigned slot);

/* loop.c */
unsigned loop_state(const uv_loop_t *loop, const void **cause);
void run_forget_abandoned(uintptr_t frame);
int run_loop(struct call *call, uv_loop_t *loop, uv_run_mode mode, uintptr_t frame,
             const uintptr_t *return_slot);

static inline struct run *run_innermost(void) {
  if (this_thread.run_count == 0)
    return NULL;
  return &this_thread
              .runs[(this_thread.run_count < RUNS_KEPT ? this_thread.run_count : RUNS_KEPT) - 1];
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

/* emit.c */
uint64_t monotonic_ns(void);
void emit(const uv_loop_t *loop, struct record *record, const void *text);
void emit_flagged_notice(const char *text, uint16_t flags);
void emit_small_slowly(const uv_loop_t *loop, enum record_type type, unsigned flags, uint64_t a,
                       uint64_t b, uint64_t c);

static inline void emit_notice(const char *text) {
  emit_flagged_notice(text, 0);
}

static inline uint64_t probe_time(void) {
  if (LIKELY(probe.counts_cycles))
    return arch_read_cycles();
  return probe.has_no_fine_clock ? 0 : monotonic_ns(); /* the recorder replaces a 0 */
}

/* Writes a record that has no text straight into the ring. Returns false if it must go through
 * emit instead. It is inline because a server pays for each cache line that the probe touches
 * between two system calls. */
static inline __attribute__((always_inline)) bool
emit_directly(enum record_type type, uint16_t depth, unsigned flags, const uint64_t *fields) {
  union {
    uint16_t parts[4];
    uint64_t word;
  } header = {{type, depth, (uint16_t)flags, 0}};
  struct writer *writer = &this_thread.writers[0];
  if (!LIKELY(probe_sinks() == SINK_RING && !this_thread.writing &&
              this_thread.writers_pid == *probe.pid))
    return false;
  this_thread.writing = 1;
  atomic_signal_fence(memory_order_seq_cst);
  uint64_t end = writer->head + record_size(type, 0);
  bool fits = end <= writer->limit;
  if (LIKELY(fits)) {
    uint64_t *out = (uint64_t *)(writer->origin + writer->head);
    __builtin_prefetch(out + 64, 1); /* they are in the cache of the recorder's core */
    out[0] = header.word;
    for (unsigned i = 0; i < record_fields[type]; i++)
      ((volatile uint64_t *)out)[2 + i] = fields[i]; /* not a memcpy: see copy_out in the preload */
    uint64_t time = out[1] = probe_time();
    writer->head = end;
    atomic_store_explicit(&writer->ring->head, end, memory_order_release);
    if (type == RECORD_WAIT)
      atomic_store_explicit(&writer->ring->polled_at, time, memory_order_relaxed);
    if (type == RECORD_ENTER || type == RECORD_LEAVE || type == RECORD_WAIT || type == RECORD_WAKE)
      atomic_store_explicit(&writer->ring->busy_since, type == RECORD_ENTER ? time : 0,
                            memory_order_relaxed);
  }
  atomic_signal_fence(memory_order_seq_cst);
  this_thread.writing = 0;
  return fits;
}

/* Emits an ENTER, LEAVE, WAIT or WAKE record. An ENTER starts the recorder's watch for a
 * stall, and the others end it. */
static inline __attribute__((always_inline)) void emit_small(const uv_loop_t *loop,
                                                             enum record_type type, unsigned flags,
                                                             uint64_t a, uint64_t b, uint64_t c) {
  if (!emit_directly(type, this_thread.depth, flags, (uint64_t[]){a, b, c}))
    emit_small_slowly(loop, type, flags, a, b, c);
}
