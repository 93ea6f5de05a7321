/* The native half of the promise hooks; promises.js has the other. */
#include "runtimes/node/agent/agent.h"
#include "runtimes/node/probe.h"
#include "runtimes/node/v8/v8.h"

static napi_value promise_state(napi_env env, napi_callback_info info) {
  napi_value promise;
  take_arguments(env, info, 1, &promise);
  return new_number(env, v8_promise_state(promise));
}

/* References to the agent's functions, and to the hooks that the program has set, if any. */
enum { ON_REACTION_MADE, ON_RESOLVED, PROGRAMS_INIT, PROGRAMS_SETTLED, LISTENER_COUNT };
static _Thread_local void *listeners[LISTENER_COUNT] __attribute__((tls_model("initial-exec")));

/* Returns NULL if it throws, and leaves the error pending. */
static napi_value call_listener(napi_env env, int listener, size_t count,
                                const napi_value *values) {
  napi_value target, result = NULL;
  if (listeners[listener] && napi_get_reference_value(env, listeners[listener], &target) == 0)
    napi_call_function(env, target, target, count, values, &result);
  return result;
}

/* A promise hook that throws ends the program, and a script's function throws when the stack is
 * nearly full. A native one does not, so it makes the call, and drops the error. */
static int64_t call_guarded(napi_env env, int listener, size_t count, const napi_value *values) {
  napi_value result = call_listener(env, listener, count, values);
  if (result)
    return number_of(env, result);
  napi_get_and_clear_last_exception(env, &result);
  return 0;
}

static napi_value settled_hook(napi_env env, napi_callback_info info) {
  napi_value promise;
  take_arguments(env, info, 1, &promise);
  call_guarded(env, ON_RESOLVED, 1, &promise);
  call_listener(env, PROGRAMS_SETTLED, 1, &promise);
  return NULL;
}

/* 0 for no function, and 1 for one that has no place, as the agent's script expects. */
static uint64_t handler_place(uint64_t handler) {
  uint64_t place = handler ? node_place_of_function(handler) : 0;
  return place ? place : handler != 0;
}

static bool is_users_function(uint64_t place) {
  return place > 1 && v8_place_is_users(place);
}

static void add_reaction(napi_env env, napi_value promise, napi_value parent) {
  enum { PROMISE, PARENT, PARENT_STATE, ID, KIND, ON_FULFILLED, ON_REJECTED, COUNT };
  napi_value values[COUNT] = {promise, parent};
  struct reaction reaction = find_reaction(*values[PARENT]);
  uint64_t on_fulfilled = handler_place(reaction.on_fulfilled);
  uint64_t on_rejected = handler_place(reaction.on_rejected);
  struct caller caller = find_caller();
  bool is_direct = reaction.form != REACTION_INDIRECT && caller.users && !caller.nodes_calls;
  if (!is_direct && !is_users_function(on_fulfilled) && !is_users_function(on_rejected))
    return;

  uint64_t id = new_task_id();
  enum task_kind kind = reaction.form == REACTION_AWAIT ? TASK_AWAIT : TASK_PROMISE;
  if (kind == TASK_AWAIT)
    on_fulfilled = on_rejected = caller.innermost;
  values[PARENT_STATE] = new_number(env, v8_promise_state(values[PARENT]));
  values[ID] = new_number(env, (int64_t)id);
  values[KIND] = new_number(env, kind);
  values[ON_FULFILLED] = new_number(env, (int64_t)on_fulfilled);
  values[ON_REJECTED] = new_number(env, (int64_t)on_rejected);
  unsigned flags = (unsigned)call_guarded(env, ON_REACTION_MADE, COUNT, values);
  uint64_t likely = on_fulfilled ? on_fulfilled : on_rejected;
  if (flags)
    emit_schedule(id, flags, caller_site(caller), likely > 1 ? likely : 0, 0);
}

static napi_value init_hook(napi_env env, napi_callback_info info) {
  napi_value promises[2];
  bool has_parent = false;
  take_arguments(env, info, 2, promises);
  if (napi_is_promise(env, promises[1], &has_parent) == 0 && has_parent)
    add_reaction(env, promises[0], promises[1]);
  call_listener(env, PROGRAMS_INIT, 2, promises);
  return NULL;
}

static napi_value set_listeners(napi_env env, napi_callback_info info) {
  napi_value functions[LISTENER_COUNT];
  take_arguments(env, info, LISTENER_COUNT, functions);
  for (int i = 0; i < LISTENER_COUNT; i++) {
    if (listeners[i])
      napi_delete_reference(env, listeners[i]);
    if (napi_create_reference(env, functions[i], 1, &listeners[i]) != 0) /* it is undefined */
      listeners[i] = NULL;
  }
  return NULL;
}

const struct native promise_natives[] = {
    {"promiseState", promise_state},
    {"initHook", init_hook},
    {"settledHook", settled_hook},
    {"setListeners", set_listeners},
    {NULL},
};
