/* The names of JavaScript functions, from the map that V8 writes for perf. */
#pragma once

#include "names/binary.h"

struct perf_maps {
  struct perf_map *maps;
};

/* With `is_ours`, the file exists only because the probe asked for it, and is removed. */
void perf_maps_expect(struct perf_maps *maps, int pid, bool is_ours);

/* Opens the maps that have appeared. */
void perf_maps_open(struct perf_maps *maps);

bool perf_maps_find(struct perf_maps *maps, int pid, uint64_t address, struct place *place);
void perf_maps_forget(struct perf_maps *maps, int pid);
void perf_maps_free(struct perf_maps *maps);
