/* The runtimes that uvtrace knows. */
#include "runtimes/runtimes.h"

#include "names/owner.h"
#include "runtimes/node/node.h"

const struct runtime *const runtimes[] = {&node_runtime, NULL};
const char *const runtime_package_directories[] = {NODE_PACKAGES, "/site-packages/", NULL};

const struct runtime *runtime_of_script(const char *file) {
  const char *extension = strrchr(file, '.');
  for (size_t i = 0; extension && runtimes[i]; i++)
    for (const char *const *known = runtimes[i]->script_extensions; *known; known++)
      if (strcasecmp(extension, *known) == 0)
        return runtimes[i];
  return NULL;
}
