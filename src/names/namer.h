/* Replaces the code addresses in records with ids, and sends a NAME record ahead of each new id. */
#pragma once

#include "event/record.h"
#include "names/binary.h"

struct namer_hooks {
  /* Asked about an address outside every known module. It may add the module and return false,
   * or name a script's function and return true. */
  bool (*find_elsewhere)(void *context, int pid, uint64_t address, struct place *place);
  /* Told of each of the user's source files that a name refers to. May be NULL. */
  void (*on_source)(void *context, const char *path);
  void *context;
};

struct namer *namer_new(struct record_sink sink, struct namer_hooks hooks);
void namer_free(struct namer *namer);

/* Says whose records follow. */
void namer_select(struct namer *namer, int pid);

/* An empty path means the process's executable. */
void namer_add_module(struct namer *namer, uint64_t start, uint64_t end, uint64_t bias,
                      const char *path);

/* For a file that `path` may not lead to from here. It is read from `readable`. */
void namer_add_foreign_module(struct namer *namer, uint64_t start, uint64_t end, uint64_t bias,
                              const char *path, const char *readable);

/* For when a library has been unloaded. find_elsewhere is then asked about each module anew. */
void namer_forget_modules(struct namer *namer);

/* The id of the function that begins at this address; 0 for NULL. */
uint32_t namer_name_function(struct namer *namer, uint64_t address, uint64_t time);

/* Changes the record in place and passes it on. Only its own fields need to be there. */
void namer_add_record(struct namer *namer, struct record *record, const char *text);
