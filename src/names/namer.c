/* Replaces the code addresses in records with ids, and sends a NAME record ahead of each new id. */
#include "names/namer.h"

#include "event/api.h"

#include <sys/stat.h>
#include <unistd.h>

#define RETURN_ADDRESS (UINT64_C(1) << 63) /* look up the byte before it */

struct known {
  uint64_t key;
  uint32_t id;
  UT_hash_handle hh;
};

struct file {
  uint64_t key; /* of its identity, so that a rebuilt file is another file */
  char *path;
  struct binary *binary;
  struct known *known;
  UT_hash_handle hh;
};

struct module {
  uint64_t start, end, bias;
  struct file *file;
};

struct space {
  uint64_t key; /* the pid; with a fork's serial above it, the copy for that child */
  char *executable, *directory;
  bool is_node;
  size_t count, capacity;
  struct module *modules;
  UT_hash_handle hh;
};

struct namer {
  struct record_sink sink;
  struct namer_hooks hooks;
  struct space *spaces, *space;
  struct file *files;
  struct known *elsewhere;
  uint32_t last_id;
  struct place place;
  struct buffer text;
  struct {
    uint64_t address;
    const struct space *space;
    uint32_t id;
  } recent[512];
};

struct namer *namer_new(struct record_sink sink, struct namer_hooks hooks) {
  struct namer *namer = NEW(struct namer);
  namer->sink = sink;
  namer->hooks = hooks;
  return namer;
}

static void free_space(struct space *space) {
  free(space->executable);
  free(space->directory);
  free(space->modules);
  free(space);
}

static void free_file(struct file *file) {
  TABLE_DESTROY(file->known, free);
  binary_close(file->binary);
  free(file->path);
  free(file);
}

void namer_free(struct namer *namer) {
  TABLE_DESTROY(namer->spaces, free_space);
  TABLE_DESTROY(namer->files, free_file);
  TABLE_DESTROY(namer->elsewhere, free);
  buffer_free(&namer->place.function);
  buffer_free(&namer->place.file);
  buffer_free(&namer->text);
  free(namer);
}

static void drop_space(struct namer *namer, uint64_t key) {
  struct space *space;
  KEY_FIND(namer->spaces, key, space);
  if (space) {
    HASH_DEL(namer->spaces, space);
    free_space(space);
    memset(namer->recent, 0, sizeof namer->recent);
  }
}

static struct space *add_space(struct namer *namer, uint64_t key, const char *executable,
                               const char *directory) {
  struct space *space = NEW(struct space);
  space->key = key;
  space->executable = copy_text(executable, strlen(executable));
  space->directory = copy_text(directory, strlen(directory));
  drop_space(namer, key);
  KEY_ADD(namer->spaces, space);
  return space;
}

static struct space *copy_space(struct namer *namer, uint64_t key, const struct space *from) {
  struct space *space = add_space(namer, key, from->executable, from->directory);
  space->is_node = from->is_node;
  for (; space->count < from->count; space->count++)
    *ITEM_AT(space->modules, space->capacity, space->count) = from->modules[space->count];
  return space;
}

void namer_select(struct namer *namer, int pid) {
  KEY_FIND(namer->spaces, (uint32_t)pid, namer->space);
  if (!namer->space)
    namer->space = add_space(namer, (uint32_t)pid, "/proc/self/exe", ".");
}

/* Opened at once, while the file is still the one that the process loaded. */
static struct file *find_file(struct namer *namer, const char *path) {
  struct stat status = {0};
  char *real = realpath(path, NULL);
  path = real ? real : path;
  stat(path, &status);
  uint64_t key = mix(mix_bytes(status.st_ino, path, strlen(path)),
                     (uint64_t)status.st_mtim.tv_sec << 30 | (uint64_t)status.st_mtim.tv_nsec);
  struct file *file;
  KEY_FIND(namer->files, key, file);
  if (!file) {
    file = NEW(struct file);
    *file = (struct file){key, copy_text(path, strlen(path)), .binary = binary_open(path)};
    KEY_ADD(namer->files, file);
  }
  free(real);
  return file;
}

