/* The namer's state, and the part of it that knows which file lies where in each process. */
#pragma once

#include "names/namer.h"

/* The names of one address: more than one where functions were inlined. */
struct known {
  uint64_t key;
  uint32_t first_id, count; /* the innermost comes first, and the ids are consecutive */
  uint64_t users;           /* a bit for each that is the user's */
  UT_hash_handle hh;
};

struct file {
  uint64_t key; /* of its identity, so that a rebuilt file is another file */
  char *path;
  struct binary *binary;
  bool is_installed;
  struct known *known;
  UT_hash_handle hh;
};

struct module {
  uint64_t start, end, bias;
  uint64_t announcement; /* a hash of the path as given, and of the count of unloads then */
  struct file *file;
};

struct space {
  uint64_t key; /* the pid; with a fork's serial above it, the copy for that child */
  char *executable, *directory;
  bool has_runtime; /* whose native code is never the user's */
  size_t count, capacity;
  struct module *modules;
  UT_hash_handle hh;
};

struct namer {
  struct record_sink sink;
  struct namer_hooks hooks;
  struct space *spaces, *space;
  struct file *files;
  struct known *elsewhere;
  uint32_t last_id;
  struct places places;
  struct buffer text;
  struct {
    uint64_t address;
    const struct space *space;
    const struct known *known;
  } recent[512];
};

/* Takes a MODULE, PROCESS, FORK or GONE record. */
void spaces_follow_record(struct namer *namer, const struct record *record, const char *text);
const struct module *space_find_module(const struct space *space, uint64_t address);
void spaces_free(struct namer *namer);
