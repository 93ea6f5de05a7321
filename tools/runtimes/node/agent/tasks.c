/* The native functions through which the agent records tasks. types.d.ts describes each. */
#include "probe/host.h"
#include "runtimes/node/agent/agent.h"
#include "runtimes/node/probe.h"
#include "runtimes/node/v8/heap.h"

#include <limits.h>

static THREAD_LOCAL struct {
  uint64_t last_id;
  uint16_t depth;   /* of what happens inside the task that began last; 0 once that has ended */
  uint64_t entered; /* its function, if it was found by notice_entry */
  uint64_t carried; /* the user's line that the running tick of Node's own is working for, or 0 */
  bool has_begun_any;
} tasks;

/* The end of a libuv callback ends the task in it, without a word to the agent. */
static bool is_task_open(void) {
  return tasks.depth && tasks.depth == this_thread.depth;
}

static void end_task(void) {
  if (is_task_open())
    emit(NULL, &(struct record){.type = RECORD_LEAVE, .depth = --this_thread.depth}, NULL);
  tasks.depth = 0;
  tasks.carried = 0;
}

uint64_t carried_site(void) {
  return tasks.carried;
}

static inline void emit_task_record(struct record record) {
  record.depth = this_thread.depth;
  if (!host_write_directly(NULL, record.type, record.depth, record.flags, record.field))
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
  if (!preload.session->has_tasks || (is_task_open() && !tasks.entered))
    return;
  uint64_t entered = find_entered_function();
  if (!entered || (is_task_open() && entered == tasks.entered))
    return;
  bool is_main = !tasks.has_begun_any && !this_thread.run;
  begin_task((is_main ? TASK_SCRIPT : TASK_IO) | TASK_NOTICED_LATE, 0, entered);
  tasks.entered = entered;
}

void tasks_before_call(const struct call *call) {
  /* A signal handler may call this one, and so may V8 while its frames are in no state to be read.
   */
  if (call->api == API_uv_async_send)
    return;
  if (is_script_running())
    notice_entry();
  else if (call->api == API_uv_run)
    end_task();
}

uint64_t new_task_id(void) {
  return ++tasks.last_id;
}

void emit_schedule(uint64_t id, unsigned flags, uint64_t site, uint64_t function_place,
                   uint64_t delay) {
  notice_entry();
  emit_task_record((struct record){.type = RECORD_SCHEDULE,
                                   .flags = (uint16_t)flags,
                                   .schedule = {id, site, function_place, delay}});
}

/* A task is the user's if its function is, or if their code asked for it, itself or through a
 * package. Any timer that a script causes counts too, if it can keep the loop alive. */
static napi_value schedule(napi_env env, napi_callback_info info) {
  enum { FLAGS, FUNCTION, NODES_CALLS, DELAY, COUNT };
  napi_value arguments[COUNT];
  take_arguments(env, info, COUNT, arguments);
  unsigned flags = (unsigned)number_of(env, arguments[FLAGS]);
  uint64_t place = node_place_of_function(*arguments[FUNCTION]);
  struct caller caller = find_caller();
  bool holds_loop = is_timer_task(flags & TASK_KIND_MASK) && !(flags & TASK_UNREFERENCED);
  bool is_asked_for = !place || v8_place_is_packages(place) ||
                      caller.nodes_calls <= number_of(env, arguments[NODES_CALLS]);
  if (!v8_place_is_users(place) && !(caller.users && is_asked_for) &&
      !(holds_loop && (caller.innermost || v8_place_is_packages(place))))
    return new_number(env, (flags & TASK_KIND_MASK) == TASK_TICK
                               ? -(int64_t)(caller.users ? caller.users : tasks.carried)
                               : 0);
  uint64_t id = new_task_id();
  emit_schedule(id, flags, caller_site(caller), place, (uint64_t)number_of(env, arguments[DELAY]));
  return new_number(env, (int64_t)id);
}

static napi_value carry(napi_env env, napi_callback_info info) {
  napi_value site;
  take_arguments(env, info, 1, &site);
  tasks.carried = (uint64_t)number_of(env, site);
  return NULL;
}

static napi_value hold(napi_env env, napi_callback_info info) {
  enum { ID, FLAGS, SITE, COUNT };
  napi_value arguments[COUNT];
  take_arguments(env, info, COUNT, arguments);
  uint64_t id = (uint64_t)number_of(env, arguments[ID]);
  id = id ? id : new_task_id();
  emit_schedule(id, (unsigned)number_of(env, arguments[FLAGS]),
                (uint64_t)number_of(env, arguments[SITE]), 0, 0);
  return new_number(env, (int64_t)id);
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

const struct native task_natives[] = {
    {"schedule", schedule}, {"carry", carry}, {"hold", hold},
    {"change", change},     {"begin", begin}, {"beginScript", begin_script},
    {"end", end},           {NULL},
};