void namer_add_module(struct namer *namer, uint64_t start, uint64_t end, uint64_t bias,
                      const char *path) {
  struct space *space = namer->space;
  size_t kept = 0;
  for (size_t i = 0; i < space->count; i++) {
    struct module *module = &space->modules[i];
    if (module->bias == bias && module->start == start && module->end == end)
      return;
  }
  for (size_t i = 0; i < space->count; i++) /* what overlaps has been unloaded, or is the same */
    if (space->modules[i].end <= start || space->modules[i].start >= end)
      space->modules[kept++] = space->modules[i];
  char *full = !*path                         ? format_text("%s", space->executable)
               : *path == '/' || *path == '[' ? format_text("%s", path)
                                              : format_text("%s/%s", space->directory, path);
  *ITEM_AT(space->modules, space->capacity, kept) =
      (struct module){start, end, bias, find_file(namer, full)};
  space->count = kept + 1;
  free(full);
  memset(namer->recent, 0, sizeof namer->recent);
}

static const struct module *find_module(const struct space *space, uint64_t address) {
  for (size_t i = 0; i < space->count; i++)
    if (address >= space->modules[i].start && address < space->modules[i].end)
      return &space->modules[i];
  return NULL;
}

/* The vDSO and generated code have no path. */
static bool is_system_path(const char *path) {
  return *path != '/' || strstr(path, "/libuv.so") || !strncmp(path, "/usr/", 5) ||
         !strncmp(path, "/lib", 4) || !strncmp(path, "/opt/", 5);
}

/* Where the source was built, or else beside the binary, as the installed examples have it. */
static char *find_source(const char *file, const char *module) {
  char *found = *file == '/' ? realpath(file, NULL) : NULL;
  if (!found && *file && strchr(module, '/')) {
    char *beside =
        format_text("%.*s/%s", (int)(strrchr(module, '/') - module), module, basename(file));
    found = realpath(beside, NULL);
    free(beside);
  }
  return found;
}

static uint32_t add_name(struct namer *namer, struct known **table, uint64_t key, unsigned flags,
                         const char *module, uint64_t time) {
  struct place *place = &namer->place;
  char *source = find_source(buffer_text(&place->file), module);
  const char *file = source ? source : place->file.data;
  bool is_users = flags & NAME_SCRIPT ? strncmp(file, "node:", 5) != 0
                  : source
                      ? strncmp(source, "/usr/include/", 13) != 0 && !strstr(module, "/libuvtrace")
                      : !is_system_path(module) && !namer->space->is_node;
  append_format(buffer_clear(&namer->text), "%.1024s%c%.4096s%c%.4096s",
                buffer_text(&place->function), 0, file, 0, module);

  struct known *known = NEW(struct known);
  known->key = key;
  known->id = ++namer->last_id;
  KEY_ADD(*table, known);
  struct record record = {.type = RECORD_NAME,
                          .flags = (uint16_t)(flags | (is_users ? 0 : NAME_INSTALLED)),
                          .length = (uint16_t)namer->text.length,
                          .time = time,
                          .name = {known->id, (uint64_t)place->line}};
  namer->sink.add(namer->sink.context, &record, namer->text.data);
  if (source && is_users && namer->hooks.on_source)
    namer->hooks.on_source(namer->hooks.context, source);
  free(source);
  return known->id;
}

static uint32_t name_in_module(struct namer *namer, const struct module *module, uint64_t tagged,
                               uint64_t time) {
  struct file *file = module->file;
  uint64_t key = tagged - module->bias;
  struct known *known;
  KEY_FIND(file->known, key, known);
  if (known)
    return known->id;

  uint64_t offset = key & SITE_ADDRESS_MASK, tail = (key & ~RETURN_ADDRESS) >> SITE_TAIL_SHIFT;
  uint64_t jump = file->binary && tail && tail <= API_COUNT
                      ? binary_find_tail_call(file->binary, offset, apis[tail - 1].name)
                      : 0;
  if (file->binary)
    binary_find(file->binary, jump ? jump : offset - (!tail && key & RETURN_ADDRESS),
                &namer->place);
  if (!namer->place.function.length)
    append_format(&namer->place.function, "%s+0x%llx", basename(file->path),
                  (unsigned long long)offset);
  return add_name(namer, &file->known, key, tail && !jump ? NAME_LINE_INFERRED : 0, file->path,
                  time);
}

