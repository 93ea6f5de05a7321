/* Joins the recorder's session when a process starts. */
#include "preload/checks/checks.h"
#include "preload/crashes.h"
#include "preload/rings.h"
#include "runtimes/probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

THREAD_LOCAL struct preload_thread preload_thread;
struct preload_state preload;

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
    if (session->rings[i].pid == *preload.pid) {
      session->rings[i].busy_since = 0;
      session->rings[i].has_libuv = false;
    }
  }
  preload.session = session;
  preload.counts_cycles = session->counts_cycles;
  ring_claims_start();
  observed_start();
  probe.sinks |= SINK_RING;
  return true;
}

/* The linker gathers every use of NEXT between these two. */
extern struct next_function __start_next_functions[] __attribute__((visibility("hidden"))),
    __stop_next_functions[] __attribute__((visibility("hidden")));

/* A wrapper's first call may come on a small signal stack, or in a child of fork, where dlsym would
 * overflow or deadlock. */
static void find_next_functions(void) {
  for (struct next_function *next = __start_next_functions; next < __stop_next_functions; next++)
    resolve_next(&next->address, next->name);
}

__attribute__((constructor)) static void start(int argc, char **argv) {
  int saved = errno;
  find_next_functions();
  if (join_session()) {
    unsigned flags = runtime_probe_find();
    checks_memory = preload.session->checks_memory;
    preload.has_no_usual_calls = checks_memory || (runtime_probe && preload.session->has_tasks);
    bool sees_frees = checks_memory && heap_start();
    children_start(argc, argv,
                   flags | (checks_memory ? PROCESS_MEMORY_CHECKED : 0) |
                       (sees_frees ? PROCESS_FREES_SEEN : 0));
    checks_start();
    if (runtime_probe)
      runtime_probe->start();
    output_start();
    crashes_start();
    attach_start();
    (void)dlerror();
  }
  errno = saved;
}
