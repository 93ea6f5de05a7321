/* The native functions through which the agent records tasks. types.d.ts describes each. */
#include "runtimes/node/agent/agent.h"
#include "runtimes/node/probe.h"
#include "runtimes/node/v8/heap.h"

#include <limits.h>

static _Thread_local struct {
  uint64_t last_id;
  uint16_t depth;   /* of what happens inside the task that began last; 0 once that has ended */
  uint64_t entered; /* its function, if it was found by notice_entry */
  bool has_begun_any;
} tasks __attribute__((tls_model("initial-exec")));

/* The end of a libuv callback ends the task in it, without a word to the agent. */
static bool is_task_open(void) {
  return tasks.depth && tasks.depth == this_thread.depth;
}

static void end_task(void) {
  if (is_task_open())
    emit(NULL, &(struct record){.type = RECORD_LEAVE, .depth = --this_thread.depth}, NULL);
  tasks.depth = 0;
}

static inline void emit_task_record(struct record record) {
  record.depth = this_thread.depth;
  if (!emit_directly(record.type, record.depth, record.flags, record.field))
    emit(NULL, &record, NULL);
}

static void begin_task(unsigned flags, uint64_t id, uint64_t function_place) {
  end_task();
  emit_task_record(
      (struct record){.type = RECORD_TASK, .flags = (uint16_t)flags, .task = {id, function_place}});
  tasks.depth = ++this_thread.depth;
  tasks.entered = 0;
  tasks.has_begun_any = true;
}

/* Node calls listeners and I/O callbacks from a hundred places, and nothing announces that. So such
 * a function is noticed on the stack, when it first prints, schedules a task or calls libuv. */
static void notice_entry(void) {
  if (!probe.session->has_tasks || (is_task_open() && !tasks.entered))
    return;
  uint64_t entered = find_entered_function();
  if (!entered || (is_task_open() && entered == tasks.entered))
    return;
  bool is_main = !tasks.has_begun_any && !this_thread.run_count;
  begin_task((is_main ? TASK_SCRIPT : TASK_IO) | TASK_NOTICED_LATE, 0, entered);
  tasks.entered = entered;
}

void tasks_before_call(const struct call *call) {
  if (is_script_running())
    notice_entry();
  else if (call->api == API_uv_run)
    end_task();
}

static void emit_schedule(unsigned flags, uint64_t site, uint64_t function_place, uint64_t delay) {
  notice_entry();
  emit_task_record((struct record){.type = RECORD_SCHEDULE,
                                   .flags = (uint16_t)flags,
                                   .schedule = {tasks.last_id, site, function_place, delay}});
}

/* A task is the user's if its function is, or if a script asked for it in so many words. A timer
 * that Node starts on a script's behalf counts too, if it can keep the loop alive. */
static napi_value schedule(napi_env env, napi_callback_info info) {
  enum { FLAGS, FUNCTION, NODES_CALLS, DELAY, COUNT };
  napi_value arguments[COUNT];
  take_arguments(env, info, COUNT, arguments);
  unsigned flags = (unsigned)number_of(env, arguments[FLAGS]);
  uint64_t place = node_place_of_function(*arguments[FUNCTION]);
  struct caller caller = find_caller();
  bool holds_loop = is_timer_task(flags & TASK_KIND_MASK) && !(flags & TASK_UNREFERENCED);
  bool is_asked_for =
      !place || holds_loop || caller.nodes_calls <= number_of(env, arguments[NODES_CALLS]);
  if (!(place & V8_PLACE_OWNER) && !(caller.innermost && is_asked_for))
    return new_number(env, 0);
  tasks.last_id++;
  emit_schedule(flags, caller_site(caller), place, (uint64_t)number_of(env, arguments[DELAY]));
  return new_number(env, (int64_t)tasks.last_id);
}

static napi_value change(napi_env env, napi_callback_info info) {
  napi_value arguments[2];
  take_arguments(env, info, 2, arguments);
  emit_task_record((struct record){.type = RECORD_TASK_CHANGE,
                                   .flags = (uint16_t)number_of(env, arguments[1]),
                                   .task_change.id = (uint64_t)number_of(env, arguments[0])});
  return NULL;
}

static napi_value begin(napi_env env, napi_callback_info info) {
  napi_value arguments[3];
  take_arguments(env, info, 3, arguments);
  begin_task((unsigned)number_of(env, arguments[1]), (uint64_t)number_of(env, arguments[0]),
             (uint64_t)number_of(env, arguments[2]));
  return NULL;
}

