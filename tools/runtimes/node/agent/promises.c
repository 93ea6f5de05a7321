/* V8's promise hook, which passes events on to promises.js.
 *
 * It is the isolate's native hook. Node uses a context's, which are JavaScript functions; V8
 * reports an uncaught error if it has to call one of those when the stack is nearly full. */
#include "runtimes/node/agent/agent.h"
#include "runtimes/node/probe.h"
#include "runtimes/node/v8/v8.h"

static napi_value promise_state(napi_env env, napi_callback_info info) {
  napi_value promise;
  take_arguments(env, info, 1, &promise);
  return new_number(env, v8_promise_state(promise));
}

/* v8::PromiseHookType */
enum hook_event { HOOK_INIT, HOOK_RESOLVE, HOOK_BEFORE, HOOK_AFTER, HOOK_EVENT_COUNT };

static THREAD_LOCAL struct {
  napi_env env; /* NULL once Node has begun to free it */
  void *listeners[HOOK_EVENT_COUNT];
  void *plain_prototype; /* Promise.prototype */
} hook;

/* Returns 0 if the listener throws, as it does on a full stack. */
static int64_t call_listener(napi_env env, enum hook_event event, size_t count,
                             const napi_value *values) {
  napi_value target, result;
  if (napi_get_reference_value(env, hook.listeners[event], &target) == 0 &&
      napi_call_function(env, target, target, count, values, &result) == 0)
    return event == HOOK_INIT ? number_of(env, result) : 0;
  napi_get_and_clear_last_exception(env, &result);
  return 0;
}

/* 0 for no function, and 1 for one that has no place, as the agent's script expects. */
static uint64_t handler_place(uint64_t handler) {
  uint64_t place = handler ? node_place_of_function(handler) : 0;
  return place ? place : handler != 0;
}

static bool is_users_function(uint64_t place) {
  return place > 1 && v8_place_is_users(place);
}

/* The search for its handlers and its caller begins at `frame`. */
static void add_reaction(napi_env env, napi_value promise, napi_value parent, uint64_t frame) {
  enum { PROMISE, PARENT, PARENT_STATE, ID, KIND, ON_FULFILLED, ON_REJECTED, COUNT };
  napi_value values[COUNT] = {promise, parent};
  struct reaction reaction = find_reaction(frame, *values[PARENT]);
  uint64_t on_fulfilled = handler_place(reaction.on_fulfilled);
  uint64_t on_rejected = handler_place(reaction.on_rejected);
  struct caller caller = find_caller_from(frame);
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
  unsigned flags = (unsigned)call_listener(env, HOOK_INIT, COUNT, values);
  uint64_t likely = on_fulfilled ? on_fulfilled : on_rejected;
  if (flags)
    emit_schedule(id, flags, caller_site(caller), likely > 1 ? likely : 0, 0);
}

static bool is_promise(napi_env env, napi_value value) {
  bool is = false;
  return napi_is_promise(env, value, &is) == 0 && is;
}

static bool is_of_subclass(napi_env env, napi_value promise) {
  napi_value prototype, plain;
  return napi_get_prototype(env, promise, &prototype) == 0 &&
         napi_get_reference_value(env, hook.plain_prototype, &plain) == 0 && *prototype != *plain;
}

static void on_promise_made(napi_env env, napi_value promise, napi_value parent) {
  if (is_promise(env, parent)) {
    add_reaction(env, promise, parent, innermost_frame());
  } else if (is_of_subclass(env, promise)) {
    struct then_call then = find_then_call();
    if (then.frame && is_promise(env, then.receiver))
      add_reaction(env, promise, then.receiver, then.frame);
  }
}

static void on_promise_event(int event, napi_value promise, napi_value parent) {
  if (hook.env && event == HOOK_INIT)
    on_promise_made(hook.env, promise, parent);
  else if (hook.env)
    call_listener(hook.env, (enum hook_event)event, 1, &promise);
}

static void forget_env(void *unused) {
  hook.env = NULL;
}

static napi_value set_promise_hook(napi_env env, napi_callback_info info) {
  napi_value arguments[HOOK_EVENT_COUNT + 1];
  void *isolate = take_arguments(env, info, HOOK_EVENT_COUNT + 1, arguments);
  for (int i = 0; i < HOOK_EVENT_COUNT; i++)
    napi_create_reference(env, arguments[i], 1, &hook.listeners[i]);
  napi_create_reference(env, arguments[HOOK_EVENT_COUNT], 1, &hook.plain_prototype);
  hook.env = env;
  napi_add_env_cleanup_hook(env, forget_env, NULL);
  v8_set_promise_hook(isolate, on_promise_event);
  return NULL;
}

const struct native promise_natives[] = {
    {"promiseState", promise_state},
    {"setPromiseHook", set_promise_hook},
    {NULL},
};
