/* Finds the real functions behind the wrappers, and decides whether their libuv can be traced. */
#include "probe/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

void *resolve_next(void *_Atomic *cache, const char *name) {
  int saved = errno;
  void *next = dlsym(RTLD_NEXT, name);
  atomic_store_explicit(cache, next, memory_order_relaxed);
  errno = saved;
  return next;
}

static int missing_function(void) {
  return UV_ENOSYS;
}

void resolve_function(enum api api, void *real) {
  probe.real[api] = real ? FN(real) : FN(missing_function);
}

/* The probe reads libuv's structs, so another layout would crash the program. */
bool resolve_supports(unsigned version, size_t (*loop_size)(void), char *why, size_t why_size) {
  const char *problem =
      version < LIBUV_OLDEST ? "is older than 1.44.2, the oldest that uvtrace supports"
      : version >> 16 != 1 || (loop_size && loop_size() != sizeof(uv_loop_t))
          ? "lays its structs out differently from the libuv 1.x that uvtrace knows"
          : NULL;
  if (problem)
    snprintf(why, why_size, "version %u.%u.%u %s", version >> 16, version >> 8 & 0xff,
             version & 0xff, problem);
  return !problem;
}

/* For the linked library; the preload is told of libuv as that is loaded. uv_version is not
 * wrapped, so whatever defines it is libuv. */
static void find_libuv(void) {
  Dl_info info;
  const ElfW(Sym) *symbol = NULL;
  void *version = dlsym(RTLD_DEFAULT, "uv_version");
  void *libuv =
      version && dladdr(version, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  for (int api = 0; api < API_COUNT; api++)
    resolve_function((enum api)api, libuv ? dlsym(libuv, apis[api].name) : NULL);
  if (libuv) {
    probe.version = ((unsigned (*)(void))version)();
    probe.refused = !resolve_supports(probe.version, (size_t(*)(void))dlsym(libuv, "uv_loop_size"),
                                      probe.refusal, sizeof probe.refusal);
    if (dladdr1((void *)probe.real[API_uv_run], &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
      probe.run_code = (struct code_range){info.dli_saddr, symbol->st_size};
    struct dl_find_object file;
    if (_dl_find_object(version, &file) == 0 && *file.dlfo_link_map->l_name)
      probe.libuv_code = (struct code_range){
          file.dlfo_map_start, (size_t)((char *)file.dlfo_map_end - (char *)file.dlfo_map_start)};
  }
  (void)dlerror();
}

void resolve_announce(void) {
  struct record record = {
      .type = RECORD_LIBUV, .flags = (uint16_t)probe.libuv_flags, .libuv.version = probe.version};
  emit(NULL, &record, NULL);
  host_found_libuv();
}

bool resolve_libuv(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  if (probe.resolved || probe.refused)
    return probe.resolved;
  int saved = errno;
  pthread_mutex_lock(&lock);
  if (!probe.version)
    find_libuv();
  if (probe.version && !probe.resolved && !probe.refused) {
    resolve_announce();
    probe.resolved = true;
  }
  pthread_mutex_unlock(&lock);
  errno = saved;
  return probe.resolved;
}

/* The next library may get the address of this one, so what is known of addresses is void. The
 * count goes up before as well, because another thread may load and use a library before this
 * returns. */
EXPORT int dlclose(void *handle) {
  probe.unloads++;
  int result = NEXT(dlclose)(handle);
  probe.unloads++;
  return result;
}
