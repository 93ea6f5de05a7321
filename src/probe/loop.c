/* Follows uv_run from outside: its waits in epoll, and its reads of the clock. */
#include "probe/host.h"

#include <errno.h>
#include <sys/epoll.h>

/* libuv's queues are circular lists of two pointers, under different types in different versions.
 * Returns the first node, or NULL. */
static const char *queue_first(const void *queue) {
  const char *first = *(const char *const *)queue;
  return first == queue ? NULL : first;
}

static inline bool has_metrics(const uv_loop_t *loop) {
  return *(unsigned *)loop->internal_fields &
         UV_METRICS_IDLE_TIME; /* the struct begins with them */
}

/* `cause` gets the handle that explains poll's timeout, unless it is one of libuv's own. */
static inline unsigned read_loop_state(const uv_loop_t *loop, const void **cause) {
  const uv_handle_t *handle = NULL;
  const char *idle = queue_first(&loop->idle_handles);
  unsigned state = (loop->stop_flag ? LOOP_STOPPED : 0) |
                   (loop->active_handles || loop->active_reqs.count ? LOOP_ACTIVE : 0) |
                   (queue_first(&loop->pending_queue) ? LOOP_PENDING : 0) |
                   (has_metrics(loop) ? LOOP_METRICS : 0);
  if (loop->timer_heap.min) {
    /* The heap node follows timer_cb; 1.48 renamed it. */
    const uv_timer_t *timer = (const void *)((const char *)loop->timer_heap.min -
                                             offsetof(uv_timer_t, timer_cb) - sizeof(uv_timer_cb));
    state |= LOOP_TIMER | (timer->timeout <= loop->time ? LOOP_TIMER_DUE : 0);
    handle = (const uv_handle_t *)timer;
  }
  if (idle) {
    state |= LOOP_IDLE;
    handle = (const void *)(idle - offsetof(uv_idle_t, queue));
  }
  if (loop->closing_handles) {
    state |= LOOP_CLOSING;
    handle = loop->closing_handles;
  }
  if (cause)
    *cause = handle && !(handle->flags & HANDLE_INTERNAL) ? handle : NULL;
  return state;
}

/* A loop has a handle of its own that points back at it. Uninitialised memory and copies do not. */
static bool is_loop(const uv_loop_t *loop) {
  return could_be_object(loop) && loop->wq_async.loop == loop;
}

unsigned loop_state(const uv_loop_t *loop, const void **cause) {
  /* A callback may have closed the loop that runs it; uv_loop_close then clears this field. */
  return !is_loop(loop) || loop->backend_fd == -1 ? 0 : read_loop_state(loop, cause);
}

/* A frame above a run's suggests that a longjmp or an exception has left it, but may also be on a
 * coroutine's stack. So it must be the very same frame, or the run's return address must have been
 * overwritten. Seen from below, a callback's overflow could have done that. */
__attribute__((no_sanitize("address"))) static bool is_abandoned(const struct run *run,
                                                                 uintptr_t frame) {
  enum { SAME_STACK = 64 << 10 };
  if (frame >= run->frame)
    return frame == run->frame ||
           (frame - run->frame < SAME_STACK && *run->return_slot != run->return_address);
  return run->frame - frame < SAME_STACK && *run->return_slot != run->return_address &&
         host_stack_leads_past(run->frame);
}

void run_forget_abandoned(uintptr_t frame) {
  struct run *run;
  while ((run = this_thread.run) && is_abandoned(run, frame)) {
    this_thread.run = outer_run(run);
    this_thread.depth = run->depth;
    this_thread.active_run = NULL;
    this_thread.in_libuv = false;
    emit(run->loop, &(struct record){.type = RECORD_UNWIND, .depth = run->depth}, NULL);
  }
}

int run_loop(struct call *call, uv_loop_t *loop, uv_run_mode mode, uintptr_t frame,
             const uintptr_t *return_slot) {
  struct run *outer = this_thread.run;
  struct run *run = outer ? outer + (outer < &this_thread.runs[RUNS_KEPT - 1]) : this_thread.runs;
  struct run replaced = *run; /* runs nested deeper than RUNS_KEPT share the last place */
  *run = (struct run){.loop = loop,
                      .frame = frame,
                      .return_slot = return_slot,
                      .return_address = *return_slot,
                      .depth = call->depth,
                      .mode = (uint8_t)call->numbers.run_mode,
                      .step = STEP_NONE};
  function callback = this_thread.callback;
  atomic_signal_fence(memory_order_seq_cst); /* a signal handler must find only whole runs */
  this_thread.run = this_thread.active_run = run;
  int result = ((__typeof__(&uv_run))probe.real[API_uv_run])(loop, mode);
  this_thread.active_run = NULL;
  this_thread.callback = callback;
  this_thread.run = outer;
  atomic_signal_fence(memory_order_seq_cst);
  *run = replaced;
  return result;
}

