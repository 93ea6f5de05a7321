/* Stands between libuv and the user's callbacks.
 *
 * Each distinct callback gets a thunk of its own, and libuv stores the thunk where it would have
 * stored the callback. So libuv's own rules decide which callback an object has (starting an
 * active handle keeps the old one, uv_timer_again reuses it), and a callback may free its object.
 */
#include "event/thunk_table.h"
#include "probe/probe.h"

/* Every libuv callback returns nothing and takes at most five integers or pointers. */
typedef void (*any_callback)(void *, intptr_t, intptr_t, intptr_t, intptr_t);

static _Atomic uint64_t slots[THUNK_COUNT];

/* The table in this processor's thunks.S. */
extern const char thunks_start[] __attribute__((visibility("hidden")));
extern const char thunks_end[] __attribute__((visibility("hidden")));

static const struct thunk_table table
    __attribute__((used, retain)) = {THUNK_TABLE_MARK, thunks_start, (const void *)slots};

function callback_thunk(enum kind kind, function callback) {
  /* The program may read a thunk from a handle or request, and pass it to libuv again. */
  if ((const char *)callback >= thunks_start && (const char *)callback < thunks_end)
    return callback;

  uint64_t key = (uintptr_t)callback | (uint64_t)(kind + 1) << THUNK_KIND_SHIFT;
  unsigned first = (unsigned)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40);
  for (unsigned i = 0; i < THUNK_COUNT; i++) {
    unsigned slot = (first + i) % THUNK_COUNT;
    uint64_t found = atomic_load_explicit(&slots[slot], memory_order_acquire);
    if (found == 0 && atomic_compare_exchange_strong(&slots[slot], &found, key))
      found = key;
    if (found == key)
      return FN(thunks_start + arch_thunk_offset(slot));
  }

  static atomic_flag told = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&told))
    emit_flagged_notice(
        "the program has over 4,096 different callback functions; the rest run unseen",
        NOTICE_CALLS_UNSEEN);
  return callback;
}

static const uv_handle_t *handle_of(const void *request, enum kind kind) {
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
static enum step find_step(const struct run *run, const uv_handle_t *handle, uintptr_t frame) {
  if (handle->flags & HANDLE_CLOSED)
    return STEP_CLOSING;
  if (!run->poll_frame)
    return STEP_PENDING;
  return frame <= run->poll_frame ? STEP_POLL : STEP_LATE_PENDING;
}

static int64_t find_status(enum kind kind, const void *object, intptr_t b, intptr_t c, intptr_t d) {
  if (kind == KIND_TIMER) /* libuv has re-armed a repeating timer by now */
    return (int64_t)((const uv_timer_t *)object)->timeout;
  switch (kinds[kind].status) {
  case STATUS_ERROR:
  case STATUS_SIGNAL:
    return (int)(kind == KIND_FS_EVENT ? d : b);
  case STATUS_BYTES:
    return b;
  case STATUS_RESULT:
    return ((const uv_fs_t *)object)->result;
  case STATUS_EXIT:
    return (int64_t)((uint32_t)b | (uint64_t)(uint32_t)c << 32);
  default:
    return 0;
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

DISPATCHER void callback_dispatch(void *object, intptr_t b, intptr_t c, intptr_t d, intptr_t e,
                                  unsigned slot) {
  uint64_t key = atomic_load_explicit(&slots[slot], memory_order_relaxed);
  enum kind kind = (enum kind)((key >> THUNK_KIND_SHIFT) - 1);
  any_callback callback = (any_callback)(key & ((UINT64_C(1) << THUNK_KIND_SHIFT) - 1));
  enum step step = kinds[kind].step;
  struct run *run = this_thread.active_run;

  if (step == STEP_NONE) {
    dispatch_aside(kind, callback, object, b);
    return;
  }
  if (!run) { /* the program called what it read from a handle or request */
    if (callback)
      callback(object, b, c, d, e);
    return;
  }

  unsigned flags = 0;
  if (step == STEP_VARIES) {
    step = find_step(run, handle_of(object, kind), CALLER_FRAME());
    flags = probe.poll_inlined && step != STEP_CLOSING ? ENTER_INFERRED : 0;
  }
  uint16_t depth = this_thread.depth;
  unsigned run_count = this_thread.run_count;
  run->step = (uint8_t)step;
  bool is_last = kind == KIND_CLOSE || is_request(kinds[kind].object);
  bool is_recorded =
      !is_last || !probe.check_last_callback || probe.check_last_callback(kind, object);
  if (probe_sinks() && is_recorded) {
    if (!is_request(kinds[kind].object) && ((uv_handle_t *)object)->flags & HANDLE_ACTIVE)
      flags |= ENTER_ACTIVE;
    emit_small(run->loop, RECORD_ENTER, flags | kind | step << ENTER_STEP_SHIFT,
               (uintptr_t)callback, (uintptr_t)object,
               (uint64_t)find_status(kind, object, b, c, d));
  }

  this_thread.active_run = NULL;
  this_thread.in_libuv = false;
  this_thread.depth = (uint16_t)(depth + 1);
  this_thread.callback = FN(callback);
  if (callback)
    callback(object, b, c, d, e);
  /* Restored from copies, not counted down, in case a longjmp or an exception skipped the end of an
   * inner call. */
  this_thread.depth = depth;
  this_thread.run_count = run_count;
  this_thread.in_libuv = true;
  this_thread.active_run = run;

  if (probe_sinks() && is_recorded) {
    if ((this_thread.checks_callback_ends || kind == KIND_ALLOC) && probe.check_callback_end)
      probe.check_callback_end(kind, (const uv_buf_t *)c, CALLER_FRAME());
    note_stdout_position();
    emit_small(run->loop, RECORD_LEAVE, 0, 0, 0, 0);
  }
}
