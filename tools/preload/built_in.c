/* Finds a libuv that is linked into the executable, and puts the wrappers in front of it. */
#include "preload/patch.h"
#include "preload/preload.h"
#include "probe/shortcuts.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct found {
  struct patch patches[API_COUNT];
  unsigned (*version)(void);
  bool has_all_symbols; /* .symtab, and not just .dynsym */
  bool has_poll, has_metrics, has_clones;
};

static void note_symbol(struct found *found, const char *name, struct code_range code) {
  size_t length = strcspn(name, ".");
  const char *suffix = name + length;
  if (strcmp(name, "uv_version") == 0)
    found->version = (unsigned (*)(void))code.start;
  found->has_poll |= strcmp(name, "uv__run_idle") == 0;
  found->has_metrics |= strcmp(name, "uv_metrics_info") == 0 || strstr(name, "uv__epoll_ctl_");
  for (int api = 0; name[3] != '_' && api < API_COUNT; api++) {
    if (strncmp(name, apis[api].name, length) != 0 || apis[api].name[length])
      continue;
    if (!*suffix)
      found->patches[api].body = code;
    else if (strcmp(suffix, ".cold") == 0)
      found->patches[api].cold = code;
    else if (strncmp(suffix, ".lto_priv", 9) == 0)
      found->has_clones = true;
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

static void scan_symbols(const char *image, size_t size, struct found *found) {
  const ElfW(Ehdr) *file = (const void *)image;
  if (size < sizeof *file || file->e_shoff + file->e_shnum * sizeof(ElfW(Shdr)) > size)
    return;
  const ElfW(Shdr) *sections = (const void *)(image + file->e_shoff);
  const ElfW(Shdr) *table = find_section(file, size, sections, SHT_SYMTAB);
  found->has_all_symbols = table != NULL;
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
      note_symbol(found, name,
                  (struct code_range){(uint8_t *)(_r_debug.r_map->l_addr + symbol->st_value),
                                      symbol->st_size});
  }
}

static void scan_executable(struct found *found) {
  struct stat file;
  int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return;
  void *image = fstat(fd, &file) == 0
                    ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                    : MAP_FAILED;
  close(fd);
  if (image != MAP_FAILED) {
    scan_symbols(image, (size_t)file.st_size, found);
    munmap(image, (size_t)file.st_size);
  }
}

/* A function without a symbol is harmless only if the linker left it out. */
static const char *check_complete(const struct found *found) {
  if (found->has_all_symbols)
    return found->has_poll && !found->has_clones
               ? NULL
               : "link-time optimisation has merged libuv's functions into their callers";
  for (int api = 0; api < API_COUNT; api++)
    if (!found->patches[api].body.start && api != API_uv_pipe_bind2 &&
        api != API_uv_pipe_connect2 && api != API_uv_udp_try_send2 && api != API_uv_udp_open_ex)
      return "it is stripped, and exports only some of libuv's functions";
  return NULL;
}

#ifdef __x86_64__
extern const char attach_entry_void[], attach_entry_value[], attach_return[];

static void *load_patcher(void) {
  char path[PATH_MAX + sizeof PATCH_MODULE];
  Dl_info info;
  if (!dladdr((void *)load_patcher, &info) || !realpath(info.dli_fname, path))
    return NULL;
  memcpy(strrchr(path, '/') + 1, PATCH_MODULE, sizeof PATCH_MODULE);
  return dlopen(path, RTLD_NOW);
}

static bool apply(struct found *found, char *why, size_t why_size) {
  struct patch patches[API_COUNT];
  size_t index[API_COUNT], count = 0;
  for (int api = 0; api < API_COUNT; api++) {
    struct patch *patch = &found->patches[api];
    /* The linker may have folded two functions into one. */
    for (index[api] = 0; index[api] < count; index[api]++)
      if (patches[index[api]].body.start == patch->body.start)
        break;
    if (!patch->body.start || index[api] < count)
      continue;
    patch->name = apis[api].name;
    patch->wrapper = (uintptr_t)wrappers[api];
    patch->entry = (uintptr_t)(apis[api].returns ? attach_entry_value : attach_entry_void);
    patches[count++] = *patch;
  }

  void *module = load_patcher();
  if (!module) {
    snprintf(why, why_size, "%s", dlerror());
    return false;
  }
  bool done = ((patch_all_fn *)dlsym(module, "uvtrace_patch_all"))(patches, count, why, why_size);
  dlclose(module);
  for (int api = 0; done && api < API_COUNT; api++)
    probe.real[api] =
        found->patches[api].body.start ? FN(patches[index[api]].original) : FN(resolve_missing);
  probe.attach_return = (uintptr_t)attach_return;
  return done;
}
#else
static bool apply(struct found *found, char *why, size_t why_size) {
  snprintf(why, why_size, "that works on x86-64 only");
  return false;
}
#endif

bool built_in_attach(void) {
  struct found found = {0};
  char why[256], notice[384];
  scan_executable(&found);
  if (!found.patches[API_uv_run].body.start)
    return false;

  /* The linker leaves uv_version out unless the program calls it. */
  unsigned version = found.version       ? found.version()
                     : found.has_metrics ? LIBUV_VERSION(1, 46, 0)
                                         : LIBUV_OLDEST;
  const char *problem = check_complete(&found);
  if (problem || !apply(&found, why, sizeof why)) {
    snprintf(notice, sizeof notice, "cannot trace the libuv built into this program: %s",
             problem ? problem : why);
    emit_notice(notice);
    return true;
  }
  shortcuts_find();
  probe.version = version;
  probe.libuv_flags = LIBUV_BUILT_IN | (found.version ? 0 : LIBUV_VERSION_INFERRED);
  probe.resolved = true;
  resolve_announce();
  return true;
}
