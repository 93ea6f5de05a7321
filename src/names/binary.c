/* Looks up functions, files and lines in one ELF file.
 *
 * libdwfl is not used for this: it searches all symbols for each address, which takes milliseconds
 * in Node, and before 0.190 it finds no lines in Clang's output. */
#include "names/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libiberty/demangle.h>
#include <unistd.h>

struct symbol {
  uint64_t start;
  uint32_t size, name;
};

struct unit {
  uint64_t start, end;
  Dwarf_Die die;
};

struct binary {
  Elf *elf, *debug_elf, *symbol_elf;
  Dwarf *dwarf;
  bool indexed, is_libc;
  size_t strings, symbol_count, unit_count, unit_capacity;
  struct symbol *symbols;
  struct unit *units;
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

struct binary *binary_open(const char *path) {
  Elf *elf = open_elf(path);
  if (!elf)
    return NULL;
  struct binary *binary = NEW(struct binary);
  binary->elf = elf;
  /* libc is in every stack and its lines never matter, while unpacking them takes 0.1 s. */
  binary->is_libc = strstr(path, "/libc.so") != NULL;
  return binary;
}

void binary_close(struct binary *binary) {
  if (!binary)
    return;
  dwarf_end(binary->dwarf);
  elf_end(binary->debug_elf);
  elf_end(binary->elf);
  free(binary->symbols);
  free(binary->units);
  free(binary);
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

static Elf_Scn *find_section(Elf *elf, unsigned type, GElf_Shdr *header) {
  for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
    if (gelf_getshdr(section, header) && header->sh_type == type)
      return section;
  return NULL;
}

static int by_start(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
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
  qsort(binary->symbols, binary->symbol_count, sizeof *binary->symbols, by_start);
  return true;
}

static void index_units(struct binary *binary) {
  Dwarf_Die die;
  for (Dwarf_CU *unit = NULL;
       dwarf_get_units(binary->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
      if (start == 0) /* discarded by the linker */
        continue;
      *ITEM_AT(binary->units, binary->unit_capacity, binary->unit_count) =
          (struct unit){start, end, die};
      binary->unit_count++;
    }
  }
  if (binary->units)
    qsort(binary->units, binary->unit_count, sizeof *binary->units, by_start);
}

static void index_binary(struct binary *binary) {
  if (binary->indexed)
    return;
  binary->indexed = true;
  binary->dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
  if (!binary->dwarf && !binary->is_libc && (binary->debug_elf = open_debug_file(binary->elf)))
    binary->dwarf = dwarf_begin_elf(binary->debug_elf, DWARF_C_READ, NULL);
  if (!index_symbols(binary, binary->elf, SHT_SYMTAB) &&
      !index_symbols(binary, binary->debug_elf, SHT_SYMTAB))
    index_symbols(binary, binary->elf, SHT_DYNSYM);
  if (binary->dwarf)
    index_units(binary);
}

/* The last of the sorted items that starts at or before `address`, or NULL. */
static void *find_preceding(void *items, size_t count, size_t size, uint64_t address) {
  size_t low = 0;
  while (low < count) {
    size_t middle = low + (count - low) / 2;
    if (by_start((char *)items + middle * size, &address) <= 0)
      low = middle + 1;
    else
      count = middle;
  }
  return low ? (char *)items + (low - 1) * size : NULL;
}

static Dwarf_Die *find_unit(struct binary *binary, uint64_t address) {
  index_binary(binary);
  struct unit *unit = find_preceding(binary->units, binary->unit_count, sizeof *unit, address);
  return unit && address < unit->end ? &unit->die : NULL;
}

/* Optimised code has several lines at one address. A function's own is the first of them. */
static Dwarf_Line *first_line_at(Dwarf_Die *unit, uint64_t address) {
  Dwarf_Lines *lines;
  size_t count;
  Dwarf_Addr at;
  for (size_t i = 0; dwarf_getsrclines(unit, &lines, &count) == 0 && i < count; i++) {
    Dwarf_Line *line = dwarf_onesrcline(lines, i);
    bool ends = false;
    if (dwarf_lineaddr(line, &at) == 0 && at == address &&
        dwarf_lineendsequence(line, &ends) == 0 && !ends)
      return line;
  }
  return NULL;
}

void binary_find(struct binary *binary, uint64_t address, struct place *place) {
  Dwarf_Die *unit = find_unit(binary, address);
  const struct symbol *symbol =
      find_preceding(binary->symbols, binary->symbol_count, sizeof *symbol, address);
  const char *name = symbol && address - symbol->start < symbol->size
                         ? elf_strptr(binary->symbol_elf, binary->strings, symbol->name)
                         : NULL;
  if (name)
    append_short_symbol(&place->function, name);

  Dwarf_Line *line = !unit                              ? NULL
                     : name && symbol->start == address ? first_line_at(unit, address)
                                                        : dwarf_getsrc_die(unit, address);
  const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
  if (!file || dwarf_lineno(line, &place->line) != 0)
    return;
  Dwarf_Attribute attribute;
  const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  if (*file != '/' && directory)
    append_format(&place->file, "%s/", directory);
  append(&place->file, file);
}

struct tail_search {
  const char *callee;
  uint64_t address;
  int found;
};

static void search_calls(Dwarf_Die *parent, struct tail_search *search, int depth) {
  Dwarf_Die die, origin;
  Dwarf_Attribute attribute;
  for (int end = depth > 64 || dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
    search_calls(&die, search, depth + 1);
    if (!dwarf_hasattr(&die, DW_AT_call_tail_call) ||
        !dwarf_formref_die(dwarf_attr(&die, DW_AT_call_origin, &attribute), &origin) ||
        !dwarf_diename(&origin) || strcmp(dwarf_diename(&origin), search->callee) != 0)
      continue;
    search->found++;
    if (dwarf_formaddr(dwarf_attr(&die, DW_AT_call_return_pc, &attribute), &search->address) == 0)
      search->address--;
    else
      dwarf_formaddr(dwarf_attr(&die, DW_AT_call_pc, &attribute), &search->address);
  }
}

uint64_t binary_find_tail_call(struct binary *binary, uint64_t function, const char *callee) {
  Dwarf_Die *unit = find_unit(binary, function), die;
  struct tail_search search = {.callee = callee};
  for (int end = !unit || dwarf_child(unit, &die); !end; end = dwarf_siblingof(&die, &die))
    if (dwarf_tag(&die) == DW_TAG_subprogram && dwarf_haspc(&die, function) == 1)
      search_calls(&die, &search, 0);
  return search.found == 1 ? search.address : 0;
}

static size_t length_if_starts(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0 ? strlen(start) : 0;
}

/* The brackets in "operator()" and "operator<<" open nothing. */
static size_t operator_length(const char *at) {
  size_t word = length_if_starts(at, "operator");
  return !word ? 0 : word + MAX(length_if_starts(at + word, "()"), strspn(at + word, "<>=-"));
}

void append_short_symbol(struct buffer *out, const char *symbol) {
  static const char *const noise[] = {"(anonymous namespace)::", "::_FUN", "::__invoke", " const"};
  char *plain = copy_text(symbol, *symbol ? 1 + strcspn(symbol + 1, ".@") : 0); /* .cold, .isra */
  char *demangled = cplus_demangle_v3(plain, DMGL_ANSI);
  int depth = 0;
  for (const char *at = demangled ? demangled : plain; *at;) {
    size_t skipped = 0, length = MAX(operator_length(at), 1);
    for (size_t i = 0; i < COUNT_OF(noise); i++)
      skipped = MAX(skipped, length_if_starts(at, noise[i]));
    depth += !skipped && (*at == '<' || *at == '(');
    if (!skipped && depth == 0)
      append_bytes(out, at, length);
    depth -= depth > 0 && (*at == '>' || *at == ')');
    at += skipped ? skipped : length;
  }
  free(demangled);
  free(plain);
}
