/* The runtimes that uvtrace knows. */
#include "runtimes/node/node.h"

const struct runtime *const runtimes[] = {&node_runtime, NULL};
