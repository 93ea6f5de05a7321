/* Finds uvtrace's other files from the place of its executable, so that any prefix works. */
#include "base/install.h"
#include "base/errors.h"
#include "base/files.h"

#include <unistd.h>

char *installed_path(enum part part, const char *name) {
  static const char *const directories[][2] = {
      [PART_PROBE] = {BIN_TO_LIB "/uvtrace", "preload"},
      [PART_EXAMPLES] = {BIN_TO_LIB "/uvtrace/examples", "examples"},
      [PART_PAGE] = {BIN_TO_LIB "/uvtrace/page", "page/assets"},
      [PART_PKG_CONFIG] = {BIN_TO_LIB "/pkgconfig", BUILD_TO_PKG_CONFIG},
  };
  char *bin = realpath("/proc/self/exe", NULL);
  if (!bin)
    fail("cannot find where uvtrace is installed: /proc/self/exe: %m");
  *strrchr(bin, '/') = '\0';
  char *objects = format_text("%s/uvtrace.p", bin);
  bool is_build_tree = access(objects, F_OK) == 0;
  char *wanted = format_text("%s/%s/%s", bin, directories[part][is_build_tree], name);
  char *path = realpath(wanted, NULL);
  if (!path)
    fail("the installation is incomplete: %s: %m", wanted);
  free(wanted);
  free(objects);
  free(bin);
  return path;
}

void append_installed(struct buffer *out, enum part part, const char *name) {
  struct buffer text = {0};
  char *path = installed_path(part, name);
  if (!read_file(path, &text, SIZE_MAX))
    fail("cannot read %s: %m", path);
  append_bytes(out, text.data, text.length);
  buffer_free(&text);
  free(path);
}
