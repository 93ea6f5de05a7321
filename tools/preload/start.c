/* Joins the recorder's session when a process starts. */
#include "preload/preload.h"
#include "preload/rings.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

static bool join_session(void) {
  char *rest = getenv(SESSION_VARIABLE);
  if (!rest)
    return false;
  int id = (int)strtol(rest, &rest, 10);
  struct session *session = *rest == ':' ? shmat(id, NULL, 0) : MAP_FAILED;
  if (session == MAP_FAILED)
    return false;
  if (session->token != strtoull(rest + 1, NULL, 10) || session->closed || !children_prepare()) {
    shmdt(session);
    return false;
  }
  madvise(session, sizeof *session, MADV_DONTDUMP);
  /* If this process has just run exec, its old program is no longer in a callback, or in libuv. */
  for (uint32_t i = 0; i < session->ring_count && i < RING_LIMIT; i++) {
    if (session->rings[i].pid == *probe.pid) {
      session->rings[i].busy_since = 0;
      session->rings[i].has_libuv = false;
    }
  }
  probe.session = session;
  probe.counts_cycles = session->counts_cycles;
  probe.write_to_ring = ring_write;
  probe.mark_busy = ring_mark_busy;
  ring_claims_start();
  observed_start();
  probe.sinks |= SINK_RING;
  return true;
}

static void after_setup(const struct call *call) {
  if (call->api == API_uv_spawn)
    probe.session->last_spawned = ((const uv_process_t *)call->handle)->pid;
  if (call->api == API_uv_tty_init || call->api == API_uv_pipe_open)
    output_watch_fd(((const uv_stream_t *)call->handle)->io_watcher.fd);
  /* Node makes this handle on each of its threads, inside the isolate and before any script. */
  if (call->api == API_uv_check_init)
    node_watch_isolate();
}

__attribute__((constructor)) static void start(int argc, char **argv) {
  int saved = errno;
  if (join_session()) {
    unsigned flags = is_node() ? PROCESS_NODE : 0;
    children_start(argc, argv, flags);
    if (flags & PROCESS_NODE)
      node_prepare();
    stack_follows_frame_pointers = flags & PROCESS_NODE;
    probe.take_stack = stack_take;
    probe.after_setup = after_setup;
    output_start();
    attach_start();
    (void)dlerror();
  }
  errno = saved;
}
