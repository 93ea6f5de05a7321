/* An executable or library as it lies in this process's memory. */
#include "preload/loaded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A GNU hash table does not state the number of symbols. The last one ends the last chain. */
static size_t count_hashed_symbols(const uint32_t *table) {
  uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2], last = 0;
  const uint32_t *buckets = table + 4 + filter_words * (sizeof(uintptr_t) / sizeof *table);
  for (uint32_t i = 0; i < bucket_count; i++)
    last = buckets[i] > last ? buckets[i] : last;
  if (last < first_hashed)
    return first_hashed;
  while (!(buckets[bucket_count + last - first_hashed] & 1))
    last++;
  return last + (size_t)1;
}

static void read_dynamic_section(struct loaded *object, const ElfW(Dyn) * entry) {
  const ElfW(Dyn) *soname = NULL;
  size_t without_symbols = 0;
  for (; entry->d_tag != DT_NULL; entry++) {
    uintptr_t value = entry->d_un.d_val;
    /* The dynamic linker adds the bias in place, except where the section is read-only. */
    void *address = (void *)(value < object->bias ? value + object->bias : value);
    switch (entry->d_tag) {
    case DT_SONAME:
      soname = entry;
      break;
    case DT_SYMTAB:
      object->symbols = address;
      break;
    case DT_STRTAB:
      object->strings = address;
      break;
    case DT_HASH:
      object->symbol_count = ((const uint32_t *)address)[1];
      break;
    case DT_GNU_HASH:
      object->symbol_count = count_hashed_symbols(address);
      break;
    case DT_RELA:
    case DT_JMPREL:
      object->relocations[entry->d_tag == DT_JMPREL].items = address;
      break;
    case DT_RELASZ:
    case DT_PLTRELSZ:
      object->relocations[entry->d_tag == DT_PLTRELSZ].count = value / sizeof(ElfW(Rela));
      break;
    case DT_RELACOUNT:
      without_symbols = value;
      break;
    default:
      break;
    }
  }
  if (without_symbols) { /* they come first, and are most of a large program's */
    object->relocations[0].items += without_symbols;
    object->relocations[0].count -= without_symbols;
  }
  if (soname)
    object->soname = object->strings + soname->d_un.d_val;
}

static struct loaded describe(const struct dl_phdr_info *info) {
  struct loaded object = {info->dlpi_addr, info->dlpi_name, "", info->dlpi_phdr, info->dlpi_phnum};
  for (size_t i = 0; i < object.segment_count; i++)
    if (object.segments[i].p_type == PT_DYNAMIC)
      read_dynamic_section(&object, (const void *)(object.bias + object.segments[i].p_vaddr));
  return object;
}

struct visitor {
  void (*visit)(const struct loaded *object, void *context);
  void *context;
};

static int visit_one(struct dl_phdr_info *info, size_t size, void *data) {
  const struct visitor *visitor = data;
  struct loaded object = describe(info);
  visitor->visit(&object, visitor->context);
  return 0;
}

void loaded_each(void (*visit)(const struct loaded *object, void *context), void *context) {
  dl_iterate_phdr(visit_one, &(struct visitor){visit, context});
}

static const ElfW(Phdr) *
    find_segment(const ElfW(Phdr) * segments, size_t count, unsigned type, uintptr_t offset) {
  for (size_t i = 0; i < count; i++)
    if (segments[i].p_type == type && offset - segments[i].p_vaddr < segments[i].p_memsz)
      return &segments[i];
  return NULL;
}

struct search {
  uintptr_t address;
  struct loaded *found;
};

static int take_if_it_holds(struct dl_phdr_info *info, size_t size, void *data) {
  const struct search *search = data;
  if (!find_segment(info->dlpi_phdr, info->dlpi_phnum, PT_LOAD, search->address - info->dlpi_addr))
    return 0;
  *search->found = describe(info);
  return 1;
}

bool loaded_find(const void *address, struct loaded *object) {
  return dl_iterate_phdr(take_if_it_holds, &(struct search){(uintptr_t)address, object}) != 0;
}

ElfW(Sym) * loaded_export(const struct loaded *object, const char *name) {
  for (ElfW(Sym) *symbol = object->symbols; symbol < object->symbols + object->symbol_count;
       symbol++)
    if (symbol->st_shndx != SHN_UNDEF && strcmp(object->strings + symbol->st_name, name) == 0)
      return symbol;
  return NULL;
}

/* By the relocations, because the hash table of an object that exports nothing counts no symbol. */
bool loaded_imports(const struct loaded *object, const char *name) {
  for (int table = 1; table >= 0; table--) {
    for (size_t i = 0; i < object->relocations[table].count; i++) {
      size_t index = ELF64_R_SYM(object->relocations[table].items[i].r_info);
      if (index && object->symbols[index].st_shndx == SHN_UNDEF &&
          strcmp(object->strings + object->symbols[index].st_name, name) == 0)
        return true;
    }
  }
  return false;
}

static int protection_of(const struct loaded *object, uintptr_t address, uintptr_t page_mask) {
  uintptr_t offset = address - object->bias;
  const ElfW(Phdr) *load = find_segment(object->segments, object->segment_count, PT_LOAD, offset);
  const ElfW(Phdr) *relro =
      find_segment(object->segments, object->segment_count, PT_GNU_RELRO, offset);
  /* A last, partial page of the part that is read-only after relocation stays writable. */
  if (!load || (relro && offset < ((relro->p_vaddr + relro->p_memsz) & page_mask)))
    return PROT_READ;
  return PROT_READ | (load->p_flags & PF_W ? PROT_WRITE : 0) |
         (load->p_flags & PF_X ? PROT_EXEC : 0);
}

bool loaded_write(const struct loaded *object, uintptr_t *word, uintptr_t value) {
  uintptr_t page_size = (uintptr_t)getpagesize();
  void *page = (void *)((uintptr_t)word & -page_size);
  int protection = protection_of(object, (uintptr_t)word, -page_size);
  bool is_protected = !(protection & PROT_WRITE);
  if (is_protected && mprotect(page, page_size, protection | PROT_WRITE) != 0)
    return false;
  __atomic_store_n(word, value, __ATOMIC_RELEASE); /* other threads may be looking symbols up */
  if (is_protected)
    mprotect(page, page_size, protection);
  return true;
}
