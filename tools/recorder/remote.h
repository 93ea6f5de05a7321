/* Another process's memory: its mappings, and the symbols that its files export. */
#pragma once

#include "base/buffer.h"

/* False unless all of it could be read. */
bool read_process_memory(int pid, uint64_t address, void *into, size_t size);

/* It needs only a way to read, so the process may be any, and its files may have been deleted. */
struct remote {
  int pid;
  bool (*read)(const struct remote *remote, uint64_t address, void *into, size_t size);
  struct remote_mapping *mappings;
  size_t count;
  char *maps;
};

/* `maps` is the text of /proc/PID/maps. `read` is set to use process_vm_readv. */
void remote_open(struct remote *remote, int pid, const struct buffer *maps);
void remote_close(struct remote *remote);

static inline bool remote_read(const struct remote *remote, uint64_t address, void *into,
                               size_t size) {
  return remote->read(remote, address, into, size);
}

enum remote_code {
  REMOTE_NO_CODE,
  REMOTE_NATIVE_CODE,    /* where the loader put it */
  REMOTE_COPIED_CODE,    /* a part of a file that the program has mapped a second time */
  REMOTE_GENERATED_CODE, /* of no file */
};

struct remote_mapping {
  uint64_t start, end, offset;
  const char *path;
  enum remote_code code;
  bool is_writable;
  bool is_private_data; /* writable, and not shared */
};

const struct remote_mapping *remote_mapping_at(const struct remote *remote, uint64_t address);
enum remote_code remote_code_at(const struct remote *remote, uint64_t address);

/* A path that opens the file mapped at `address`, even if that has been replaced or is in another
 * mount namespace. Release it with free. */
char *remote_file_path(const struct remote *remote, uint64_t address);

/* Differs between any two programs that a pid has run. */
uint64_t remote_identity(const struct remote *remote);

struct remote_module {
  const struct remote *remote;
  const char *path;
  uint64_t start, bias, hashes, symbols, names;
  uint64_t unwind_index; /* its .eh_frame_hdr, or 0 */
};

/* `mapping` is that of a file's start. False if it is not an ELF file. */
bool remote_open_module(const struct remote *remote, const struct remote_mapping *mapping,
                        struct remote_module *module);

/* Finds the executable or library that exports `symbol`. */
bool remote_find_module(const struct remote *remote, const char *symbol,
                        struct remote_module *module);
/* Returns 0 if there is none. `size` may be NULL. */
uint64_t remote_find_symbol(const struct remote_module *module, const char *name, size_t *size);