static napi_value begin_script(napi_env env, napi_callback_info info) {
  napi_value name;
  char file[PATH_MAX];
  size_t length;
  take_arguments(env, info, 1, &name);
  /* One script that loads another is still one task. */
  if (!is_task_open() && napi_get_value_string_utf8(env, name, file, sizeof file, &length) == 0)
    begin_task(TASK_SCRIPT, 0, node_place("(top level)", file, 1, 1));
  return NULL;
}

static napi_value end(napi_env env, napi_callback_info info) {
  end_task();
  return NULL;
}

static napi_value promise_state(napi_env env, napi_callback_info info) {
  napi_value promise;
  take_arguments(env, info, 1, &promise);
  return new_number(env, v8_promise_state(promise));
}

/* A promise hook that throws ends the program, and a script's function throws when the stack is
 * nearly full. A native one does not, so it makes the call, and drops the error. */
static int64_t call_guarded(napi_env env, void *reference, size_t count, const napi_value *values) {
  napi_value target, result;
  if (napi_get_reference_value(env, reference, &target) == 0 &&
      napi_call_function(env, target, target, count, values, &result) == 0)
    return number_of(env, result);
  napi_get_and_clear_last_exception(env, &result);
  return 0;
}

static napi_value on_promise_resolved(napi_env env, napi_callback_info info) {
  napi_value promise;
  void *listener = take_arguments(env, info, 1, &promise);
  call_guarded(env, listener, 1, &promise);
  return NULL;
}

/* 0 for no function, and 1 for one that has no place, as the agent's script expects. */
static uint64_t handler_place(uint64_t handler) {
  uint64_t place = handler ? node_place_of_function(handler) : 0;
  return place ? place : handler != 0;
}

static bool is_scripts_function(uint64_t place) {
  return place > 1 && place & V8_PLACE_OWNER;
}

static napi_value on_promise_made(napi_env env, napi_callback_info info) {
  enum { PROMISE, PARENT, PARENT_STATE, ID, KIND, ON_FULFILLED, ON_REJECTED, COUNT };
  napi_value values[COUNT];
  void *listener = take_arguments(env, info, 2, values);
  bool has_parent = false;
  if (napi_is_promise(env, values[PARENT], &has_parent) != 0 || !has_parent)
    return NULL;
  struct reaction reaction = find_reaction(*values[PARENT]);
  uint64_t on_fulfilled = handler_place(reaction.on_fulfilled);
  uint64_t on_rejected = handler_place(reaction.on_rejected);
  struct caller caller = find_caller();
  bool is_direct = reaction.form != REACTION_INDIRECT && caller.innermost && !caller.nodes_calls;
  if (!is_direct && !is_scripts_function(on_fulfilled) && !is_scripts_function(on_rejected))
    return NULL;

  enum task_kind kind = reaction.form == REACTION_AWAIT ? TASK_AWAIT : TASK_PROMISE;
  if (kind == TASK_AWAIT)
    on_fulfilled = on_rejected = caller.innermost;
  values[PARENT_STATE] = new_number(env, v8_promise_state(values[PARENT]));
  values[ID] = new_number(env, (int64_t)++tasks.last_id);
  values[KIND] = new_number(env, kind);
  values[ON_FULFILLED] = new_number(env, (int64_t)on_fulfilled);
  values[ON_REJECTED] = new_number(env, (int64_t)on_rejected);
  unsigned flags = (unsigned)call_guarded(env, listener, COUNT, values);
  uint64_t likely = on_fulfilled ? on_fulfilled : on_rejected;
  if (flags)
    emit_schedule(flags, caller_site(caller), likely > 1 ? likely : 0, 0);
  return NULL;
}

static napi_value make_hook(napi_env env, napi_callback_info info, napi_callback *hook) {
  napi_value listener, made = NULL;
  void *reference;
  take_arguments(env, info, 1, &listener);
  if (napi_create_reference(env, listener, 1, &reference) == 0)
    napi_create_function(env, "", 0, hook, reference, &made);
  return made;
}

static napi_value make_init_hook(napi_env env, napi_callback_info info) {
  return make_hook(env, info, on_promise_made);
}

static napi_value make_settled_hook(napi_env env, napi_callback_info info) {
  return make_hook(env, info, on_promise_resolved);
}

const struct native task_natives[] = {
    {"schedule", schedule},
    {"change", change},
    {"begin", begin},
    {"beginScript", begin_script},
    {"end", end},
    {"promiseState", promise_state},
    {"makeInitHook", make_init_hook},
    {"makeSettledHook", make_settled_hook},
    {NULL},
};
