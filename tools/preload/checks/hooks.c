/* Follows calls and callbacks, to keep the table of what libuv holds and to start each check.
 *
 * Descriptors and locals are always held. All other memory is only with `checks_memory`. */
#include "preload/checks/hooks.h"

#include "preload/rings.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACKS_MAX = 256, REPEATS_RECORDED = 3 };

bool checks_memory;

static THREAD_LOCAL struct {
  unsigned stacks;
  unsigned repeats; /* of the close callback of preload_thread.closed_twice */
} own;

/* A program that breaks a rule in every iteration must not be slowed to a crawl. */
static void take_stack(uintptr_t site) {
  if (own.stacks < STACKS_MAX) {
    own.stacks++;
    stack_take_now(site);
  } else {
    stack_take(true, site);
  }
}

void report_hazard(struct hazard_report report) {
  if (!(probe_sinks() & SINK_RING))
    return;
  if (!report.is_past)
    take_stack(report.site);
  announce_module((const void *)(report.site & SITE_ADDRESS_MASK));
  ring_write(&(struct record){.type = RECORD_HAZARD,
                              .depth = this_thread.depth,
                              .flags = (uint16_t)report.flags,
                              .hazard = {report.site, (uintptr_t)report.object, report.other,
                                         report.value}},
             NULL);
}

/* rt_sigprocmask reads its argument before it refuses an invalid request, and changes nothing. */
static bool is_in_readable_page(uintptr_t address) {
  enum { INVALID_REQUEST = -1, SET_SIZE = 8 };
  return could_be_object((void *)address) &&
         (preload.is_sandboxed ||
          NEXT(syscall)(SYS_rt_sigprocmask, INVALID_REQUEST, address & -(uintptr_t)SET_SIZE, NULL,
                        SET_SIZE) == 0 ||
          errno != EFAULT);
}

bool is_readable(const void *start, size_t size) {
  int saved = errno;
  uintptr_t first = (uintptr_t)start, last = first + size - 1;
  bool is_good = is_in_readable_page(first) &&
                 (first / SMALLEST_PAGE == last / SMALLEST_PAGE || is_in_readable_page(last));
  errno = saved;
  return is_good;
}

static void check_handle(const struct call *call, uintptr_t site) {
  const uv_handle_t *handle = call->handle;
  if (call->has_wild_handle || !could_be_object(handle))
    return;
  bool is_closing = handle->flags & (HANDLE_CLOSING | HANDLE_CLOSED);
  /* Behind a wrapper, only a stack shows the user's line. */
  if (is_closing || handle->type == UV_UNKNOWN_HANDLE || (unsigned)handle->type > UV_SIGNAL)
    take_stack(site);
  if (apis[call->api].role != ROLE_CLOSE)
    return;
  fds_before_uv_close(handle);
  if (is_closing) {
    preload_thread.closed_twice = handle;
    own.repeats = 0;
  }
}

void check_call_fully(struct call *call, uintptr_t site, uintptr_t frame) {
  enum role role = apis[call->api].role;
  check_arguments(call, site);
  if (call->api == API_uv_async_send) /* it may be in a signal handler */
    return;
  locals_check_call(call, frame);
  if (role == ROLE_RUN && checks_memory) {
    preload_thread.checks_callback_ends = true;
    contents_check(call->loop, site);
  } else if (call->api == API_uv_fs_close) {
    this_thread.in_libuv = false;
    fds_before_close((unsigned)call->numbers.fd, (unsigned)call->numbers.fd, site);
    this_thread.in_libuv = true;
  } else if (call->handle && role != ROLE_INIT) {
    check_handle(call, site);
  }
}

static void forget_memory(const void *owner) {
  if (memory_holds && may_be_held(owner) && holds_lock()) {
    holds_remove_owner(owner, false);
    holds_unlock();
  }
}

/* Returns with the table locked, unless it gives NULL. */
static struct hold *hold_memory(struct hold hold, const struct call *call) {
  if (may_be_local(hold.start, CALLER_FRAME())) {
    hold.site = locals_watch(hold.start, call->site);
    preload_thread.checks_callback_ends |= locals_are_in_callback();
  }
  if (!(hold.site || checks_memory) || !holds_lock())
    return NULL;
  struct hold *added = hold_add(&hold);
  if (!added)
    holds_unlock();
  return added;
}

