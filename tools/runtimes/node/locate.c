/* Says which file and line a place in a script stands for, and whose code that is. */
#include "runtimes/node/node.h"
#include "runtimes/node/source_map.h"
#include "runtimes/node/v8/v8.h"

struct located_file {
  struct buffer path;
  struct source_map *map;
};

/* What follows the last node_modules is "name/..." or "@scope/name/...". */
static void append_package(struct buffer *out, const char *path) {
  static const char folder[] = NODE_PACKAGES;
  const char *name = NULL;
  for (const char *at = path; (at = strstr(at, folder)); at++)
    name = at + strlen(folder);
  size_t length = name ? strcspn(name, "/") : 0;
  if (length && *name == '@' && name[length])
    length += 1 + strcspn(name + length + 1, "/");
  append_bytes(out, name, length);
}

void node_locate(struct script_file *script, int line, int column, struct place *place) {
  struct located_file *file = script->state;
  if (!file) {
    script->state = file = NEW(struct located_file);
    append_path_of_url(&file->path, script->name);
    if (*script->map_url)
      file->map = source_map_open(script->map_url, buffer_text(&file->path));
  }
  const char *written = file->map && line > 0 ? source_map_find(file->map, &line, column) : NULL;
  char *real = written ? realpath(written, NULL) : NULL;
  const char *path = real ? real : written ? written : buffer_text(&file->path);
  append(&place->file, path);
  append_package(&place->package, path);
  place->line = line;
  place->is_installed = place->package.length || !is_script_of_program(path);
  free(real);
}

void node_close_file(struct script_file *script) {
  struct located_file *file = script->state;
  if (file) {
    source_map_close(file->map);
    buffer_free(&file->path);
    free(file);
  }
}
