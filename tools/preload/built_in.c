/* Finds a libuv that is linked into an executable or library, and patches its entry points. */
#include "preload/attach.h"
#include "preload/patch.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Symbols that tell how a libuv was built, and its age if the linker has left uv_version out. */
#define CLUE_MAP(X) \
  X(SEPARATE_PHASES, "uv__run_idle") \
  X(SINCE_1_39, "uv__metrics_update_idle_time") \
  X(PATH_SEARCH, "uv__search_path") \
  X(SINCE_1_44_2, "uv__strtok") /* which the path search calls */ \
  X(SINCE_1_45, "uv_metrics_info")

#define X(id, name) CLUE_##id,
enum clue { CLUE_MAP(X) CLUE_COUNT };
#undef X

struct scan {
  const struct loaded *object;
  struct libuv_copy *copy;
  bool has_all_symbols; /* .symtab, and not just .dynsym */
  bool has_clones, mentions_pool;
  bool clues[CLUE_COUNT];
};

static void note_symbol(struct scan *scan, const char *name, struct code_range code) {
#define X(id, name) name,
  static const char *const clue_names[] = {CLUE_MAP(X)};
#undef X
  size_t length = strcspn(name, ".");
  const char *suffix = name + length;
  if (strcmp(name, "uv_version") == 0)
    scan->copy->version = (unsigned (*)(void))code.start;
  if (strcmp(name, "uv_loop_size") == 0)
    scan->copy->loop_size = (size_t(*)(void))code.start;
  for (int clue = 0; clue < CLUE_COUNT; clue++)
    scan->clues[clue] |= strcmp(name, clue_names[clue]) == 0;
  scan->clues[CLUE_SINCE_1_45] |= strstr(name, "uv__epoll_ctl_") == name;
  for (int api = 0; name[3] != '_' && api < API_COUNT; api++) {
    if (strncmp(name, apis[api].name, length) != 0 || apis[api].name[length])
      continue;
    if (!*suffix)
      scan->copy->functions[api] = code;
    else if (strcmp(suffix, ".cold") == 0)
      scan->copy->cold_parts[api] = code;
    else if (strncmp(suffix, ".lto_priv", 9) == 0)
      scan->has_clones = true;
  }
}

static const ElfW(Shdr) *
    find_section(const ElfW(Ehdr) * file, size_t size, const ElfW(Shdr) * sections, unsigned type) {
  for (unsigned i = 0; i < file->e_shnum; i++) {
    const ElfW(Shdr) *section = &sections[i];
    if (section->sh_type == type && section->sh_link < file->e_shnum &&
        section->sh_offset + section->sh_size <= size &&
        sections[section->sh_link].sh_offset + sections[section->sh_link].sh_size <= size)
      return section;
  }
  return NULL;
}

static void scan_symbols(const char *image, size_t size, struct scan *scan) {
  const ElfW(Ehdr) *file = (const void *)image;
  if (size < sizeof *file || file->e_shoff + file->e_shnum * sizeof(ElfW(Shdr)) > size)
    return;
  const ElfW(Shdr) *sections = (const void *)(image + file->e_shoff);
  const ElfW(Shdr) *table = find_section(file, size, sections, SHT_SYMTAB);
  scan->has_all_symbols = table != NULL;
  if (!table && !(table = find_section(file, size, sections, SHT_DYNSYM)))
    return;

  const ElfW(Shdr) *strings = &sections[table->sh_link];
  const ElfW(Sym) *symbols = (const void *)(image + table->sh_offset);
  for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
    const ElfW(Sym) *symbol = &symbols[i];
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
        symbol->st_name + 3 >= strings->sh_size)
      continue;
    const char *name = image + strings->sh_offset + symbol->st_name;
    if (memcmp(name, "uv_", 3) == 0)
      note_symbol(
          scan, name,
          (struct code_range){(uint8_t *)(scan->object->bias + symbol->st_value), symbol->st_size});
  }
}

