/* Another process's memory: its mappings, and the symbols that its files export. */
#pragma once

#include "base/buffer.h"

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

enum remote_code remote_code_at(const struct remote *remote, uint64_t address);

/* Differs between any two programs that a pid has run. */
uint64_t remote_identity(const struct remote *remote);

struct remote_module {
  const struct remote *remote;
  const char *path;
  uint64_t bias, hashes, symbols, names;
};

/* Finds the executable or library that exports `symbol`. */
bool remote_find_module(const struct remote *remote, const char *symbol,
                        struct remote_module *module);
/* Returns 0 if there is none. `size` may be NULL. */
uint64_t remote_find_symbol(const struct remote_module *module, const char *name, size_t *size);
