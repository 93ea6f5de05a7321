/* Reads source maps, as ECMA-426 defines them. */
#include "runtimes/node/source_map.h"

#include "base/files.h"

#include <ctype.h>
#include <json.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAP_SIZE_MAX = 256 << 20, NO_SOURCE = -1 };

/* From here on, up to the next segment of its line, the code comes from `source_line`. */
struct segment {
  int line, column, source, source_line;
};

struct source_map {
  char **sources;
  struct segment *segments;
  size_t source_count, source_capacity, count, capacity;
};

static void append_unescaped(struct buffer *out, const char *text, size_t length) {
  for (const char *at = text; at < text + length; at++) {
    char c = *at;
    if (c == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
      c = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
      at += 2;
    }
    append_bytes(out, &c, 1);
  }
}

void append_path_of_url(struct buffer *out, const char *url) {
  if (strncmp(url, "file://", 7) == 0)
    append_unescaped(out, url + 7, strcspn(url + 7, "?#"));
  else
    append(out, url);
}

static int base64_digit(char c) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const char *found = c ? strchr(digits, c) : NULL;
  return found ? (int)(found - digits) : -1;
}

static void append_data_of_url(struct buffer *out, const char *url) {
  const char *comma = strchr(url, ',');
  if (!comma)
    return;
  if (!memmem(url, (size_t)(comma - url), ";base64", 7)) {
    append_unescaped(out, comma + 1, strlen(comma + 1));
    return;
  }
  unsigned bits = 0, count = 0;
  for (int digit; (digit = base64_digit(*++comma)) >= 0;) {
    bits = bits << 6 | (unsigned)digit;
    if ((count += 6) >= 8)
      append_bytes(out, &(uint8_t){(uint8_t)(bits >> (count -= 8))}, 1);
  }
}

/* A reference is a URL, but tools also write plain paths there, with no escapes. */
static char *resolve(const char *reference, const char *beside) {
  struct buffer path = {0};
  const char *slash = strrchr(beside, '/');
  if (*reference != '/' && !strstr(reference, "://") && slash)
    append_bytes(&path, beside, (size_t)(slash + 1 - beside));
  size_t start = path.length;
  append_path_of_url(&path, reference);
  if (access(buffer_text(&path), F_OK) != 0 && !strstr(reference, "://")) {
    path.length = start;
    append_unescaped(&path, reference, strlen(reference));
  }
  return (char *)buffer_text(&path);
}

/* webpack writes "webpack://name/./src/a.js", counting from the project's folder. That is taken to
 * be the nearest one above the map that has such a file. */
static char *find_source(const char *name, const char *map_path) {
  const char *scheme = strstr(name, "://"), *relative = scheme ? strchr(scheme + 3, '/') : NULL;
  if (!relative || strncmp(name, "file:", 5) == 0)
    return resolve(name, map_path);
  for (size_t length = strlen(map_path); length--;) {
    if (map_path[length] != '/')
      continue;
    char *path = format_text("%.*s%s", (int)length, map_path, relative);
    if (access(path, F_OK) == 0)
      return path;
    free(path);
  }
  return format_text("%s", name);
}

/* Five bits a digit, the lowest first. The lowest bit of all is the sign. */
static bool add_step(const char **at, int *value) {
  uint64_t number = 0;
  for (int shift = 0, digit; shift < 35 && (digit = base64_digit(**at)) >= 0; shift += 5) {
    number |= (uint64_t)(digit & 31) << shift;
    ++*at;
    if (digit < 32)
      return !__builtin_add_overflow(*value, (int64_t)(number >> 1) * (number & 1 ? -1 : 1), value);
  }
  return false;
}

