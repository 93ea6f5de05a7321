/* Finds out which ways past libc can be taken. */
#include "probe/shortcuts.h"

#include <dlfcn.h>

struct shortcuts shortcuts;

static void *find_in(const char *library, const char *name) {
  void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  return handle ? dlsym(handle, name) : NULL;
}

static bool libc_is_next(const char *name) {
  return dlsym(RTLD_NEXT, name) == find_in("libc.so.6", name);
}

void shortcuts_find(void) {
  shortcuts.poll = libc_is_next("epoll_wait") && libc_is_next("epoll_pwait");
  if (libc_is_next("clock_gettime"))
    shortcuts.clock = (clock_reader)find_in("linux-vdso.so.1", "__vdso_clock_gettime");
  (void)dlerror();
}
