/* Another process's memory: its mappings, and the symbols that its files export. */
#include "recorder/remote.h"

#include <elf.h>
#include <limits.h>
#include <sys/uio.h>
#include <unistd.h>

bool read_process_memory(int pid, uint64_t address, void *into, size_t size) {
  return process_vm_readv(pid, &(struct iovec){into, size}, 1,
                          &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

static bool read_process(const struct remote *remote, uint64_t address, void *into, size_t size) {
  return read_process_memory(remote->pid, address, into, size);
}

void remote_open(struct remote *remote, int pid, const struct buffer *maps) {
  *remote = (struct remote){pid, read_process, .maps = copy_text(maps->data, maps->length)};
  size_t capacity = 0;
  char *rest;
  struct remote_mapping before = {.path = ""};
  for (char *line = strtok_r(remote->maps, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    struct remote_mapping mapping = {strtoull(line, &line, 16), strtoull(line + 1, &line, 16)};
    bool is_code = line[3] == 'x';
    mapping.is_writable = line[2] == 'w';
    mapping.is_private_data = mapping.is_writable && line[4] == 'p';
    mapping.offset = strtoull(line + strlen(" rwxp "), &line, 16);
    mapping.path = line + strcspn(line, "/[");
    bool is_file = *mapping.path == '/' || strcmp(mapping.path, "[vdso]") == 0;
    if (is_code)
      mapping.code = !is_file ? REMOTE_GENERATED_CODE
                     : !mapping.offset || strcmp(mapping.path, before.path) == 0
                         ? REMOTE_NATIVE_CODE
                         : REMOTE_COPIED_CODE;
    *ITEM_AT(remote->mappings, capacity, remote->count) = before = mapping;
    remote->count++;
  }
}

void remote_close(struct remote *remote) {
  free(remote->mappings);
  free(remote->maps);
}

static int compare_address(const void *address, const void *item) {
  const struct remote_mapping *mapping = item;
  return *(const uint64_t *)address < mapping->start ? -1
                                                     : *(const uint64_t *)address >= mapping->end;
}

const struct remote_mapping *remote_mapping_at(const struct remote *remote, uint64_t address) {
  return remote->count ? bsearch(&address, remote->mappings, remote->count,
                                 sizeof *remote->mappings, compare_address)
                       : NULL;
}

enum remote_code remote_code_at(const struct remote *remote, uint64_t address) {
  const struct remote_mapping *mapping = remote_mapping_at(remote, address);
  return mapping ? mapping->code : REMOTE_NO_CODE;
}

static bool is_executable(const struct remote *remote, const char *path) {
  char link[64], target[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/%d/exe", remote->pid);
  return readlink(link, target, sizeof target - 1) > 0 && strcmp(target, path) == 0;
}

/* The first way needs privileges. The last is for a process that has gone, or has changed its root.
 */
char *remote_file_path(const struct remote *remote, uint64_t address) {
  const struct remote_mapping *mapping = remote_mapping_at(remote, address);
  if (!mapping || *mapping->path != '/')
    return format_text("%s", mapping ? mapping->path : "");
  char *ways[] = {format_text("/proc/%d/map_files/%llx-%llx", remote->pid,
                              (unsigned long long)mapping->start, (unsigned long long)mapping->end),
                  is_executable(remote, mapping->path)
                      ? format_text("/proc/%d/exe", remote->pid)
                      : format_text("/proc/%d/root%s", remote->pid, mapping->path),
                  format_text("%s", mapping->path)};
  char *found = NULL;
  for (size_t i = 0; i < COUNT_OF(ways); i++) {
    if (!found && (i + 1 == COUNT_OF(ways) || access(ways[i], R_OK) == 0))
      found = ways[i];
    else
      free(ways[i]);
  }
  return found;
}

uint64_t remote_identity(const struct remote *remote) {
  uint64_t identity = (uint64_t)remote->pid;
  for (size_t i = 0; i < remote->count; i++) /* exec puts these at random */
    if (strcmp(remote->mappings[i].path, "[stack]") == 0 ||
        strcmp(remote->mappings[i].path, "[vdso]") == 0)
      identity = mix(identity, remote->mappings[i].end);
  return identity;
}

bool remote_open_module(const struct remote *remote, const struct remote_mapping *mapping,
                        struct remote_module *module) {
  *module = (struct remote_module){remote, mapping->path, mapping->start};
  Elf64_Ehdr header;
  Elf64_Phdr segment;
  uint64_t dynamic = 0;
  if (!remote_read(remote, mapping->start, &header, sizeof header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return false;
  for (uint64_t i = 0, at = mapping->start + header.e_phoff;
       i < header.e_phnum && remote_read(remote, at + i * sizeof segment, &segment, sizeof segment);
       i++) {
    if (segment.p_type == PT_LOAD && segment.p_offset == 0)
      module->bias = mapping->start - segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC)
      dynamic = segment.p_vaddr;
    if (segment.p_type == PT_GNU_EH_FRAME)
      module->unwind_index = segment.p_vaddr;
  }
  module->unwind_index += module->unwind_index ? module->bias : 0;
  Elf64_Dyn entry;
  for (uint64_t at = module->bias + dynamic;
       dynamic && remote_read(remote, at, &entry, sizeof entry) && entry.d_tag != DT_NULL;
       at += sizeof entry) {
    /* glibc's loader adds the bias to these, and musl's does not. */
    uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < module->bias ? module->bias : 0);
    module->hashes = entry.d_tag == DT_GNU_HASH ? address : module->hashes;
    module->symbols = entry.d_tag == DT_SYMTAB ? address : module->symbols;
    module->names = entry.d_tag == DT_STRTAB ? address : module->names;
  }
  return true;
}

bool remote_find_module(const struct remote *remote, const char *symbol,
                        struct remote_module *module) {
  /* A file's first mapping is, or is followed by, its code. Other files may be devices. */
  for (size_t i = 0; i < remote->count; i++) {
    const struct remote_mapping *mapping = &remote->mappings[i];
    bool has_code = false;
    for (size_t k = i; k < MIN(i + 4, remote->count); k++)
      has_code |= remote->mappings[k].code && strcmp(remote->mappings[k].path, mapping->path) == 0;
    if (!mapping->offset && *mapping->path == '/' && has_code &&
        remote_open_module(remote, mapping, module) && remote_find_symbol(module, symbol, NULL))
      return true;
  }
  return false;
}

/* A GNU hash table is a header, a filter, the buckets, and then a hash for each symbol, in which
 * the lowest bit ends a bucket. */
uint64_t remote_find_symbol(const struct remote_module *module, const char *name, size_t *size) {
  enum { BUCKET_MAX = 4096 };
  const struct remote *remote = module->remote;
  struct {
    uint32_t buckets, first_symbol, filter_words, filter_shift;
  } table;
  uint32_t hash = 5381, index, listed = 0;
  char found[256];
  size_t length = strlen(name) + 1;
  for (const char *at = name; *at; at++)
    hash = hash * 33 + (uint8_t)*at;
  if (!module->hashes || length > sizeof found ||
      !remote_read(remote, module->hashes, &table, sizeof table) || !table.buckets)
    return 0;
  uint64_t buckets = module->hashes + sizeof table + table.filter_words * UINT64_C(8);
  if (!remote_read(remote, buckets + hash % table.buckets * UINT64_C(4), &index, sizeof index) ||
      index < table.first_symbol)
    return 0;
  for (uint64_t i = index; !(listed & 1) && i < index + (uint64_t)BUCKET_MAX; i++) {
    Elf64_Sym symbol;
    if (!remote_read(remote, buckets + (table.buckets + i - table.first_symbol) * 4, &listed, 4))
      break;
    if (listed >> 1 == hash >> 1 &&
        remote_read(remote, module->symbols + i * sizeof symbol, &symbol, sizeof symbol) &&
        remote_read(remote, module->names + symbol.st_name, found, length) &&
        memcmp(found, name, length) == 0 && symbol.st_shndx != SHN_UNDEF) {
      if (size)
        *size = symbol.st_size;
      return module->bias + symbol.st_value;
    }
  }
  return 0;
}
