/* Compiles a C or C++ file that is the target of `run` or `record`. */
#pragma once

#include <stdbool.h>

/* By its ending, in either case. */
bool is_source_file(const char *path);

/* Returns the program's path. The program is removed when uvtrace exits. */
const char *compile_source(const char *path);
