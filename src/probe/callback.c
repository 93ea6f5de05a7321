/* Stands between libuv and the user's callbacks.
 *
 * Each distinct callback gets a thunk of its own, and libuv stores the thunk where it would have
 * stored the callback. So libuv's own rules decide which callback an object has (starting an
 * active handle keeps the old one, uv_timer_again reuses it), and a callback may free its object.
 */
#include "probe/callback.h"

#include "probe/host.h"

/* Every libuv callback returns nothing and takes at most five integers or pointers. */
typedef void (*any_callback)(void *, intptr_t, intptr_t, intptr_t, intptr_t);

_Atomic uint64_t thunk_slots[THUNK_COUNT];

static const struct thunk_table table
    __attribute__((used, retain)) = {THUNK_TABLE_MARK, thunks_start, (const void *)thunk_slots};

function callback_thunk(enum kind kind, function callback) {
  if (is_thunk(callback))
    return callback;

  uint64_t key = thunk_key(kind, callback);
  unsigned first = thunk_home(key);
  for (unsigned i = 0; i < THUNK_COUNT; i++) {
    unsigned slot = (first + i) % THUNK_COUNT;
    uint64_t found = atomic_load_explicit(&thunk_slots[slot], memory_order_acquire);
    if (found == 0 && atomic_compare_exchange_strong(&thunk_slots[slot], &found, key))
      found = key;
    if (found == key)
      return thunk_in(slot);
  }

  static atomic_flag told = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&told))
    emit_flagged_notice(
        "the program has over 4,096 different callback functions; the rest run unseen",
        NOTICE_CALLS_UNSEEN);
  return callback;
}

ALWAYS_INLINE const uv_handle_t *handle_of(const void *request, enum kind kind) {
  switch (kind) {
  case KIND_WRITE:
    return (const uv_handle_t *)((const uv_write_t *)request)->handle;
  case KIND_CONNECT:
    return (const uv_handle_t *)((const uv_connect_t *)request)->handle;
  case KIND_SHUTDOWN:
    return (const uv_handle_t *)((const uv_shutdown_t *)request)->handle;
  default:
    return (const uv_handle_t *)((const uv_udp_send_t *)request)->handle;
  }
}

/* Finds the phase of a write, connect, shutdown or send callback. Its status does not tell: even a
 * write that succeeded can be called back while its handle closes. */
ALWAYS_INLINE enum step find_step(const struct run *run, const uv_handle_t *handle,
                                  uintptr_t frame) {
  if (handle->flags & HANDLE_CLOSED)
    return STEP_CLOSING;
  if (!run->poll_frame)
    return STEP_PENDING;
  return frame <= run->poll_frame ? STEP_POLL : STEP_LATE_PENDING;
}

static int64_t find_status(enum kind kind, const void *object, intptr_t b, intptr_t c, intptr_t d) {
  if (kind == KIND_TIMER) /* libuv has re-armed a repeating timer by now */
    return (int64_t)((const uv_timer_t *)object)->timeout;
  if (kinds[kind].status == STATUS_NONE)
    return 0;
  switch (kinds[kind].status) {
  case STATUS_ERROR:
  case STATUS_SIGNAL:
    return (int)(kind == KIND_FS_EVENT ? d : b);
  case STATUS_BYTES:
    return b;
  case STATUS_RESULT:
    return ((const uv_fs_t *)object)->result;
  default:
    return (int64_t)((uint32_t)b | (uint64_t)(uint32_t)c << 32);
  }
}

/* A return address in this section marks a tail call. The sanitizer would object to the call
 * through `any_callback`. */
#define DISPATCHER __attribute__((noinline, section("uvtrace_dispatch"), no_sanitize("undefined")))

/* uv_walk's callback, and work on a pool worker: neither belongs to a phase. */
DISPATCHER static void dispatch_aside(enum kind kind, any_callback callback, void *argument,
                                      intptr_t b) {
  bool is_libuvs = kind != KIND_WALK && kind != KIND_WORK;
  bool in_libuv = this_thread.in_libuv;
  uint16_t depth = this_thread.depth;
  void *object = is_libuvs ? pool_request_of(argument, kinds[kind].object) : argument;
  const uv_loop_t *loop = is_libuvs           ? ((struct uv__work *)argument)->loop
                          : kind == KIND_WORK ? ((uv_work_t *)argument)->loop
                                              : ((uv_handle_t *)argument)->loop;
  struct record record = {.type = RECORD_ENTER,
                          .depth = depth,
                          .flags = (uint16_t)(kind | STEP_NONE << ENTER_STEP_SHIFT),
                          .enter = {is_libuvs ? 0 : (uintptr_t)callback, (uintptr_t)object}};
  emit(loop, &record, NULL);
  this_thread.depth++;
  this_thread.in_libuv = is_libuvs;
  function outer = this_thread.callback;
  this_thread.callback = FN(callback);
  callback(argument, b, 0, 0, 0);
  this_thread.callback = outer;
  this_thread.in_libuv = in_libuv;
  this_thread.depth = depth;
  emit(loop, &(struct record){.type = RECORD_LEAVE, .depth = depth}, NULL);
}