/* Lines are parted by ';' and segments by ','. Each number is a step from the one before. */
static void add_segments(struct source_map *map, const char *at, struct segment now) {
  for (int ignored = 0; *at && now.line < INT_MAX; ignored = 0) {
    if (*at == ';' || *at == ',') {
      now.column = *at == ';' ? 0 : now.column;
      now.line += *at++ == ';';
      continue;
    }
    if (!add_step(&at, &now.column))
      return;
    bool has_source = add_step(&at, &now.source) && add_step(&at, &now.source_line);
    while (add_step(&at, &ignored)) /* the column and the name */
      ignored = 0;
    struct segment *segment = ITEM_AT(map->segments, map->capacity, map->count);
    *segment = now;
    segment->source = has_source ? now.source : NO_SOURCE;
    map->count++;
  }
}

static const char *text_of(json_object *value) {
  return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

static size_t length_of(json_object *value) {
  return json_object_is_type(value, json_type_array) ? json_object_array_length(value) : 0;
}

static void add_section(struct source_map *map, json_object *json, json_object *offset,
                        const char *map_path) {
  struct segment start = {json_object_get_int(json_object_object_get(offset, "line")),
                          json_object_get_int(json_object_object_get(offset, "column")),
                          (int)map->source_count};
  const char *root = text_of(json_object_object_get(json, "sourceRoot"));
  json_object *sources = json_object_object_get(json, "sources");
  for (size_t i = 0; i < length_of(sources); i++) {
    char *name = format_text("%s%s%s", root, *root && root[strlen(root) - 1] != '/' ? "/" : "",
                             text_of(json_object_array_get_idx(sources, i)));
    *ITEM_AT(map->sources, map->source_capacity, map->source_count) = find_source(name, map_path);
    map->source_count++;
    free(name);
  }
  add_segments(map, text_of(json_object_object_get(json, "mappings")), start);
}

static int by_position(const void *a, const void *b) {
  const struct segment *left = a, *right = b;
  return left->line != right->line
             ? (left->line > right->line) - (left->line < right->line)
             : (left->column > right->column) - (left->column < right->column);
}

struct source_map *source_map_open(const char *url, const char *script_path) {
  struct buffer text = {0};
  struct stat file;
  char *path = strncmp(url, "data:", 5) == 0 ? NULL : resolve(url, script_path);
  if (!path)
    append_data_of_url(&text, url);
  else if (stat(path, &file) == 0 && S_ISREG(file.st_mode))
    read_file(path, &text, MAP_SIZE_MAX);
  /* A byte order mark, or a guard against being run as a script, may come first. */
  const char *start = strchr(buffer_text(&text), '{');
  json_object *json = start ? json_tokener_parse(start) : NULL;
  buffer_free(&text);

  struct source_map *map = json ? NEW(struct source_map) : NULL;
  json_object *sections = json_object_object_get(json, "sections");
  for (size_t i = 0; i < length_of(sections); i++) {
    json_object *section = json_object_array_get_idx(sections, i);
    add_section(map, json_object_object_get(section, "map"),
                json_object_object_get(section, "offset"), path ? path : script_path);
  }
  if (json && !sections)
    add_section(map, json, NULL, path ? path : script_path);
  if (map && map->count)
    qsort(map->segments, map->count, sizeof *map->segments, by_position);
  json_object_put(json);
  free(path);
  return map;
}

void source_map_close(struct source_map *map) {
  if (!map)
    return;
  for (size_t i = 0; i < map->source_count; i++)
    free(map->sources[i]);
  free((void *)map->sources);
  free(map->segments);
  free(map);
}

const char *source_map_find(const struct source_map *map, int *line, int column) {
  struct segment wanted = {*line - 1, column - 1};
  size_t low = 0, high = map->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (by_position(&map->segments[middle], &wanted) <= 0)
      low = middle + 1;
    else
      high = middle;
  }
  /* The segment that covers it, or else the first of its line. */
  size_t index = low && map->segments[low - 1].line == wanted.line ? low - 1 : low;
  const struct segment *found = index < map->count ? &map->segments[index] : NULL;
  if (!found || found->line != wanted.line || (size_t)found->source >= map->source_count ||
      found->source_line < 0 || found->source_line == INT_MAX)
    return NULL;
  *line = found->source_line + 1;
  return map->sources[found->source];
}
