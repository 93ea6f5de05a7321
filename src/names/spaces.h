/* The namer's state, and the part of it that knows which file lies where in each process. */
#pragma once

#include "names/namer.h"

/* The names of one address: more than one where functions were inlined. */
struct known {
  uint64_t key;
  UT_hash_handle hh;
  uint32_t first_id, count; /* the innermost comes first, and the ids are consecutive */
  uint64_t users;           /* a bit for each that is the user's */
};

struct file {
  uint64_t key; /* of its identity, so that a rebuilt file is another file */
  UT_hash_handle hh;
  char *path;
  struct binary *binary;
  bool is_installed;
  struct known *known;
};

struct module {
  uint64_t start, end, bias;
  uint64_t announcement; /* a hash of the path as given, and of the count of unloads then */
  struct file *file;
};

struct space {
  uint64_t key; /* the pid; with a fork's serial above it, the copy for that child */
  UT_hash_handle hh;
  char *executable, *directory;
  bool has_runtime; /* whose native code is never the user's */
  size_t count, capacity;
  struct module *modules;
};

struct namer {
  struct recent_names recent; /* first, for namer.h */
  struct record_sink sink;
  struct namer_hooks hooks;
  struct space *spaces;
  struct file *files;
  struct known *elsewhere;
  uint32_t last_id;
  struct places places;
  struct buffer text;
};

/* Takes a MODULE, PROCESS, FORK or GONE record. */
void spaces_follow_record(struct namer *namer, const struct record *record, const char *text);
const struct module *space_find_module(const struct space *space, uint64_t address);
void spaces_free(struct namer *namer);
