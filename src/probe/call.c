/* What every wrapper does before and after the real libuv function. */
#include "probe/probe.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* libuv refuses more buffers than this from 1.52, without reading them. */
enum { TEXT_MAX = 4096, BUFFERS_MAX = 1 << 20 };

/* Tells the recorder which file a code address is in: by the time it looks, the process may be
 * gone. _dl_find_object takes no lock. */
void announce_module_slowly(const void *code) {
  struct dl_find_object found;
  if (!(probe_sinks() & SINK_RING) || _dl_find_object((void *)code, &found) != 0)
    return;
  unsigned unloads = probe.unloads;
  if (this_thread.unloads != unloads)
    memset(this_thread.modules, 0, sizeof this_thread.modules);
  this_thread.unloads = unloads;
  for (int i = 0; i < MODULES_KEPT; i++)
    if (this_thread.modules[i].start == found.dlfo_map_start &&
        this_thread.modules[i].end == found.dlfo_map_end)
      return;
  memmove(&this_thread.modules[1], &this_thread.modules[0],
          sizeof this_thread.modules - sizeof *this_thread.modules);
  this_thread.modules[0] = (struct announced){found.dlfo_map_start, found.dlfo_map_end};

  const char *path = found.dlfo_link_map->l_name;
  if (!*path)
    this_thread.executable = this_thread.modules[0];
  struct record record = {.type = RECORD_MODULE,
                          .flags = (uint16_t)unloads,
                          .length = (uint16_t)strnlen(path, TEXT_MAX),
                          .module = {(uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end,
                                     found.dlfo_link_map->l_addr}};
  emit(NULL, &record, path);
}

/* For when the recorder may not have got the announcements. */
void forget_announced_modules(void) {
  memset(this_thread.modules, 0, sizeof this_thread.modules);
  this_thread.executable.end = NULL;
}

extern const char __start_uvtrace_dispatch[] __attribute__((visibility("hidden")));
extern const char __stop_uvtrace_dispatch[] __attribute__((visibility("hidden")));

uintptr_t site_of_call(uintptr_t address, unsigned callee) {
  if (address >= (uintptr_t)__start_uvtrace_dispatch &&
      address < (uintptr_t)__stop_uvtrace_dispatch)
    return (uintptr_t)this_thread.callback | (uint64_t)callee << SITE_TAIL_SHIFT;
  return address;
}

/* A return address inside the dispatcher means that a callback ended in a tail call. */
static uintptr_t call_site(const struct call *call, uintptr_t frame) {
  return site_of_call(call->site == probe.attach_return ? arch_patched_caller(frame) : call->site,
                      call->api + 1);
}

static char *append_number(char *out, unsigned number) {
  unsigned scale = 1;
  while (number / scale >= 10)
    scale *= 10;
  for (; scale; scale /= 10)
    *out++ = (char)('0' + number / scale % 10);
  return out;
}

static char *append_ipv4(char *out, const uint8_t *bytes) {
  for (int i = 0; i < 4; i++)
    out = append_number(i ? stpcpy(out, ".") : out, bytes[i]);
  return out;
}

/* Not snprintf, and inet_ntop only for IPv6: both take over a kilobyte of stack. */
uint16_t format_address(const struct sockaddr *address, char text[ADDRESS_TEXT_MAX]) {
  const struct sockaddr_in *v4 = (const void *)address;
  const struct sockaddr_in6 *v6 = (const void *)address;
  char *end = text;
  if (address->sa_family == AF_INET) {
    end = append_ipv4(text, (const uint8_t *)&v4->sin_addr);
    end = append_number(stpcpy(end, ":"), ntohs(v4->sin_port));
  } else if (address->sa_family == AF_INET6 &&
             inet_ntop(AF_INET6, &v6->sin6_addr, stpcpy(text, "["), INET6_ADDRSTRLEN)) {
    end = append_number(stpcpy(text + strlen(text), "]:"), ntohs(v6->sin6_port));
  }
  return (uint16_t)(end - text);
}

static __attribute__((noinline)) void emit_with_address(const struct call *call,
                                                        struct record *record) {
  char text[ADDRESS_TEXT_MAX];
  record->length = format_address(call->address, text);
  emit(call->loop, record, text);
}

/* Takes only as much stack as the two paths need: some calls run on small stacks. */
static __attribute__((noinline)) void emit_with_two_paths(const struct call *call,
                                                          struct record *record) {
  size_t first = strnlen(call->text, TEXT_MAX), second = strnlen(call->second_text, TEXT_MAX);
  char *text = __builtin_alloca(first + sizeof " to " + second);
  char *end = mempcpy(stpcpy(mempcpy(text, call->text, first), " to "), call->second_text, second);
  record->length = (uint16_t)(end - text);
  emit(call->loop, record, text);
}

static void emit_call(struct call *call, uintptr_t site) {
  const uv_handle_t *handle = call->handle;
  unsigned type = apis[call->api].creates, closed = 0;
  if (handle && apis[call->api].role != ROLE_INIT) {
    bool is_readable = could_be_object(handle) && !call->has_wild_handle;
    call->loop = is_readable ? handle->loop : NULL;
    type = is_readable && (unsigned)handle->type <= OBJECT_SIGNAL ? handle->type : OBJECT_UNKNOWN;
    closed = type && handle->flags & HANDLE_CLOSED ? CALL_ON_CLOSED : 0;
  } else if (!call->loop && this_thread.run_count && apis[call->api].role != ROLE_LOOP_INIT) {
    call->loop = run_innermost()->loop;
  }
  if (call->buffers && call->count <= BUFFERS_MAX)
    for (size_t i = 0; i < call->count; i++)
      call->b += call->buffers[i].len;

  struct record record;
  record.type = RECORD_CALL;
  record.depth = call->depth;
  record.flags = (uint16_t)(call->api | type << CALL_TYPE_SHIFT | closed);
  record.call.site = site;
  record.call.callback = (uintptr_t)call->callback;
  record.call.loop = (uintptr_t)call->loop;
  record.call.handle = (uintptr_t)call->handle;
  record.call.request = (uintptr_t)call->request;
  record.call.a = call->a;
  record.call.b = call->b;
  announce_module((const void *)(site & SITE_ADDRESS_MASK));
  announce_module((const void *)call->callback);
  if (call->address) {
    emit_with_address(call, &record);
  } else if (call->text && call->second_text) {
    emit_with_two_paths(call, &record);
  } else if (call->bytes) {
    record.length = (uint16_t)(call->count < TEXT_MAX ? call->count : TEXT_MAX);
    emit(call->loop, &record, call->bytes);
  } else if (call->text || !emit_directly(RECORD_CALL, record.depth, record.flags, record.field)) {
    record.length = call->text ? (uint16_t)strnlen(call->text, TEXT_MAX) : 0;
    emit(call->loop, &record, call->text);
  }
}

void call_begin(struct call *call, uintptr_t frame) {
  if (!atomic_load_explicit(&probe.resolved, memory_order_acquire) && !resolve_libuv()) {
    call->by_user = false;
    return;
  }
  if (this_thread.run_count && frame >= run_innermost()->frame)
    run_forget_abandoned(frame);
  call->by_user |= !this_thread.in_libuv;
  if (!call->by_user)
    return;

  if (probe.before_call)
    probe.before_call(call);
  const struct api_info *info = &apis[call->api];
  call->outer_in_libuv = this_thread.in_libuv;
  call->outer_active_run = this_thread.active_run;
  call->depth = this_thread.depth++;
  call->traced = probe_sinks() != 0;
  this_thread.active_run = NULL;
  this_thread.in_libuv = true;
  if (call->traced) {
    uintptr_t site = call_site(call, frame);
    if (probe.check_call)
      probe.check_call(call, site, frame);
    /* A stack is taken for what may keep the loop alive or block it. That comes before the CALL
     * record, so that it is not counted in the call's time. */
    bool needs_stack = (info->role == ROLE_RUN && this_thread.run_count) ||
                       info->role == ROLE_INIT || info->role == ROLE_START ||
                       (info->role == ROLE_REQUEST &&
                        (this_thread.run_count || !is_synchronous(call->api, call->callback)));
    if (needs_stack && probe.take_stack)
      probe.take_stack(info->role == ROLE_REQUEST, site);
    emit_call(call, site);
  }

  struct uv__work *work = call->callback && is_pool_request(info->creates)
                              ? pool_work_of(call->request, info->creates)
                              : NULL;
  if (work && call->traced) {
    /* Cleared so that pool.c can tell when libuv has filled them in. */
    work->work = NULL;
    work->done = NULL;
    this_thread.submitting = call;
  }
}

/* The one further fact that the model needs about a call's outcome. */
static uint64_t extra_fact(const struct call *call) {
  const uv_handle_t *handle = call->handle;
  if (apis[call->api].role == ROLE_LOOP_INIT)
    return (uintptr_t)call->loop;
  if (call->api == API_uv_run)
    return loop_state(call->loop, NULL);
  if (call->api == API_uv_spawn)
    return (uint64_t)((const uv_process_t *)handle)->pid;
  if (apis[call->api].creates == OBJECT_WRITE)
    return ((const uv_stream_t *)handle)->write_queue_size;
  if (handle && call->api != API_uv_async_send && handle->type == UV_TIMER)
    return ((const uv_timer_t *)handle)->timeout;
  return 0;
}

static void emit_return(const struct call *call, int result) {
  const uv_handle_t *handle = call->handle;
  struct record record;
  record.type = RECORD_RETURN;
  record.depth = call->depth;
  record.flags = record.length = 0;
  record.ret.result = (uint64_t)(int64_t)result;
  record.ret.extra = result >= 0 ? extra_fact(call) : 0;
  /* After uv_async_send the loop's thread may have closed and freed the handle. */
  if (call->api == API_uv_async_send)
    record.flags = RETURN_OF_SEND;
  else if (handle && result >= 0)
    record.flags = (handle->flags & HANDLE_ACTIVE ? RETURN_ACTIVE : 0) |
                   (handle->flags & HANDLE_REF ? RETURN_REF : 0);
  /* If pool.c never saw this request being queued, libuv gave it to io_uring. */
  if (this_thread.submitting == call && result >= 0 &&
      !pool_work_of(call->request, apis[call->api].creates)->done)
    record.flags = RETURN_URING;
  this_thread.submitting = this_thread.submitting == call ? NULL : this_thread.submitting;
  if (!emit_directly(RECORD_RETURN, record.depth, record.flags, record.field))
    emit(call->loop, &record, NULL);
}

int call_end(struct call *call, int result) {
  if (!call->by_user)
    return result;
  if (apis[call->api].role == ROLE_LOOP_CLOSE && result == 0 && call->loop == probe.default_loop)
    probe.default_loop = NULL;
  if ((apis[call->api].role == ROLE_INIT || call->api == API_uv_pipe_open) && result == 0 &&
      probe.after_setup)
    probe.after_setup(call);
  if (call->traced && probe.check_return)
    probe.check_return(call, result);
  /* A hook may have subscribed while uv_run was running. */
  if (call->traced || (call->api == API_uv_run && probe_sinks()))
    emit_return(call, result);
  this_thread.depth = call->depth;
  this_thread.in_libuv = call->outer_in_libuv;
  this_thread.active_run = call->outer_active_run;
  return result;
}
