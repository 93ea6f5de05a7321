/* Source maps: from a position in generated JavaScript to the file and line that someone wrote. */
#pragma once

#include "base/buffer.h"

/* `url` is what follows "sourceMappingURL=" in the script at `script_path`: a file, or the map
 * itself. Returns NULL if there is no usable map. Nothing is fetched from a network. */
struct source_map *source_map_open(const char *url, const char *script_path);
void source_map_close(struct source_map *map);

/* Lines and columns count from 1. Returns the file and changes `*line`, or returns NULL. */
const char *source_map_find(const struct source_map *map, int *line, int column);

/* Appends a file: URL as a path, and anything else as it is. */
void append_path_of_url(struct buffer *out, const char *url);
