/* Decides whether code is the user's own, or something that they installed or copied in. */
#pragma once

#include <stdbool.h>

/* For an executable or library whose source is not at hand. */
bool is_installed_binary(const char *path);

/* For one function. `compiled_file` is NULL, or the file that included `source`; then both are real
 * paths. */
bool is_installed_source(const char *function, const char *source, const char *compiled_file);

/* Where runtimes install their packages, each between slashes. It ends with NULL. The tools define
 * it, and the library leaves it empty. */
extern const char *const runtime_package_directories[];
