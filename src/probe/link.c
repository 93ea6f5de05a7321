/* How the library's public functions reach whichever copy of the probe is at work. */
#include "probe/link.h"

#include <dlfcn.h>

THREAD_LOCAL struct probe_thread this_thread;
struct probe_state probe;

static const char *why_blind(void) {
  if (!resolve_libuv() && probe.refused)
    return probe.refusal;
  /* Not uv_run: a program that takes a function's address can make dlsym return its own stub. */
  if ((probe.libuv_flags & LIBUV_BUILT_IN) ||
      FN(dlsym(RTLD_DEFAULT, "uv_loop_fork")) == wrappers[API_uv_loop_fork])
    return NULL;
  return "this program's calls go to libuv without passing uvtrace. Link a shared libuv, after "
         "libuvtrace, as `pkg-config --libs uvtrace` does";
}

static unsigned libuv_version(void) {
  resolve_libuv();
  return probe.version;
}

static bool is_default_loop(const uv_loop_t *loop) {
  return loop == probe.default_loop;
}

static void set_listener(probe_listener listener) {
  if (listener) {
    /* While nothing listened, the end of poll was not looked for. If the running callback is in a
     * phase before poll, the last poll is certainly over. */
    run_forget_abandoned(CALLER_FRAME());
    struct run *run = probe_sinks() ? NULL : this_thread.run;
    if (run && run->step < STEP_POLL)
      run->poll_frame = 0;
    probe.listener = listener;
    probe.sinks |= SINK_LISTENER;
  } else {
    probe.sinks &= ~(unsigned)SINK_LISTENER;
  }
}

static const struct run *find_run(const uv_loop_t *loop) {
  run_forget_abandoned(CALLER_FRAME());
  for (struct run *run = this_thread.run; run; run = outer_run(run))
    if (!loop || run->loop == loop)
      return run;
  return NULL;
}

const struct probe_link *uvtrace_probe_link(void) {
  static const struct probe_link link = {UVTRACE_RELEASE, why_blind, libuv_version, is_default_loop,
                                         set_listener,    find_run,  emit,          &probe.unloads};
  return &link;
}
