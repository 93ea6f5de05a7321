/* Joins the recorder's session when a process starts or forks. */
#include "preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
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
  if (session->token != strtoull(rest + 1, NULL, 10) || session->closed) {
    shmdt(session);
    return false;
  }
  /* Rings that are not this process's stay out of its core dumps, and of mlockall. */
  size_t size = session->ring_count * (size_t)RING_SIZE;
  madvise(session, size + RING_SIZE, MADV_DONTDUMP);
  mprotect(ring_data(session, session->rings), size, PROT_NONE);
  /* After an exec, nothing holds any more that the old program's rings say. */
  for (uint32_t i = 0, pid = (uint32_t)getpid(); i < session->rings_used; i++) {
    if (session->rings[i].pid == (int32_t)pid) {
      session->rings[i].busy_since = 0;
      session->rings[i].has_libuv = false;
    }
  }
  probe.session = session;
  probe.counts_cycles = session->counts_cycles;
  probe.sinks |= SINK_RING;
  return true;
}

/* The text is the executable, the working directory and the arguments, each ended by a NUL. */
static void announce_process(unsigned flags, int argc, char **argv) {
  char text[3 * PATH_MAX] = "";
  ssize_t length = readlink("/proc/self/exe", text, PATH_MAX - 1);
  char *end = text + (length > 0 ? length : 0) + 1;
  end += (getcwd(end, PATH_MAX) ? strlen(end) : 0) + 1;
  for (int i = 0; i < argc && strlen(argv[i]) < (size_t)(text + sizeof text - end); i++)
    end = stpcpy(end, argv[i]) + 1;
  struct record record = {.type = RECORD_PROCESS,
                          .flags = (uint16_t)flags,
                          .length = (uint16_t)(end - text),
                          .process.parent = (uint64_t)getppid()};
  emit(NULL, &record, text);
}

static _Thread_local struct {
  uint64_t parent, serial;
} forking __attribute__((tls_model("initial-exec")));

/* The child inherits the objects of this moment, not of the moment at which it first runs.
 * uv_spawn's child only goes on to exec, and the new program announces itself. */
static void before_fork(void) {
  static _Atomic uint64_t forks;
  forking.parent = (uint64_t)getpid();
  forking.serial = this_thread.in_libuv ? 0 : ++forks;
  if (forking.serial)
    emit(NULL, &(struct record){.type = RECORD_FORK, .fork.serial = forking.serial}, NULL);
}

static void in_child(void) {
  memset(this_thread.writers, 0, sizeof this_thread.writers);
  output_after_fork();
  if (forking.serial)
    emit(NULL,
         &(struct record){.type = RECORD_PROCESS, .process = {forking.parent, forking.serial}},
         NULL);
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
    announce_process(flags, argc, argv);
    if (flags & PROCESS_NODE)
      node_prepare();
    stack_follows_frame_pointers = flags & PROCESS_NODE;
    probe.take_stack = stack_take;
    probe.after_setup = after_setup;
    pthread_atfork(before_fork, NULL, in_child);
    output_start();
    if (probe.resolved) {
      emit_notice(
          "another library called libuv before uvtrace had started; those calls are unseen");
      resolve_announce();
    } else if (!built_in_attach() && dlsym(RTLD_DEFAULT, "uv_version")) {
      resolve_libuv();
    }
    (void)dlerror();
  }
  errno = saved;
}
