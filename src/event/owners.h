/* How the code of uvtrace and of libuv is known: by sonames in a process, and by flags in records.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

/* More flags of a NAME record. Each comes with NAME_INSTALLED. */
enum { NAME_UVTRACE = 8, NAME_LIBUV = 16 };

#define LIBRARY_SONAME "libuvtrace.so.0"
#define PRELOAD_SONAME "libuvtrace-probe.so"

/* libuv.so, with or without a version. */
static inline bool is_libuv_soname(const char *soname) {
  size_t stem = strlen("libuv.so");
  return strncmp(soname, "libuv.so", stem) == 0 &&
         !soname[stem + strspn(soname + stem, ".0123456789")];
}
