/* The functions of <uvtrace.h>. */
#include "library/labels.h"
#include "names/owner.h"

#include <dlfcn.h>

const struct probe_link *probe_link;
const struct runtime *const runtimes[] = {NULL};
const char *const runtime_package_directories[] = {NULL};

/* Under `uvtrace run` the preload's copy of the probe comes first, and this one stays idle. */
__attribute__((constructor)) static void find_probe(void) {
  const struct probe_link *(*first)(void) =
      (const struct probe_link *(*)(void))dlsym(RTLD_DEFAULT, "uvtrace_probe_link");
  probe_link =
      first && strcmp(first()->release, UVTRACE_RELEASE) == 0 ? first() : uvtrace_probe_link();
}

static int check_calls_are_seen(void) {
  static atomic_flag told = ATOMIC_FLAG_INIT;
  const char *why = probe_link->why_blind();
  if (why && !atomic_flag_test_and_set(&told))
    fprintf(stderr, "uvtrace: cannot trace libuv: %s.\n", why);
  return why ? UV_ENOSYS : 0;
}

static struct hook *find_hook(const struct watch *watch, uvtrace_cb cb, const void *data) {
  for (size_t i = 0; i < watch->hook_count; i++)
    if (watch->hooks[i].cb == cb && watch->hooks[i].data == data)
      return &watch->hooks[i];
  return NULL;
}

static int add_hook(struct watch *watch, struct hook hook) {
  if (watch->hook_count == watch->hook_capacity) {
    size_t capacity = 2 * watch->hook_capacity + 4;
    struct hook *hooks = reallocarray(watch->hooks, capacity, sizeof hook);
    if (!hooks)
      return UV_ENOMEM;
    watch->hooks = hooks;
    watch->hook_capacity = capacity;
  }
  watch->hooks[watch->hook_count++] = hook;
  return 0;
}

int uvtrace_subscribe(uv_loop_t *loop, uvtrace_cb cb, void *data) {
  int result = loop && cb ? check_calls_are_seen() : UV_EINVAL;
  if (result != 0)
    return result;
  struct watch *watch = watch_lock(loop, true);
  if (!watch)
    return UV_ENOMEM;
  result = find_hook(watch, cb, data) ? UV_EEXIST : add_hook(watch, (struct hook){cb, data});
  watch->needs_tidying = true;
  watch_unlock(watch);
  return result;
}

int uvtrace_unsubscribe(uv_loop_t *loop, uvtrace_cb cb, void *data) {
  struct watch *watch = loop && cb ? watch_lock(loop, false) : NULL;
  if (!watch)
    return UV_ENOENT;
  feed_waiting_sends(watch);
  struct hook *hook = find_hook(watch, cb, data);
  if (hook)
    hook->cb = NULL;
  watch->needs_tidying = true;
  watch_unlock(watch);
  return hook ? 0 : UV_ENOENT;
}

int uvtrace_print(uv_loop_t *loop, FILE *out) {
  int result = loop ? check_calls_are_seen() : UV_EINVAL;
  if (result != 0)
    return result;
  struct watch *watch = watch_lock(loop, out != NULL);
  if (!watch)
    return out ? UV_ENOMEM : 0;
  feed_waiting_sends(watch);
  watch->wanted_out = out;
  if (watch != feeder.busy_watch && watch->out != out && !watch_set_stream(watch, out) && out) {
    watch->wanted_out = NULL;
    result = UV_ENOMEM;
  }
  watch->needs_tidying = true;
  watch_unlock(watch);
  return result;
}

uvtrace_phase uvtrace_current_phase(const uv_loop_t *loop) {
  const struct run *run = loop ? probe_link->find_run(loop) : NULL;
  return run ? step_phase(run->step) : UVTRACE_PHASE_NONE;
}

const char *uvtrace_phase_name(uvtrace_phase phase) {
  return step_name((unsigned)phase < UVTRACE_PHASE_NONE ? (enum step)phase : STEP_NONE);
}

void uvtrace_name(const void *handle_or_req, const char *name) {
  if (!handle_or_req || !name || !*name)
    return;
  struct record record = {.type = RECORD_LABEL,
                          .length = (uint16_t)strnlen(name, LABEL_MAX),
                          .label.object = (uintptr_t)handle_or_req};
  labels_set(handle_or_req, name);
  probe_link->emit(NULL, &record, name);
}

void uvtrace_mark(const char *text) {
  const struct run *run = probe_link->find_run(NULL);
  struct record record = {.type = RECORD_MARK,
                          .length = text ? (uint16_t)strnlen(text, RECORD_MAX_TEXT) : 0};
  probe_link->emit(run ? run->loop : NULL, &record, text);
}

const char *uvtrace_version(void) {
  return UVTRACE_RELEASE;
}
