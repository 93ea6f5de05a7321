/* Notices each copy of libuv as it is loaded, and attaches to it or says why not. */
#include "preload/attach.h"

#include "event/owners.h"
#include "preload/preload.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Only constructors get here, and the dynamic linker runs one at a time. */
static struct {
  bool has_started, has_seen_executable, has_seen_libuv;
  const void *code;     /* an address in the copy that is traced */
  const void *segments; /* tells that copy from whatever may be loaded in its place */
  bool is_shared;
  char early_notice[REASON_MAX + NAME_MAX + 64]; /* until there is a session to send it to */
} state;

static void refuse(const struct loaded *object, bool is_shared, const char *why) {
  char notice[sizeof state.early_notice];
  snprintf(notice, sizeof notice, "cannot trace the libuv %s %.*s: %s",
           is_shared ? "in" : "built into", NAME_MAX,
           *object->path ? basename(object->path) : "this program", why);
  if (state.has_started)
    emit_notice(notice);
  else if (!*state.early_notice)
    memcpy(state.early_notice, notice, sizeof notice);
}

/* The traced copy may have been unloaded since, and `newcomer` may even have its address. */
static bool is_tracing(const struct loaded *newcomer) {
  struct loaded object;
  return state.code && loaded_find(state.code, &object) && object.segments == state.segments &&
         object.segments != newcomer->segments;
}

static bool can_trace(const struct loaded *object, const struct libuv_copy *copy, unsigned version,
                      char why[REASON_MAX]) {
  const char *problem = copy->problem;
  if (!version)
    problem = "by its symbols it is older than 1.44.2, the oldest that uvtrace supports";
  else if (!resolve_supports(version, copy->loop_size, why, REASON_MAX))
    return false;
  else if (is_tracing(object))
    problem = "it is a second copy, and only the first is traced";
  if (problem)
    snprintf(why, REASON_MAX, "%s", problem);
  return !problem;
}

static void attach(const struct loaded *object, const struct libuv_copy *copy, bool is_shared) {
  char why[REASON_MAX];
  unsigned version = copy->version ? copy->version() : copy->inferred_version;
  state.has_seen_libuv = true;
  if (!can_trace(object, copy, version, why) ||
      !(is_shared ? shared_attach : built_in_attach)(object, copy, why)) {
    refuse(object, is_shared, why);
    return;
  }
  if (*object->path)
    shared_watch_libc_calls(object);
  state.code = copy->functions[API_uv_run].start;
  state.segments = object->segments;
  state.is_shared = is_shared;
  probe.run_code = copy->functions[API_uv_run];
  probe.default_loop = NULL;
  probe.version = version;
  probe.libuv_flags =
      (is_shared ? 0 : LIBUV_BUILT_IN) | (copy->version ? 0 : LIBUV_VERSION_INFERRED);
  probe.resolved = false;
  if (state.has_started)
    resolve_libuv();
}

static void examine(const struct loaded *object) {
  struct libuv_copy copy = {0};
  if (is_libuv_soname(object->soname) && loaded_export(object, "uv_run")) {
    shared_describe(object, &copy);
    attach(object, &copy, true);
  } else if (built_in_describe(object, &copy)) {
    attach(object, &copy, false);
  }
}

static bool may_hold_libuv(const struct loaded *object) {
  return is_libuv_soname(object->soname) || loaded_imports(object, "epoll_ctl");
}

/* It goes first, so that its own libuv is the one traced. */
static void examine_executable(void) {
  struct loaded executable;
  if (state.has_seen_executable)
    return;
  state.has_seen_executable = true;
  if (loaded_find(_r_debug.r_map->l_ld, &executable))
    examine(&executable);
}

static void examine_library(const void *address) {
  struct loaded library;
  if (!loaded_find(address, &library) || !*library.path)
    return;
  if (strcmp(library.soname, LIBRARY_SONAME) == 0) {
    /* A linked libuvtrace has wrappers of its own. This copy of the probe does their work. */
    if (state.is_shared)
      shared_redirect(&library);
  } else if (may_hold_libuv(&library) && getenv(SESSION_VARIABLE)) {
    examine_executable();
    examine(&library);
  }
}

/* The start-up code that the compiler puts into every library calls this, if it exists: after the
 * library has been relocated, and before its constructors. It is meant for gprof. Wrapping dlopen
 * would be too late for constructors, and would change where dlopen searches. */
EXPORT void __gmon_start__(void);
void __gmon_start__(void) {
  int saved = errno;
  examine_library(__builtin_return_address(0));
  errno = saved;
}

/* A program built for gprof has its own __gmon_start__. It calls that itself, so libraries need
 * not.
 */
static void take_over_load_hook(void) {
  struct loaded executable;
  ElfW(Sym) *own = loaded_find(_r_debug.r_map->l_ld, &executable)
                       ? loaded_export(&executable, "__gmon_start__")
                       : NULL;
  if (own)
    loaded_write(&executable, &own->st_value, (uintptr_t)__gmon_start__ - executable.bias);
}

/* For those that were loaded before that, or were linked without the usual start-up code. As with
 * constructors, a library comes after those that it needs. */
static void examine_every_library(void) {
  const struct link_map *map = _r_debug.r_map;
  while (map->l_next)
    map = map->l_next;
  for (; map; map = map->l_prev)
    examine_library(map->l_ld);
}

void attach_start(void) {
  bool was_called = probe.resolved;
  examine_executable();
  if (!state.has_seen_libuv)
    examine_every_library();
  take_over_load_hook();
  state.has_started = true;
  if (*state.early_notice)
    emit_notice(state.early_notice);
  if (was_called)
    emit_flagged_notice(
        "another library called libuv before uvtrace had started; those calls are unseen",
        NOTICE_CALLS_UNSEEN);
  if (state.code) {
    probe.resolved = false;
    resolve_libuv();
  }
}
