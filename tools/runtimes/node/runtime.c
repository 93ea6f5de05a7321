/* What the views need to know about Node: which of its doings are its own, and its advice. */
#include "runtimes/node/node.h"

static bool is_own_call(const struct thread *thread, const struct call_span *call) {
  const struct api_info *api = &apis[call->api];
  bool is_starting = !thread->run && !thread->process->has_run;
  bool is_console = call->object && call->object->is_standard_stream;
  const struct code *created = call->object ? call->object->created : NULL;
  bool is_bookkeeping =
      created && created->is_housekeeping &&
      (call->api == API_uv_ref || call->api == API_uv_unref || call->api == API_uv_async_send);
  return (call->site && call->site->is_housekeeping) || is_console || is_bookkeeping ||
         call->api == API_uv_pipe_init || call->api == API_uv_update_time ||
         call->api == API_uv_fs_req_cleanup ||
         (is_starting && (call->synchronous || api->role == ROLE_OTHER || api->role <= ROLE_LOOP));
}

static bool is_loaders(const struct code *frame) {
  static const char *const folders[] = {"node:internal/modules/", "node:internal/bootstrap/",
                                        "node:internal/main/"};
  for (size_t i = 0; frame->file && i < COUNT_OF(folders); i++)
    if (starts_with(frame->file, folders[i]))
      return true;
  return false;
}

/* These compile modules as they load. After an await, no frame of Node's loader is below them. */
static bool is_compilers(const struct code *frame) {
  static const char *const packages[] = {"tsx",  "ts-node",         "@swc-node/register",
                                         "jiti", "@babel/register", "@jest/transform"};
  for (size_t i = 0; frame->flags & NAME_SCRIPT && i < COUNT_OF(packages); i++)
    if (strcmp(frame->module, packages[i]) == 0)
      return true;
  return false;
}

/* Node loads ES modules, and starts workers, from inside callbacks. */
static bool is_loading(const struct stack *stack) {
  for (unsigned i = 0; stack && i < stack->count; i++)
    if (is_loaders(stack->frames[i]) || is_compilers(stack->frames[i]))
      return true;
  return false;
}

static const struct runtime_recorder recorder = {node_open_reader, node_read_frames, node_locate,
                                                 node_close_file};

const struct runtime node_runtime = {
    .name = "Node",
    .process_flag = PROCESS_NODE,
    .interpreter = "node",
    .exit_function = "node::Environment::Exit",
    .script_extensions = (const char *const[]){".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", NULL},
    .recorder = &recorder,
    .explain_code = node_explain_code,
    .is_own_call = is_own_call,
    .is_loading = is_loading,
    .name_holder = node_name_holder,
    .name_holding_task = node_name_holding_task,
    .read_last_words = node_read_last_words,
    .runs_tests = node_runs_tests,
    .timer_fix =
        "Clear it (clearTimeout, clearInterval) when it has done its job, or call its unref().",
    .keeps_alive_fix = "Close or clear it (close, end, clearInterval) when it has done its job, or "
                       "call its unref().",
    .spin_fix = "Node keeps that handle active while a setImmediate is pending. Do not poll with "
                "setImmediate: wait for the event itself, or use setTimeout. If it is work in "
                "steps, make each step longer.",
    .stall_fix = "Move the work to a worker thread, or split it up with setImmediate.",
    .sync_io_fix = "Use the asynchronous form, from fs.promises, or do it once before the work "
                   "begins and keep the result.",
    .exit_fix = "Set process.exitCode in place of calling process.exit, and let it end by itself.",
    .gc_fix = "Allocate less, and keep less alive: reuse objects and buffers, and bound caches. "
              "For many minor pauses, a larger --max-semi-space-size helps too.",
    .starvation_fix = "Awaiting a settled promise, or process.nextTick, never returns to the loop. "
                      "Wait for the event itself, or yield with setImmediate or a timer.",
    .timer_remark =
        "Every JavaScript timer shares this handle; the stack is of the last one that set it.",
};
