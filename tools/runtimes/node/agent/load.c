/* Runs the agent's script in an isolate.
 *
 * It does not go through NODE_OPTIONS or --require, so the environment, execArgv and require.cache
 * stay as they are, the permission model is not involved, and every Worker is reached. */
#include "base/memory.h"
#include "runtimes/node/agent/agent.h"

#include <string.h>

static const unsigned char script[] = {
#include "agent_script.h"
};

static bool is_building_snapshot;
static THREAD_LOCAL struct {
  void *isolate;
  napi_value require;
  bool has_started;
} loading;

/* Node takes '_' for '-' in an option's name. */
static bool starts_with_option(const char *argument, const char *option) {
  for (; *option; argument++, option++)
    if (*argument != *option && !(*argument == '_' && *option == '-'))
      return false;
  return true;
}

/* Before main, because a script can overwrite the arguments by setting process.title. */
__attribute__((constructor)) static void read_options(int argc, char **argv) {
  static const char *const options[] = {"--build-snapshot", "--build-sea",
                                        "--experimental-sea-config"};
  for (int i = 1; napi_register && i < argc; i++)
    for (size_t k = 0; k < COUNT_OF(options); k++)
      is_building_snapshot |= starts_with_option(argv[i], options[k]);
}

/* The `require` of Node's own modules, which a context keeps in its realm. */
static napi_value find_internal_require(napi_value context) {
  enum { REALM_SLOT = 38, REALM_TAG = 2, FIRST_METHOD = 2 };
  if (v8_context_slot_count(context) <= REALM_SLOT)
    return NULL;
  void *const **realm = v8_context_slot ? v8_context_slot(context, REALM_SLOT)
                                        : v8_tagged_context_slot(context, REALM_SLOT, REALM_TAG);
  return realm && *realm == &node_realm_methods[FIRST_METHOD] ? node_internal_require((void *)realm)
                                                              : NULL;
}

static napi_value calibrate(napi_env env, napi_callback_info info) {
  return new_number(env, callers_calibrate(loading.isolate));
}

static void add_natives(napi_env env, napi_value object, const struct native *native) {
  for (napi_value value; native->name; native++)
    if (napi_create_function(env, native->name, strlen(native->name), native->call, loading.isolate,
                             &value) == 0)
      napi_set_named_property(env, object, native->name, value);
}

static napi_value start(napi_env env, napi_value natives) {
  add_natives(env, natives, (struct native[]){{"calibrate", calibrate}, {NULL}});
  add_natives(env, natives, task_natives);
  add_natives(env, natives, promise_natives);
  add_natives(env, natives, origin_natives);
  napi_value source, agent, result;
  napi_value arguments[] = {loading.require, natives, new_number(env, preload.session->has_tasks)};
  loading.has_started =
      napi_create_string_utf8(env, (const char *)script, sizeof script, &source) == 0 &&
      napi_run_script(env, source, &agent) == 0 &&
      napi_call_function(env, natives, agent, COUNT_OF(arguments), arguments, &result) == 0;
  napi_get_and_clear_last_exception(env, &result);
  return NULL;
}

static bool has_imports(void) {
  return napi_register && v8_new_object && v8_current_context && v8_promise_state &&
         v8_set_promise_hook && v8_context_slot_count &&
         (v8_context_slot || v8_tagged_context_slot) && node_internal_require &&
         (uintptr_t)node_realm_methods;
}

void agent_load(void *isolate) {
  enum { NAPI_VERSION = 8 };
  static atomic_flag has_told = ATOMIC_FLAG_INIT;
  napi_value context = has_imports() && !is_building_snapshot ? v8_current_context(isolate) : NULL;
  loading.isolate = isolate;
  loading.has_started = false;
  loading.require = context ? find_internal_require(context) : NULL;
  if (loading.require) {
    napi_value natives = v8_new_object(isolate);
    napi_register(natives, natives, context, start, NAPI_VERSION);
  }
  if (!loading.has_started && !atomic_flag_test_and_set(&has_told))
    emit_notice(is_building_snapshot
                    ? "Node is building a snapshot, which would keep whatever uvtrace added; so "
                      "JavaScript's tasks and timers are not shown"
                    : "uvtrace does not know this Node's insides, so JavaScript's tasks and timers "
                      "are not shown");
}