static void scan_file(struct scan *scan) {
  static const char pool_variable[] = "UV_THREADPOOL_SIZE";
  struct stat file;
  int fd = open(*scan->object->path ? scan->object->path : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return;
  size_t size = fstat(fd, &file) == 0 ? (size_t)file.st_size : 0;
  void *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  if (image == MAP_FAILED)
    return;
  scan_symbols(image, size, scan);
  /* With no symbols to go by: every loop links the thread pool in, which reads this variable. */
  scan->mentions_pool = !scan->has_all_symbols && !scan->copy->functions[API_uv_run].start &&
                        loaded_imports(scan->object, "epoll_ctl") &&
                        !loaded_imports(scan->object, "uv_run") &&
                        memmem(image, size, pool_variable, sizeof pool_variable);
  munmap(image, size);
}

static bool is_in_every_version(int api) {
  return api != API_uv_pipe_bind2 && api != API_uv_pipe_connect2 && api != API_uv_udp_try_send2 &&
         api != API_uv_udp_open_ex;
}

/* A function without a symbol is harmless only if the linker left it out. */
static const char *check_complete(const struct scan *scan) {
  if (scan->mentions_pool)
    return "its symbols are stripped";
  if (scan->has_all_symbols)
    return scan->clues[CLUE_SEPARATE_PHASES] && !scan->has_clones
               ? NULL
               : "link-time optimisation has merged libuv's functions into their callers";
  for (int api = 0; api < API_COUNT; api++)
    if (!scan->copy->functions[api].start && is_in_every_version(api))
      return "it is stripped, and exports only some of libuv's functions";
  return NULL;
}

/* 0 stands for any version older than uvtrace supports. */
static unsigned infer_version(const struct scan *scan) {
  const bool *has = scan->clues;
  if (has[CLUE_SINCE_1_45])
    return LIBUV_VERSION(1, 46, 0);
  bool is_older = !has[CLUE_SINCE_1_39] || (has[CLUE_PATH_SEARCH] && !has[CLUE_SINCE_1_44_2]);
  return scan->has_all_symbols && has[CLUE_SEPARATE_PHASES] && is_older ? 0 : LIBUV_OLDEST;
}

bool built_in_describe(const struct loaded *object, struct libuv_copy *copy) {
  struct scan scan = {object, copy};
  scan_file(&scan);
  copy->problem = check_complete(&scan);
  copy->inferred_version = infer_version(&scan);
  return copy->functions[API_uv_run].start || scan.mentions_pool;
}

extern const char attach_entry_void[], attach_entry_value[], attach_return[];

static void *load_patcher(void) {
  char path[PATH_MAX + sizeof PATCH_MODULE];
  Dl_info info;
  if (!dladdr((void *)load_patcher, &info) || !realpath(info.dli_fname, path))
    return NULL;
  memcpy(strrchr(path, '/') + 1, PATCH_MODULE, sizeof PATCH_MODULE);
  return dlopen(path, RTLD_NOW);
}

bool built_in_attach(const struct loaded *object, const struct libuv_copy *copy,
                     char why[REASON_MAX]) {
  struct patch patches[API_COUNT];
  size_t index[API_COUNT], count = 0;
  for (int api = 0; api < API_COUNT; api++) {
    struct code_range body = copy->functions[api];
    /* The linker may have folded two functions into one. */
    for (index[api] = 0; index[api] < count; index[api]++)
      if (patches[index[api]].body.start == body.start)
        break;
    if (body.start && index[api] == count)
      patches[count++] =
          (struct patch){apis[api].name, body, copy->cold_parts[api], (uintptr_t)wrappers[api],
                         (uintptr_t)(apis[api].returns ? attach_entry_value : attach_entry_void)};
  }

  void *module = load_patcher();
  if (!module) {
    snprintf(why, REASON_MAX, "%s", dlerror());
    return false;
  }
  bool done = ((patch_all_fn *)dlsym(module, "uvtrace_patch_all"))(patches, count, why, REASON_MAX);
  dlclose(module);
  for (int api = 0; done && api < API_COUNT; api++)
    resolve_function((enum api)api,
                     copy->functions[api].start ? (void *)patches[index[api]].original : NULL);
  preload.attach_return = (uintptr_t)attach_return;
  return done;
}
