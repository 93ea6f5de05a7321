/* The runtimes that the probe knows. */
#include "runtimes/node/probe.h"

static const struct runtime_probe *const probes[] = {&node_probe, NULL};

const struct runtime_probe *runtime_probe;

unsigned runtime_probe_find(void) {
  for (size_t i = 0; probes[i] && !runtime_probe; i++)
    if (probes[i]->is_here())
      runtime_probe = probes[i];
  return runtime_probe ? runtime_probe->process_flag : 0;
}