/* Link-time optimisation can merge uv__io_poll into uv_run, and then frames tell nothing. */
static __attribute__((noinline)) void check_poll_inlined(const void *caller) {
  if ((uintptr_t)caller - (uintptr_t)probe.run_code.start < probe.run_code.size) {
    probe.poll_inlined = true;
    emit_notice("this libuv has poll inlined into uv_run, so the phases of write, connect, "
                "shutdown and send callbacks are inferred");
  }
}

ALWAYS_INLINE struct run *begin_wait(int fd, uintptr_t events, int timeout, const void *caller) {
  static _Atomic bool checked;
  struct run *run = this_thread.active_run;
  if (!run || fd != run->loop->backend_fd)
    return NULL;
  if (!atomic_load_explicit(&checked, memory_order_relaxed) && !atomic_exchange(&checked, true))
    check_poll_inlined(caller);

  bool first = !run->poll_frame;
  run->poll_frame = events;
  run->step = STEP_POLL;
  if (!probe_sinks())
    return NULL;
  /* If poll is inlined, clock reads are counted to find its end: libuv reads the clock on waking,
   * once more if it has slept with metrics on, and then at the end of the iteration. */
  run->clock_reads = 2 + (timeout != 0 && has_metrics(run->loop));
  const void *cause;
  unsigned state = read_loop_state(run->loop, &cause);
  /* With metrics, a phase's first wait always has a timeout of 0. */
  if (first && !(state & LOOP_METRICS && timeout != 0))
    state |= LOOP_FIRST_WAIT;
  emit_fields(run->loop, RECORD_WAIT, this_thread.depth, state,
              (uint64_t[]){(uint64_t)timeout, (uintptr_t)cause});
  this_thread.active_run = NULL; /* another preload may make its epoll_wait out of epoll_pwait */
  this_thread.in_libuv = false;  /* a signal handler or a cancellation may never come back here */
  return run;
}

ALWAYS_INLINE int end_wait(struct run *run, int result) {
  this_thread.in_libuv = true;
  this_thread.active_run = run;
  emit_fields(run->loop, RECORD_WAKE, this_thread.depth, 0,
              (uint64_t[]){(uint64_t)(result < 0 ? -errno : result)});
  return result;
}

EXPORT int epoll_wait(int fd, struct epoll_event *events, int count, int timeout) {
  struct run *run = begin_wait(fd, (uintptr_t)events, timeout, __builtin_return_address(0));
  __typeof__(&epoll_wait) wait = NEXT(epoll_wait);
  return run ? end_wait(run, wait(fd, events, count, timeout)) : wait(fd, events, count, timeout);
}

EXPORT int epoll_pwait(int fd, struct epoll_event *events, int count, int timeout,
                       const sigset_t *mask) {
  struct run *run = begin_wait(fd, (uintptr_t)events, timeout, __builtin_return_address(0));
  __typeof__(&epoll_pwait) wait = NEXT(epoll_pwait);
  return run ? end_wait(run, wait(fd, events, count, timeout, mask))
             : wait(fd, events, count, timeout, mask);
}

static int find_clock(clockid_t clock, struct timespec *time);
static __typeof__(&clock_gettime) _Atomic next_clock = find_clock;

/* Stands in for libc's clock_gettime until the first call. With NEXT, the wrapper would need a
 * stack frame for the look-up, and it runs twice in every iteration. */
static int find_clock(clockid_t clock, struct timespec *time) {
  __typeof__(&clock_gettime) found = NEXT(clock_gettime);
  next_clock = found;
  return found(clock, time);
}

static inline int read_clock(clockid_t clock, struct timespec *time) {
  return atomic_load_explicit(&next_clock, memory_order_relaxed)(clock, time);
}

/* One poll phase can wait several times, and the pending passes after poll look like those of the
 * next iteration. In every version, uv_run itself reads the clock between the two, so a read from
 * outside poll's frame marks the end of the poll phase. */
EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
  struct run *run = probe_sinks() ? this_thread.active_run : NULL;
  if (run && run->poll_frame) {
    uintptr_t frame = CALLER_FRAME();
    if ((frame > run->poll_frame && frame < run->frame) ||
        (atomic_load_explicit(&probe.poll_inlined, memory_order_relaxed) &&
         --run->clock_reads == 0))
      run->poll_frame = 0;
  }
  return read_clock(clock, time);
}

uint64_t monotonic_ns(void) {
  struct timespec now;
  read_clock(probe.has_no_fine_clock ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