static void hold_buffers(const struct call *call, struct hold of_request) {
  bool is_to_be_sent = is_unsent(call);
  of_request.flags = HAZARD_OF_BUFFER | (is_to_be_sent ? 0 : HAZARD_OF_SENT_BYTES);
  for (unsigned i = 0; i < call->count && i < BUFFERS_HELD; i++) {
    of_request.start = (uintptr_t)call->buffers[i].base;
    struct hold *hold = call->buffers[i].len ? hold_memory(of_request, call) : NULL;
    if (!hold)
      continue;
    if (checks_memory && is_to_be_sent && call->api != API_uv_fs_read)
      contents_watch_buffer(hold, call, i);
    holds_unlock();
  }
}

static void hold_object(const struct call *call, const void *object) {
  const uv_handle_t *handle = call->handle;
  enum object_type type = apis[call->api].creates;
  struct hold of_object = {(uintptr_t)object, object, handle ? handle->loop : call->loop,
                           .flags = object == call->loop ? HAZARD_OF_LOOP : 0,
                           .type = (uint8_t)type};
  struct hold *hold = hold_memory(of_object, call);
  if (hold && checks_memory && object != call->loop) {
    hold->type_field = is_request(type) ? ((const uv_req_t *)object)->type : handle->type;
    contents_watch(hold);
  }
  if (hold)
    holds_unlock();
  if (call->buffers)
    hold_buffers(call, of_object);
}

void check_return_fully(const struct call *call, int result) {
  enum role role = apis[call->api].role;
  if (concerns_descriptor(row_of(call->api)))
    fds_after_call(call, result);
  const void *object = role == ROLE_INIT         ? call->handle
                       : role == ROLE_REQUEST    ? call->request
                       : role <= ROLE_LOOP_CLOSE ? call->loop
                                                 : NULL;
  /* A process handle must be closed even if its child could not be started. */
  if (!object || (result < 0 && call->api != API_uv_spawn))
    return;
  forget_memory(object);
  if (role != ROLE_LOOP_CLOSE && !is_synchronous(call->api, call->callback))
    hold_object(call, object);
}

/* Without assertions, a second uv_close turns libuv's list of closing handles into a circle. */
bool check_last_callback_fully(enum kind kind, const void *object) {
  forget_memory(object);
  if (kind == KIND_FS)
    fds_forget(object);
  if (LIKELY(!preload_thread.closed_twice) || kind != KIND_CLOSE)
    return true;
  if (object == preload_thread.closed_twice && own.repeats <= REPEATS_RECORDED &&
      ++own.repeats > REPEATS_RECORDED)
    emit_notice(
        "libuv is calling the same close callbacks over and over; no more of them are recorded");
  return own.repeats <= REPEATS_RECORDED;
}

/* Just below the stack pointer there can be nothing but the frames that have returned. */
static void check_allocated(const uv_buf_t *buffer, uintptr_t frame) {
  enum { NEAR = 2048 };
  uintptr_t start = (uintptr_t)buffer->base;
  bool is_main = (uintptr_t)__libc_stack_end - frame < MAIN_STACK;
  if (buffer->len && start < frame &&
      (frame - start - buffer->len < NEAR ||
       (is_main && frame - start < MAIN_STACK && start > (uintptr_t)pthread_self())))
    report_hazard((struct hazard_report){HAZARD_LOCAL_BUFFER, .is_past = true});
}

void check_callback_end_fully(enum kind kind, const uv_buf_t *allocated, uintptr_t frame) {
  if (kind == KIND_ALLOC)
    check_allocated(allocated, frame);
  if (!preload_thread.checks_callback_ends)
    return;
  locals_check_callback_end(frame);
  if (checks_memory)
    contents_check(this_thread.active_run->loop, 0);
  else
    preload_thread.checks_callback_ends = locals_are_in_callback();
}

void checks_start(void) {
  if (dlsym(RTLD_DEFAULT, "__lsan_do_leak_check"))
    holds_avoid_static_data();
  locals_start();
}
