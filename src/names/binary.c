/* Looks up functions, files and lines in one ELF file.
 *
 * libdwfl is not used for this: it searches all symbols for each address, which takes milliseconds
 * in a large program. */
#include "names/binary.h"

#include "event/api.h"
#include "event/owners.h"
#include "names/debug_info.h"
#include "names/demangle.h"
#include "names/ranges.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>

struct symbol {
  uint64_t start;
  uint32_t size, name;
};

struct binary {
  Elf *elf, *debug_elf, *symbol_elf;
  struct debug_info *debug_info;
  enum binary_kind kind;
  bool indexed;
  size_t strings, symbol_count;
  struct symbol *symbols;
};

/* Keeps no descriptor, because the library does this inside the user's program. */
static Elf *open_elf(const char *path) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0)
    return NULL;
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
  elf_cntl(elf, ELF_C_FDREAD);
  close(fd);
  return elf;
}

static Elf_Scn *find_section(Elf *elf, unsigned type, GElf_Shdr *header) {
  for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
    if (gelf_getshdr(section, header) && header->sh_type == type)
      return section;
  return NULL;
}

static const char *find_soname(Elf *elf) {
  GElf_Shdr header;
  GElf_Dyn entry;
  Elf_Data *data = elf_getdata(find_section(elf, SHT_DYNAMIC, &header), NULL);
  for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
    if (entry.d_tag == DT_SONAME)
      return elf_strptr(elf, header.sh_link, entry.d_un.d_val);
  return NULL;
}

static enum binary_kind kind_of_soname(const char *soname) {
  if (!soname)
    return BINARY_OTHER;
  if (strcmp(soname, LIBRARY_SONAME) == 0 || strcmp(soname, PRELOAD_SONAME) == 0)
    return BINARY_UVTRACE;
  if (strcmp(soname, "libc.so.6") == 0)
    return BINARY_LIBC;
  return is_libuv_soname(soname) ? BINARY_LIBUV : BINARY_OTHER;
}

struct binary *binary_open(const char *path) {
  Elf *elf = open_elf(path);
  if (!elf)
    return NULL;
  struct binary *binary = NEW(struct binary);
  binary->elf = elf;
  binary->kind = kind_of_soname(find_soname(elf));
  return binary;
}

void binary_close(struct binary *binary) {
  if (!binary)
    return;
  debug_info_close(binary->debug_info);
  elf_end(binary->debug_elf);
  elf_end(binary->elf);
  free(binary->symbols);
  free(binary);
}

enum binary_kind binary_kind(const struct binary *binary) {
  return binary ? binary->kind : BINARY_OTHER;
}

static Elf *open_debug_file(Elf *elf) {
  const void *bytes;
  ssize_t length = dwelf_elf_gnu_build_id(elf, &bytes);
  struct buffer path = {0};
  append(&path, "/usr/lib/debug/.build-id/");
  for (ssize_t i = 0; i < length; i++)
    append_format(&path, i ? "%02x" : "%02x/", ((const unsigned char *)bytes)[i]);
  append(&path, ".debug");
  Elf *debug = open_elf(buffer_text(&path));
  buffer_free(&path);
  return debug;
}

static bool index_symbols(struct binary *binary, Elf *elf, unsigned type) {
  GElf_Shdr header;
  Elf_Scn *section = find_section(elf, type, &header);
  Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
  if (!data)
    return false;
  binary->symbol_elf = elf;
  binary->strings = header.sh_link;
  binary->symbols = allocate(data->d_size / sizeof(Elf32_Sym) * sizeof(struct symbol));
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol); i++)
    if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF && symbol.st_size)
      binary->symbols[binary->symbol_count++] =
          (struct symbol){symbol.st_value, (uint32_t)symbol.st_size, symbol.st_name};
  sort_by_start(binary->symbols, binary->symbol_count, sizeof *binary->symbols);
  return true;
}

static void index_binary(struct binary *binary) {
  if (binary->indexed)
    return;
  binary->indexed = true;
  /* These are in every stack and their lines never matter, while unpacking libc's takes 0.1 s. */
  if (binary->kind != BINARY_LIBC && binary->kind != BINARY_UVTRACE) {
    binary->debug_info = debug_info_open(binary->elf);
    if (!binary->debug_info && (binary->debug_elf = open_debug_file(binary->elf)))
      binary->debug_info = debug_info_open(binary->debug_elf);
  }
  if (!index_symbols(binary, binary->elf, SHT_SYMTAB) &&
      !index_symbols(binary, binary->debug_elf, SHT_SYMTAB))
    index_symbols(binary, binary->elf, SHT_DYNSYM);
}

static const char *name_of(const struct binary *binary, const struct symbol *symbol) {
  const char *name = elf_strptr(binary->symbol_elf, binary->strings, symbol->name);
  return name ? name : "";
}

/* Without debug information, a built-in libuv shows only in the names of its functions. A prefix of
 * uv_ is not enough, since users give that to their own. */
static bool is_libuv_function(const char *name) {
  for (int api = 0; api < API_COUNT; api++)
    if (strcmp(name, apis[api].name) == 0)
      return true;
  return strncmp(name, "uv__", 4) == 0 || strcmp(name, "uv_sleep") == 0;
}

void binary_find(struct binary *binary, uint64_t address, bool is_entry, struct places *places) {
  index_binary(binary);
  const struct symbol *symbol =
      find_preceding(binary->symbols, binary->symbol_count, sizeof *symbol, address);
  if (symbol && address - symbol->start >= symbol->size)
    symbol = NULL;
  is_entry &= symbol && symbol->start == address;
  if (!debug_info_find(binary->debug_info, address, is_entry, places))
    places->is_libuvs = symbol && is_libuv_function(name_of(binary, symbol));
  places->is_libuvs |= binary->kind == BINARY_LIBUV;
  if (symbol)
    append_short_symbol(&places->at[places->count - 1].function, name_of(binary, symbol));
}

uint64_t binary_find_tail_call(struct binary *binary, uint64_t function, const char *callee) {
  index_binary(binary);
  return debug_info_find_tail_call(binary->debug_info, function, callee);
}
