/* Records which line of a script had Node make each handle. */
#include "runtimes/node/agent/agent.h"

static THREAD_LOCAL const void *last_listening;

/* The first async handle that Node makes on a thread. It refs it whenever a Worker starts. */
static THREAD_LOCAL const void *nodes_async;

static void emit_origin(unsigned flags, const void *object, uint64_t site, uint64_t innermost) {
  if (site || flags & ORIGIN_OF_CHANNEL)
    emit(NULL,
         &(struct record){.type = RECORD_ORIGIN,
                          .flags = (uint16_t)flags,
                          .origin = {(uintptr_t)object, site, innermost == site ? 0 : innermost}},
         NULL);
}

/* A child gets its channel before any script runs, and refs it when a script listens to it. */
static bool opens_channel(const struct call *call) {
  const uv_pipe_t *pipe = call->handle;
  return (call->api == API_uv_ref || call->api == API_uv_read_start) && could_be_object(pipe) &&
         pipe->type == UV_NAMED_PIPE && pipe->ipc;
}

void origins_before_call(const struct call *call) {
  enum role role = apis[call->api].role;
  bool is_request_wanted = role == ROLE_REQUEST && call->callback && preload.session->has_tasks;
  if (call->api == API_uv_listen || call->api == API_uv_tcp_bind || call->api == API_uv_pipe_bind ||
      call->api == API_uv_pipe_bind2)
    last_listening = call->handle;
  if (call->api == API_uv_async_init && !nodes_async)
    nodes_async = call->handle;
  bool starts_worker = call->api == API_uv_ref && call->handle == nodes_async;
  bool makes_object = role == ROLE_INIT || is_request_wanted, is_channel = opens_channel(call);
  if (makes_object || is_channel || starts_worker) {
    unsigned flags = (makes_object ? ORIGIN_OF_NEXT : 0) | (is_channel ? ORIGIN_OF_CHANNEL : 0);
    struct caller caller = find_caller();
    caller.users = caller.users ? caller.users : carried_site();
    emit_origin(flags, is_request_wanted ? call->request : call->handle, caller_site(caller),
                caller.innermost);
  }
}

static napi_value caller_place(napi_env env, napi_callback_info info) {
  napi_value wants_innermost;
  take_arguments(env, info, 1, &wants_innermost);
  struct caller caller = find_caller();
  last_listening = NULL;
  return new_number(
      env, (int64_t)(number_of(env, wants_innermost) ? caller.innermost : caller_site(caller)));
}

/* A cluster's worker listens without a handle of its own. */
static napi_value set_server_origin(napi_env env, napi_callback_info info) {
  napi_value places[2];
  take_arguments(env, info, 2, places);
  if (last_listening)
    emit_origin(0, last_listening, (uint64_t)number_of(env, places[0]),
                (uint64_t)number_of(env, places[1]));
  bool has_handle = last_listening;
  last_listening = NULL;
  return new_number(env, has_handle);
}

const struct native origin_natives[] = {
    {"callerPlace", caller_place},
    {"setServerOrigin", set_server_origin},
    {NULL},
};