/* Generated code moves, so it is known by its name and never by its address. */
static uint32_t name_elsewhere(struct namer *namer, bool is_script, uint64_t time) {
  struct place *place = &namer->place;
  if (!is_script)
    append(&place->function, "(generated code)");
  uint64_t key = mix_bytes(mix_bytes((uint64_t)place->line, place->file.data, place->file.length),
                           place->function.data, place->function.length);
  struct known *known;
  KEY_FIND(namer->elsewhere, key, known);
  return known ? known->id
               : add_name(namer, &namer->elsewhere, key, is_script ? NAME_SCRIPT : 0, "", time);
}

static uint32_t name_of(struct namer *namer, uint64_t tagged, uint64_t time) {
  uint64_t address = tagged & SITE_ADDRESS_MASK;
  size_t slot = mix(0, tagged) % COUNT_OF(namer->recent);
  if (!address)
    return 0;
  if (namer->recent[slot].address == tagged && namer->recent[slot].space == namer->space)
    return namer->recent[slot].id;

  namer->place.function.length = namer->place.file.length = 0;
  namer->place.line = 0;
  const struct module *module = find_module(namer->space, address);
  bool is_script =
      !module && namer->hooks.find_elsewhere(namer->hooks.context, (int)namer->space->key, address,
                                             &namer->place);
  if (!module && (is_script || !(module = find_module(namer->space, address))))
    return name_elsewhere(namer, is_script, time);
  uint32_t id = name_in_module(namer, module, tagged, time);
  namer->recent[slot].address = tagged;
  namer->recent[slot].space = namer->space;
  return namer->recent[slot].id = id;
}

static void name_stack(struct namer *namer, struct record *record, const char *text) {
  uint32_t ids[STACK_MAX];
  size_t count = MIN(record->length / sizeof(uint64_t), STACK_MAX);
  for (size_t i = 0; i < count; i++) {
    uint64_t address;
    memcpy(&address, text + i * sizeof address, sizeof address);
    bool is_running_here = i == 0 && record->type == RECORD_STALL;
    ids[i] =
        htole32(name_of(namer, address | (is_running_here ? 0 : RETURN_ADDRESS), record->time));
  }
  record->length = (uint16_t)(count * sizeof *ids);
  namer->sink.add(namer->sink.context, record, (const char *)ids);
}

static void begin_process(struct namer *namer, const struct record *record, const char *text) {
  uint64_t pid = namer->space->key, fork = record->process.parent | record->process.fork << 32;
  struct space *parents;
  KEY_FIND(namer->spaces, fork, parents);
  if (record->process.fork && parents) {
    namer->space = copy_space(namer, pid, parents);
    drop_space(namer, fork);
    return;
  }
  append_bytes(buffer_clear(&namer->text), text, record->length);
  append_bytes(&namer->text, "\0", 2);
  namer->space = add_space(namer, pid, namer->text.data, strchr(namer->text.data, '\0') + 1);
  namer->space->is_node = record->flags & PROCESS_NODE;
}

void namer_add_record(struct namer *namer, struct record *record, const char *text) {
  uint64_t pid = namer->space->key;
  switch (record->type) {
  case RECORD_ENTER:
    record->enter.function = name_of(namer, record->enter.function, record->time);
    break;
  case RECORD_CALL:
    record->call.site = name_of(namer, record->call.site | RETURN_ADDRESS, record->time);
    record->call.callback = name_of(namer, record->call.callback, record->time);
    break;
  case RECORD_STACK:
  case RECORD_STALL:
    if (record->flags & STALL_NO_STACK)
      break;
    name_stack(namer, record, text);
    return;
  case RECORD_MODULE:
    append_bytes(buffer_clear(&namer->text), text, record->length);
    namer_add_module(namer, record->module.start, record->module.end, record->module.bias,
                     buffer_text(&namer->text));
    return;
  case RECORD_PROCESS:
    begin_process(namer, record, text);
    break;
  case RECORD_FORK:
    if (record->fork.serial)
      copy_space(namer, pid | record->fork.serial << 32, namer->space);
    break;
  case RECORD_GONE:
    if (record->flags & GONE_PROCESS) {
      drop_space(namer, pid);
      namer_select(namer, 0);
    }
    break;
  default:
    break;
  }
  namer->sink.add(namer->sink.context, record, text);
}
