/* What the text trace leaves out for Node, unless it is asked for all. */
#include "text/node_noise.h"

bool is_hidden_call(const struct lines *lines, const struct thread *thread,
                    const struct span *call) {
  if (!hides_node(lines, thread) || !call->returned)
    return false;
  const struct api_info *api = &apis[call->api];
  bool is_starting = !thread->run && !thread->process->has_run;
  bool is_console = call->object && call->object->is_standard_stream;
  const struct code *created = call->object ? call->object->created : NULL;
  bool is_bookkeeping =
      created && created->is_plumbing &&
      (call->api == API_uv_ref || call->api == API_uv_unref || call->api == API_uv_async_send);
  return (call->site && call->site->is_plumbing) || is_console || is_bookkeeping ||
         call->api == API_uv_pipe_init || call->api == API_uv_update_time ||
         call->api == API_uv_fs_req_cleanup ||
         (is_starting && (call->synchronous || api->role == ROLE_OTHER || api->role <= ROLE_LOOP));
}

const struct code *shown_site(const struct lines *lines, const struct thread *thread,
                              const struct span *span) {
  if (span->type == SPAN_CALL && span->script)
    return span->script;
  return hides_node(lines, thread) && span->site && span->site->flags & NAME_INSTALLED ? NULL
                                                                                       : span->site;
}
