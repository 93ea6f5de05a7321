/* Keeps track of which file lies at which addresses in each process. */
#include "names/spaces.h"

#include "names/owner.h"

#include <sys/stat.h>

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

void spaces_free(struct namer *namer) {
  TABLE_DESTROY(namer->spaces, free_space);
  TABLE_DESTROY(namer->files, free_file);
}

static void drop_space(struct namer *namer, uint64_t key) {
  struct space *space;
  KEY_FIND(namer->spaces, key, space);
  if (space) {
    KEY_REMOVE(namer->spaces, space);
    free_space(space);
    memset(namer->recent.at, 0, sizeof namer->recent.at);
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
  space->has_runtime = from->has_runtime;
  for (; space->count < from->count; space->count++)
    *ITEM_AT(space->modules, space->capacity, space->count) = from->modules[space->count];
  return space;
}

void namer_select(struct namer *namer, int pid) {
  KEY_FIND(namer->spaces, (uint32_t)pid, namer->recent.space);
  if (!namer->recent.space)
    namer->recent.space = add_space(namer, (uint32_t)pid, "/proc/self/exe", ".");
}

/* Opened at once, while the file is still the one that the process loaded. */
static struct file *find_file(struct namer *namer, const char *path, const char *readable) {
  struct stat status = {0};
  char *real = readable ? NULL : realpath(path, NULL);
  path = real ? real : path;
  readable = readable ? readable : path;
  stat(readable, &status);
  uint64_t key = mix(mix_bytes(status.st_ino, path, strlen(path)),
                     (uint64_t)status.st_mtim.tv_sec << 30 | (uint64_t)status.st_mtim.tv_nsec);
  struct file *file;
  KEY_FIND(namer->files, key, file);
  if (!file) {
    file = NEW(struct file);
    *file =
        (struct file){key, .path = copy_text(path, strlen(path)), .binary = binary_open(readable),
                      .is_installed = is_installed_binary(path)};
    KEY_ADD(namer->files, file);
  }
  free(real);
  return file;
}

/* Modules are announced again and again. The file is looked for anew only if it may be another one,
 * after a dlclose: until then, a rebuilt file at the same path is not what the process runs. */
static void add_module(struct namer *namer, struct module added, const char *path,
                       unsigned unloads) {
  struct space *space = namer->recent.space;
  struct module *old = (struct module *)space_find_module(space, added.start);
  bool is_in_place = old && old->start == added.start && old->bias == added.bias;
  added.announcement = mix_bytes(*path ? unloads : 0, path, strlen(path));
  if (is_in_place && old->announcement == added.announcement)
    return;
  char *full = !*path                         ? format_text("%s", space->executable)
               : *path == '/' || *path == '[' ? format_text("%s", path)
                                              : format_text("%s/%s", space->directory, path);
  added.file = added.file ? added.file : find_file(namer, full, NULL);
  free(full);
  /* A file that can no longer be read has been deleted, and is most likely the one known there. */
  if (is_in_place && (old->file == added.file || !added.file->binary)) {
    old->announcement = unloads ? added.announcement : old->announcement;
    return;
  }
  size_t kept = 0;
  for (size_t i = 0; i < space->count; i++) /* what overlaps has been unloaded */
    if (space->modules[i].end <= added.start || space->modules[i].start >= added.end)
      space->modules[kept++] = space->modules[i];
  *ITEM_AT(space->modules, space->capacity, kept) = added;
  space->count = kept + 1;
  memset(namer->recent.at, 0, sizeof namer->recent.at);
}

void namer_add_module(struct namer *namer, uint64_t start, uint64_t end, uint64_t bias,
                      const char *path) {
  add_module(namer, (struct module){start, end, bias}, path, 0);
}

void namer_add_foreign_module(struct namer *namer, uint64_t start, uint64_t end, uint64_t bias,
                              const char *path, const char *readable) {
  add_module(namer, (struct module){start, end, bias, .file = find_file(namer, path, readable)},
             path, 0);
}

void namer_forget_modules(struct namer *namer) {
  namer->recent.space->count = 0;
  memset(namer->recent.at, 0, sizeof namer->recent.at);
}

const struct module *space_find_module(const struct space *space, uint64_t address) {
  for (size_t i = 0; i < space->count; i++)
    if (address >= space->modules[i].start && address < space->modules[i].end)
      return &space->modules[i];
  return NULL;
}

static void begin_process(struct namer *namer, const struct record *record, const char *text) {
  uint64_t pid = namer->recent.space->key,
           fork = record->process.parent | record->process.fork << 32;
  struct space *parents;
  KEY_FIND(namer->spaces, fork, parents);
  if (record->process.fork && parents) {
    namer->recent.space = copy_space(namer, pid, parents);
    drop_space(namer, fork);
    return;
  }
  append_bytes(buffer_clear(&namer->text), text, record->length);
  append_bytes(&namer->text, "\0", 2);
  namer->recent.space = add_space(namer, pid, namer->text.data, strchr(namer->text.data, '\0') + 1);
  namer->recent.space->has_runtime = record->flags & PROCESS_RUNTIMES;
}

void spaces_follow_record(struct namer *namer, const struct record *record, const char *text) {
  uint64_t pid = namer->recent.space->key;
  switch (record->type) {
  case RECORD_MODULE:
    append_bytes(buffer_clear(&namer->text), text, record->length);
    add_module(namer,
               (struct module){record->module.start, record->module.end, record->module.bias},
               buffer_text(&namer->text), record->flags);
    break;
  case RECORD_PROCESS:
    begin_process(namer, record, text);
    break;
  case RECORD_FORK:
    if (record->fork.serial)
      copy_space(namer, pid | record->fork.serial << 32, namer->recent.space);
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
}
