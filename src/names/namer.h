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

/* An address with this tag is a return address, so the byte before it is looked up. */
#define RETURN_ADDRESS (UINT64_C(1) << 63)

enum { RECENT_NAME_BITS = 9 };

/* A namer begins with this cache. An address is in its own place, or in the neighbouring one. */
struct recent_names {
  struct space *space; /* of the process whose records come now */
  struct recent_name {
    uint64_t address;
    const struct space *space;
    const struct known *known;
    uint32_t id;
  } at[1 << RECENT_NAME_BITS];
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

static inline size_t recent_place_of(uint64_t address) {
  return address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_NAME_BITS);
}

/* The id of the function that begins at this address, or of the call that returns to it; 0 for
 * NULL. Where a wrapper was inlined into the user's function, it is the user's line. */
uint32_t namer_name(struct namer *namer, uint64_t address, uint64_t time);

/* The id of an address that was named lately, or else 0. */
static inline uint32_t namer_recall(const struct namer *namer, uint64_t address) {
  const struct recent_names *recent = (const struct recent_names *)namer;
  const struct recent_name *name = &recent->at[recent_place_of(address)];
  if (__builtin_expect(name->address != address, 0))
    name = &recent->at[recent_place_of(address) ^ 1];
  return name->address == address && name->space == recent->space ? name->id : 0;
}

/* Names a common record, which the caller then passes on. Returns false, having changed nothing, if
 * it takes namer_add_record, because a NAME record may have to go ahead. */
static inline bool namer_try_common_record(const struct namer *namer, struct record *record) {
  if (record->type == RECORD_ENTER && record->enter.function) {
    uint32_t id = namer_recall(namer, record->enter.function);
    if (!id)
      return false;
    record->enter.function = id;
  } else if (record->type == RECORD_CALL) {
    uint32_t site = namer_recall(namer, record->call.site | RETURN_ADDRESS);
    uint32_t callback = record->call.callback ? namer_recall(namer, record->call.callback) : 0;
    if (!site || (record->call.callback && !callback))
      return false;
    record->call.site = site;
    record->call.callback = callback;
  }
  return true;
}

/* Changes the record in place and passes it on. Only its own fields need to be there. */
void namer_add_record(struct namer *namer, struct record *record, const char *text);
