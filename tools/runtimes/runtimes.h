/* The runtimes that uvtrace knows. */
#pragma once

#include "model/runtime.h"

/* The runtime that runs a file of this name, or NULL. */
const struct runtime *runtime_of_script(const char *file);
