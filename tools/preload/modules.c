/* Tells the recorder which file a code address is in: by the time it looks, the process may be
 * gone. */
#include "preload/preload.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* _dl_find_object takes no lock. */
void announce_module_slowly(const void *code) {
  struct dl_find_object found;
  if (!(probe_sinks() & SINK_RING) || _dl_find_object((void *)code, &found) != 0)
    return;
  uintptr_t start = (uintptr_t)found.dlfo_map_start, end = (uintptr_t)found.dlfo_map_end;
  unsigned unloads = probe.unloads;
  if (preload_thread.unloads != unloads)
    memset(preload_thread.modules, 0, sizeof preload_thread.modules);
  preload_thread.unloads = unloads;
  memmove(&preload_thread.modules[1], &preload_thread.modules[0],
          sizeof preload_thread.modules - sizeof *preload_thread.modules);
  preload_thread.modules[0] = (struct announced){start, end - start};

  const char *path = found.dlfo_link_map->l_name;
  if (!*path)
    preload_thread.executable = preload_thread.modules[0];
  struct record record = {.type = RECORD_MODULE,
                          .flags = (uint16_t)unloads,
                          .length = (uint16_t)strnlen(path, TEXT_MAX),
                          .module = {start, end, found.dlfo_link_map->l_addr}};
  emit(NULL, &record, path);
}

/* For when the recorder may not have got the announcements. */
void forget_announced_modules(void) {
  memset(preload_thread.modules, 0, sizeof preload_thread.modules);
  preload_thread.executable.size = 0;
}
