/* Notices arguments on which libuv asserts or crashes. */
#include "preload/checks/holds.h"

#include <signal.h>

/* libuv answers a NULL file or name request with EINVAL, and a synchronous call needs none. */
static bool needs_request(const struct call *call) {
  enum object_type type = apis[call->api].creates;
  return call->api == API_uv_cancel || type == OBJECT_WORK ||
         (type == OBJECT_RANDOM && call->callback) || (is_request(type) && !is_pool_request(type));
}

static enum bad_argument find_null(const struct call *call) {
  const struct api_info *info = &apis[call->api];
  bool is_pooled = is_pool_request(info->creates);
  bool needs_loop = call->api == API_uv_loop_init ||
                    (info->role >= ROLE_LOOP_CLOSE && info->role <= ROLE_INIT) ||
                    (is_pooled && !is_synchronous(call->api, call->callback));
  bool needs_handle = info->role >= ROLE_INIT && info->role <= ROLE_REQUEST && !is_pooled;
  if ((call->api == API_uv_read_start && !call->handle) ||
      (is_pooled && !call->request && !needs_request(call)))
    return BAD_ARGUMENT_COUNT; /* libuv tests for these first */
  if (needs_loop && !could_be_object(call->loop))
    return BAD_NULL_LOOP;
  if (needs_handle && !could_be_object(call->handle))
    return BAD_NULL_HANDLE;
  if (needs_request(call) && !could_be_object(call->request))
    return BAD_NULL_REQUEST;
  return BAD_ARGUMENT_COUNT;
}

static bool is_fault(uint64_t signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
}

static enum bad_argument find_bad_value(const struct call *call) {
  enum { POLL_EVENTS = UV_READABLE | UV_WRITABLE | UV_DISCONNECT | UV_PRIORITIZED };
  const uv_fs_t *request = call->request;
  switch (call->api) {
  case API_uv_write:
  case API_uv_write2:
  case API_uv_try_write:
  case API_uv_try_write2:
  case API_uv_udp_send:
  case API_uv_udp_try_send:
    return call->count && call->buffers ? BAD_ARGUMENT_COUNT : BAD_NO_BUFFERS;
  case API_uv_poll_start:
    return call->numbers.poll_events & ~(uint64_t)POLL_EVENTS ? BAD_POLL_EVENTS
                                                              : BAD_ARGUMENT_COUNT;
  case API_uv_signal_start:
  case API_uv_signal_start_oneshot:
    return is_fault(call->numbers.signal) ? BAD_FAULT_SIGNAL : BAD_ARGUMENT_COUNT;
  case API_uv_fs_req_cleanup: /* of zeroes, it is harmless */
    return could_be_object(request) && request->type != UV_FS && (request->ptr || request->bufs)
               ? BAD_UNUSED_REQUEST
               : BAD_ARGUMENT_COUNT;
  default:
    return !call->text && apis[call->api].arguments == ARGUMENTS_PATH &&
                   ((apis[call->api].creates == OBJECT_FS && request) || call->api == API_uv_spawn)
               ? BAD_NULL_PATH
               : BAD_ARGUMENT_COUNT;
  }
}

#define X(id, name) [OBJECT_##id] = sizeof(uv_##name##_t),
static const uint16_t object_sizes[OBJECT_COUNT] = {
    X(ASYNC, async) X(CHECK, check) X(FS_EVENT, fs_event) X(FS_POLL, fs_poll) X(IDLE, idle)
        X(PIPE, pipe) X(POLL, poll) X(PREPARE, prepare) X(PROCESS, process) X(TCP, tcp)
            X(TIMER, timer) X(TTY, tty) X(UDP, udp) X(SIGNAL, signal) X(CONNECT, connect)
                X(WRITE, write) X(SHUTDOWN, shutdown) X(SEND, udp_send) X(FS, fs) X(WORK, work)
                    X(GETADDRINFO, getaddrinfo) X(GETNAMEINFO, getnameinfo) X(RANDOM, random)};
#undef X

static void check_memory(struct call *call, uintptr_t site) {
  const struct api_info *info = &apis[call->api];
  if (call->api == API_uv_loop_init)
    check_block_size(call->loop, sizeof(uv_loop_t), site, HAZARD_OF_LOOP);
  else if (info->role == ROLE_INIT || (info->role == ROLE_REQUEST && call->request))
    check_block_size(info->role == ROLE_INIT ? call->handle : call->request,
                     object_sizes[info->creates], site, 0);
  if (call->handle && info->role != ROLE_INIT && !is_marked(call->handle))
    call->has_wild_handle = !is_readable(call->handle, sizeof(uv_handle_t));
}

void check_arguments(struct call *call, uintptr_t site) {
  enum bad_argument bad = find_null(call);
  if (bad == BAD_ARGUMENT_COUNT)
    bad = find_bad_value(call);
  if (bad != BAD_ARGUMENT_COUNT)
    report_hazard((struct hazard_report){HAZARD_BAD_ARGUMENT, site, NULL, call->api, bad});
  else if (checks_memory)
    check_memory(call, site);
}
