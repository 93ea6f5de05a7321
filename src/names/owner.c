/* Decides whether code is the user's own, or something that they installed or copied in.
 *
 * A wrong "installed" turns the user's errors into notes. So code is theirs unless a fact says
 * otherwise, and only whole parts of a path count. */
#include "names/owner.h"

#include "base/buffer.h"

#include <unistd.h>

static bool starts_with_any(const char *text, const char *const *starts) {
  while (*starts && !starts_with(text, *starts))
    starts++;
  return *starts != NULL;
}

static bool holds_any(const char *path, size_t directory_length, const char *const *names) {
  bool found = false;
  for (; *names && !found; names++) {
    char *inside = format_text("%.*s/%s", (int)directory_length, path, *names);
    found = access(inside, F_OK) == 0;
    free(inside);
  }
  return found;
}

bool is_installed_binary(const char *path) {
  static const char *const system_directories[] = {
      "/bin/",       "/sbin/",        "/lib/",           "/lib64/",
      "/usr/bin/",   "/usr/sbin/",    "/usr/lib/",       "/usr/lib64/",
      "/usr/share/", "/usr/libexec/", "/usr/local/bin/", "/usr/local/lib/",
      "/snap/",      "/nix/store/",   "/gnu/store/",     NULL};
  static const char *const conda_directories[] = {"/bin/", "/lib/", NULL};
  static const char *const conda_marks[] = {"conda-meta/history", NULL};
  /* The vDSO and generated code have no path. */
  if (*path != '/' || starts_with_any(path, system_directories))
    return true;
  for (const char *slash = path; slash; slash = strchr(slash + 1, '/'))
    if (starts_with_any(slash, runtime_package_directories) ||
        (starts_with_any(slash, conda_directories) &&
         holds_any(path, (size_t)(slash - path), conda_marks)))
      return true;
  return false;
}

/* An included file is another project's if, below the directory that it shares with the file that
 * includes it, it lies in a place for dependencies or in a tree with a licence of its own. */
static bool is_from_other_project(const char *source, const char *compiled_file) {
  static const char *const dependency_directories[] = {
      "/third_party/", "/third-party/", "/3rdparty/",        "/vendor/",      "/deps/", "/_deps/",
      "/subprojects/", "/.conan2/",     "/vcpkg_installed/", "/include/c++/", NULL};
  static const char *const project_marks[] = {"LICENSE", "LICENSE.md", "LICENSE.txt", "COPYING",
                                              NULL};
  const char *shared_end = source;
  for (size_t i = 0; source[i] && source[i] == compiled_file[i]; i++)
    shared_end = source[i] == '/' ? source + i : shared_end;
  for (const char *slash = shared_end; slash; slash = strchr(slash + 1, '/'))
    if (starts_with_any(slash, dependency_directories) ||
        starts_with_any(slash, runtime_package_directories) ||
        (slash > shared_end && holds_any(source, (size_t)(slash - source), project_marks)))
      return true;
  return false;
}

bool is_installed_source(const char *function, const char *source, const char *compiled_file) {
  static const char *const system_directories[] = {
      "/usr/include/", "/usr/local/include/", "/usr/lib/", "/usr/lib64/", "/usr/src/debug/", NULL};
  /* uvw, the usual C++ wrapper of libuv, is often copied in or built along with the program. */
  static const char *const namespaces[] = {"std::", "uvw::", NULL};
  return starts_with_any(source, system_directories) || starts_with_any(function, namespaces) ||
         (compiled_file && is_from_other_project(source, compiled_file));
}