struct thunked {
  enum kind kind;
  enum step step;
  any_callback callback;
};

static inline struct thunked unpack(uint64_t key) {
  return (struct thunked){(enum kind)((key >> THUNK_KIND_SHIFT) - 1),
                          (enum step)(key >> THUNK_STEP_SHIFT & ENTER_STEP_MASK),
                          (any_callback)(key & THUNK_ADDRESS_MASK)};
}

/* Notes in the run where this callback comes, and returns the ENTER flags that say so. */
ALWAYS_INLINE unsigned reach_step(struct run *run, struct thunked user, const void *object,
                                  uintptr_t frame) {
  enum step step = user.step;
  bool is_inferred = false;
  if (step == STEP_VARIES) {
    step = find_step(run, handle_of(object, user.kind), frame);
    is_inferred = probe.poll_inlined && step != STEP_CLOSING;
  }
  run->step = (uint8_t)step;
  return step << ENTER_STEP_SHIFT | (is_inferred ? ENTER_INFERRED : 0);
}

ALWAYS_INLINE void leave_libuv(any_callback callback, unsigned depth) {
  this_thread.active_run = NULL;
  this_thread.in_libuv = false;
  this_thread.depth = (uint16_t)(depth + 1);
  this_thread.callback = FN(callback);
}

/* From copies, not by counting down, in case a longjmp or an exception skipped the end of an inner
 * call. */
ALWAYS_INLINE void return_to_libuv(struct run *run, unsigned depth) {
  this_thread.depth = (uint16_t)depth;
  this_thread.run = this_thread.active_run = run;
  this_thread.in_libuv = true;
}

DISPATCHER static void dispatch_unrecorded(void *object, intptr_t b, intptr_t c, intptr_t d,
                                           intptr_t e, uint64_t key) {
  struct thunked user = unpack(key);
  struct run *run = this_thread.active_run;
  unsigned depth = this_thread.depth;
  reach_step(run, user, object, CALLER_FRAME());
  leave_libuv(user.callback, depth);
  if (LIKELY(user.callback))
    user.callback(object, b, c, d, e);
  return_to_libuv(run, depth);
}

DISPATCHER static void dispatch_recorded(void *object, intptr_t b, intptr_t c, intptr_t d,
                                         intptr_t e, uint64_t key) {
  struct thunked user = unpack(key);
  struct run *run = this_thread.active_run;
  unsigned depth = this_thread.depth;
  bool is_of_request = is_request(kinds[user.kind].object);
  if ((is_of_request || user.kind == KIND_CLOSE) &&
      UNLIKELY(!host_before_last_callback(user.kind, object))) {
    dispatch_unrecorded(object, b, c, d, e, key);
    return;
  }
  unsigned flags = user.kind | reach_step(run, user, object, CALLER_FRAME());
  if (!is_of_request && ((uv_handle_t *)object)->flags & HANDLE_ACTIVE)
    flags |= ENTER_ACTIVE;
  emit_fields(run->loop, RECORD_ENTER, depth, flags,
              (uint64_t[]){(uintptr_t)user.callback, (uintptr_t)object,
                           (uint64_t)find_status(user.kind, object, b, c, d)});
  leave_libuv(user.callback, depth);
  if (LIKELY(user.callback))
    user.callback(object, b, c, d, e);
  return_to_libuv(run, depth);
  host_after_callback(user.kind, (const uv_buf_t *)c, CALLER_FRAME());
  emit_fields(run->loop, RECORD_LEAVE, depth, 0, NULL);
}

DISPATCHER void callback_dispatch(void *object, intptr_t b, intptr_t c, intptr_t d, intptr_t e,
                                  unsigned slot) {
  uint64_t key = atomic_load_explicit(&thunk_slots[slot], memory_order_relaxed);
  struct thunked user = unpack(key);
  if (UNLIKELY(user.step == STEP_NONE))
    dispatch_aside(user.kind, user.callback, object, b);
  else if (LIKELY(this_thread.active_run) && probe_sinks())
    dispatch_recorded(object, b, c, d, e, key);
  else if (LIKELY(this_thread.active_run))
    dispatch_unrecorded(object, b, c, d, e, key);
  else if (user.callback) /* the program called what it read from a handle or request */
    user.callback(object, b, c, d, e);
}
