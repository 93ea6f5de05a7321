/* Finds the real functions behind the wrappers. */
#include "probe/probe.h"
#include "probe/shortcuts.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

void *resolve_next(void *_Atomic *cache, const char *name) {
  int saved = errno;
  void *next = dlsym(RTLD_NEXT, name);
  atomic_store_explicit(cache, next, memory_order_relaxed);
  errno = saved;
  return next;
}

/* uv_version is not wrapped, so whatever defines it is libuv. RTLD_NEXT would not do: Lua and
 * Python load libuv late and with local scope, and a linked libuvtrace would come in between. */
static void *find_uv_version(void) {
  void *found = dlsym(RTLD_DEFAULT, "uv_version");
  for (struct link_map *map = _r_debug.r_map; map && !found; map = map->l_next) {
    void *object = *map->l_name ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (object) {
      found = dlsym(object, "uv_version");
      dlclose(object);
    }
  }
  return found;
}

int resolve_missing(void) {
  return UV_ENOSYS;
}

void resolve_announce(void) {
  struct record record = {
      .type = RECORD_LIBUV, .flags = (uint16_t)probe.libuv_flags, .libuv.version = probe.version};
  emit(NULL, &record, NULL);
  if (self.writers[0].ring)
    self.writers[0].ring->has_libuv = true;
}

static void resolve_once(void) {
  Dl_info info;
  void *version = find_uv_version();
  /* Never closed: the addresses must outlast a dlclose of whatever brought libuv in. */
  void *libuv =
      version && dladdr(version, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  for (int api = 0; api < API_COUNT; api++) {
    void *real = libuv ? dlsym(libuv, apis[api].name) : NULL;
    probe.real[api] = real ? FN(real) : FN(resolve_missing);
  }
  (void)dlerror();
  if (!libuv)
    return;
  shortcuts_find();
  probe.version = ((unsigned (*)(void))version)();
  resolve_announce();
  atomic_store_explicit(&probe.resolved, true, memory_order_release);
}

void resolve_libuv(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  int saved = errno;
  pthread_mutex_lock(&lock);
  if (!probe.resolved)
    resolve_once();
  pthread_mutex_unlock(&lock);
  errno = saved;
}
