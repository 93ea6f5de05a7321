/* The names of JavaScript functions, from the map that V8 writes for perf. */
#include "recorder/perf_map.h"

#include "event/session.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct function {
  uint64_t start;
  uint32_t size, name;
};

struct perf_map {
  int pid, fd;
  bool is_ours;
  struct buffer text;
  size_t parsed, count, capacity;
  struct function *functions;
  struct perf_map *next;
};

static void open_map(struct perf_map *map) {
  char path[32];
  struct stat file;
  snprintf(path, sizeof path, PERF_MAP_PATH, map->pid);
  int fd = map->fd < 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
  if (fd < 0)
    return;
  if (fstat(fd, &file) != 0 || file.st_uid != geteuid()) {
    close(fd);
    return;
  }
  map->fd = fd;
  if (map->is_ours)
    unlink(path);
}

void perf_maps_expect(struct perf_maps *maps, int pid, bool is_ours) {
  struct perf_map *map = NEW(struct perf_map);
  *map = (struct perf_map){.pid = pid, .fd = -1, .is_ours = is_ours};
  LL_PREPEND(maps->maps, map);
}

void perf_maps_open(struct perf_maps *maps) {
  for (struct perf_map *map = maps->maps; map; map = map->next)
    open_map(map);
}

/* Each line is a start, a size and a name. */
static void read_more(struct perf_map *map) {
  enum { CHUNK = 64 << 10 };
  open_map(map);
  for (ssize_t size; (size = read(map->fd, buffer_room(&map->text, CHUNK), CHUNK)) > 0;)
    map->text.length += (size_t)size;
  for (char *at = map->text.data + map->parsed, *end;
       (end = memchr(at, '\n', map->text.length - map->parsed)); at = end + 1) {
    *end = '\0';
    struct function *function = ITEM_AT(map->functions, map->capacity, map->count);
    function->start = strtoull(at, &at, 16);
    function->size = (uint32_t)strtoul(at, &at, 16);
    function->name = (uint32_t)(at - map->text.data);
    map->count++;
    map->parsed = (size_t)(end + 1 - map->text.data);
  }
}

/* A file: URL has its special characters in hexadecimal. */
static void put_location(struct buffer *out, const char *at, const char *end) {
  bool is_url = strncmp(at, "file://", 7) == 0;
  for (at += is_url ? 7 : 0; at < end; at++) {
    char c = *at;
    if (is_url && c == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
      c = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
      at += 2;
    }
    put_bytes(out, &c, 1);
  }
}

/* Such as " JS:*name /path/app.js:12:3". Names and paths can both have spaces. */
static bool parse_name(const char *text, struct place *place) {
  const char *name = strchr(text, ':');
  if (!name)
    return false;
  name += 1 + strspn(name + 1, "~^+*'");
  const char *column = strrchr(name, ':');
  const char *line = column ? memrchr(name, ':', (size_t)(column - name)) : NULL;
  const char *space = line ? memrchr(name, ' ', (size_t)(line - name)) : NULL;
  if (!space)
    return false;
  const char *path = strstr(name, " /");
  space = path && path < space ? path : space;
  put_bytes(&place->function, name, (size_t)(space - name));
  put(&place->function, space == name ? "(anonymous)" : "");
  put_location(&place->file, space + 1, line);
  place->line = (int)strtol(line + 1, NULL, 10);
  return true;
}

bool perf_maps_find(struct perf_maps *maps, int pid, uint64_t address, struct place *place) {
  struct perf_map *map;
  LL_SEARCH_SCALAR(maps->maps, map, pid, pid);
  if (!map)
    return false;
  read_more(map);
  for (size_t i = map->count; i-- > 0;) /* memory is reused, so the latest entry counts */
    if (address - map->functions[i].start < map->functions[i].size)
      return parse_name(map->text.data + map->functions[i].name, place);
  return false;
}

void perf_maps_forget(struct perf_maps *maps, int pid) {
  struct perf_map *map;
  LL_SEARCH_SCALAR(maps->maps, map, pid, pid);
  if (!map)
    return;
  LL_DELETE(maps->maps, map);
  open_map(map);
  if (map->fd >= 0)
    close(map->fd);
  buffer_free(&map->text);
  free(map->functions);
  free(map);
}

void perf_maps_free(struct perf_maps *maps) {
  while (maps->maps)
    perf_maps_forget(maps, maps->maps->pid);
}
