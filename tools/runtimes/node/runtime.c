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

/* Node loads ES modules, and starts workers, from inside callbacks. */
static bool is_loading(const struct stack *stack) {
  for (unsigned i = 0; stack && i < stack->count; i++) {
    const char *file = stack->frames[i]->file ? stack->frames[i]->file : "";
    if (strstr(file, "node:internal/modules/") || strstr(file, "node:internal/bootstrap/") ||
        strstr(file, "node:internal/main/"))
      return true;
  }
  return false;
}

static const struct runtime_recorder recorder = {node_open_reader, node_read_frames, node_locate,
                                                 node_close_file};

const struct runtime node_runtime = {
    .name = "Node",
    .process_flag = PROCESS_NODE,
    .interpreter = "node",
    .script_extensions = (const char *const[]){".js", ".mjs", ".cjs", NULL},
    .recorder = &recorder,
    .explain_code = node_explain_code,
    .is_own_call = is_own_call,
    .is_loading = is_loading,
    .keeps_alive_fix = "Close or clear it (close, end, clearInterval) when it has done its job, or "
                       "call its unref().",
    .stall_fix = "Move the work to a worker thread, or split it up with setImmediate.",
    .timer_remark =
        "Every JavaScript timer shares this handle; the stack is of the last one that set it.",
};
