/* Follows calls and callbacks, to keep the table of what libuv holds and to start each check.
 *
 * Descriptors and locals are always held. All other memory is only with `checks_memory`. */
#include "preload/checks/holds.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BUFFERS_HELD = 16, STACKS_MAX = 256, REPEATS_RECORDED = 3 };

bool checks_memory;

/* What each function needs, worked out once. A server pays for every branch between its system
 * calls, so the usual call must leave each hook at its first test. */
enum {
  IS_PLAIN = 1,
  IS_WRITE = 2,
  IS_INIT = 4,
  IS_CLOSE = 8,
  MAKES_OBJECT = 16,
  CONCERNS_DESCRIPTOR = 32
};
static uint8_t traits[API_COUNT];

static THREAD_LOCAL struct {
  unsigned stacks;
  const void *closed_twice;
  unsigned repeats; /* of that handle's close callback */
} own;

/* A program that breaks a rule in every iteration must not be slowed to a crawl. */
static void take_stack(uintptr_t site) {
  if (own.stacks < STACKS_MAX && probe_sinks() & SINK_RING) {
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
  probe.write_to_ring(&(struct record){.type = RECORD_HAZARD,
                                       .depth = this_thread.depth,
                                       .flags = (uint16_t)report.flags,
                                       .hazard = {report.site, (uintptr_t)report.object,
                                                  report.other, report.value}},
                      NULL);
}

/* rt_sigprocmask reads its argument before it refuses an invalid request, and changes nothing. */
static bool is_in_readable_page(uintptr_t address) {
  enum { INVALID_REQUEST = -1, SET_SIZE = 8 };
  return could_be_object((void *)address) &&
         (probe.is_sandboxed ||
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
    own.closed_twice = handle;
    own.repeats = 0;
  }
}

static __attribute__((noinline)) void check_call_fully(struct call *call, uintptr_t site,
                                                       uintptr_t frame) {
  enum role role = apis[call->api].role;
  check_arguments(call, site);
  if (call->api == API_uv_async_send) /* it may be in a signal handler */
    return;
  locals_check_call(call, frame);
  if (role == ROLE_RUN && checks_memory) {
    this_thread.checks_callback_ends = true;
    contents_check(call->loop, site);
  } else if (call->api == API_uv_fs_close) {
    this_thread.in_libuv = false;
    fds_before_close((unsigned)call->a, (unsigned)call->a, site);
    this_thread.in_libuv = true;
  } else if (call->handle && role != ROLE_INIT) {
    check_handle(call, site);
  }
}

static inline bool is_usual(const struct call *call) {
  enum {
    WITH_DESCRIPTOR = 1 << UV_TCP | 1 << UV_NAMED_PIPE | 1 << UV_TTY | 1 << UV_UDP | 1 << UV_POLL
  };
  const uv_handle_t *handle = call->handle;
  unsigned trait = traits[call->api];
  if (!(trait & IS_PLAIN ||
        (trait & IS_WRITE && call->count && call->buffers && could_be_object(call->request))) ||
      !could_be_object(handle))
    return false;
  if (trait & IS_INIT)
    return could_be_object(call->loop);
  return !(handle->flags & (HANDLE_CLOSING | HANDLE_CLOSED)) && handle->type - 1U < UV_SIGNAL &&
         !(trait & IS_CLOSE && WITH_DESCRIPTOR >> handle->type & 1);
}

static void check_call(struct call *call, uintptr_t site, uintptr_t frame) {
  if (checks_memory || !is_usual(call))
    check_call_fully(call, site, frame);
  else if (memory_holds && call->api != API_uv_async_send)
    locals_check_call(call, frame);
}

static void forget_memory(const void *owner) {
  if (memory_holds && (buffer_holds || is_marked(owner)) && holds_lock()) {
    holds_remove_owner(owner, false);
    holds_unlock();
  }
}

/* Returns with the table locked, unless it gives NULL. */
static struct hold *hold_memory(struct hold hold, const struct call *call) {
  if (may_be_local(hold.start, CALLER_FRAME())) {
    hold.site = locals_watch(hold.start, call->site);
    this_thread.checks_callback_ends |= locals_are_in_callback();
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

/* Those after which a loop, handle or request may have another descriptor, or watch it anew. */
static bool concerns_descriptor(enum api api) {
  const struct api_info *info = &apis[api];
  switch (api) {
  case API_uv_tcp_init_ex:
  case API_uv_udp_init_ex:
  case API_uv_accept:
  case API_uv_listen:
  case API_uv_read_start:
  case API_uv_udp_recv_start:
  case API_uv_poll_start:
  case API_uv_poll_stop:
  case API_uv_loop_fork:
    return true;
  default:
    return info->role <= ROLE_LOOP_CLOSE || info->creates == OBJECT_CONNECT ||
           (info->arguments == ARGUMENTS_FD && api != API_uv_fs_close) ||
           info->arguments == ARGUMENTS_FD_AND_BYTES || info->arguments == ARGUMENTS_FD_AND_SIZE ||
           (info->role == ROLE_HANDLE && info->arguments == ARGUMENTS_PATH);
  }
}

static __attribute__((noinline)) void check_return_fully(const struct call *call, int result) {
  enum role role = apis[call->api].role;
  if (traits[call->api] & CONCERNS_DESCRIPTOR)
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

static inline bool may_have_local(const struct call *call, int result, uintptr_t frame) {
  bool may = may_be_local((uintptr_t)(call->request ? call->request : call->handle), frame);
  for (size_t i = 0; call->buffers && result >= 0 && i < call->count && i < BUFFERS_HELD; i++)
    may |= may_be_local((uintptr_t)call->buffers[i].base, frame);
  return may;
}

static void check_return(const struct call *call, int result) {
  unsigned trait = traits[call->api];
  uintptr_t frame = CALLER_FRAME();
  if (trait & CONCERNS_DESCRIPTOR ||
      (trait & MAKES_OBJECT &&
       (checks_memory || memory_holds || may_have_local(call, result, frame))))
    check_return_fully(call, result);
}

/* Without assertions, a second uv_close turns libuv's list of closing handles into a circle. */
static bool check_last_callback(enum kind kind, const void *object) {
  forget_memory(object);
  if (kind == KIND_FS)
    fds_forget(object);
  if (LIKELY(!own.closed_twice) || kind != KIND_CLOSE)
    return true;
  if (object == own.closed_twice && own.repeats <= REPEATS_RECORDED &&
      ++own.repeats > REPEATS_RECORDED)
    emit_notice(
        "libuv is calling the same close callbacks over and over; no more of them are recorded");
  return own.repeats <= REPEATS_RECORDED;
}

/* Just below the stack pointer there can be nothing but the frames that have returned. */
static void check_allocated(const uv_buf_t *buffer, uintptr_t frame) {
  enum { NEAR = 2048, MAIN_STACK = 1 << 20 };
  uintptr_t start = (uintptr_t)buffer->base;
  bool is_main = (uintptr_t)__libc_stack_end - frame < MAIN_STACK;
  if (buffer->len && start < frame &&
      (frame - start - buffer->len < NEAR ||
       (is_main && frame - start < MAIN_STACK && start > (uintptr_t)pthread_self())))
    report_hazard((struct hazard_report){HAZARD_LOCAL_BUFFER, .is_past = true});
}

static void check_callback_end(enum kind kind, const uv_buf_t *allocated, uintptr_t frame) {
  if (kind == KIND_ALLOC)
    check_allocated(allocated, frame);
  if (!this_thread.checks_callback_ends)
    return;
  locals_check_callback_end(frame);
  if (checks_memory)
    contents_check(this_thread.active_run->loop, 0);
  else
    this_thread.checks_callback_ends = locals_are_in_callback();
}

void checks_start(void) {
  for (enum api api = 0; api < API_COUNT; api++) {
    enum role role = apis[api].role;
    traits[api] = (has_plain_arguments(api) ? IS_PLAIN : 0) | (api == API_uv_write ? IS_WRITE : 0) |
                  (role == ROLE_INIT ? IS_INIT : 0) | (role == ROLE_CLOSE ? IS_CLOSE : 0) |
                  (apis[api].creates ? MAKES_OBJECT : 0) |
                  (concerns_descriptor(api) ? CONCERNS_DESCRIPTOR : 0);
  }
  if (dlsym(RTLD_DEFAULT, "__lsan_do_leak_check"))
    holds_avoid_static_data();
  locals_start();
  probe.check_call = check_call;
  probe.check_return = check_return;
  probe.check_last_callback = check_last_callback;
  probe.check_callback_end = check_callback_end;
}
