/* The two ways of putting the wrappers in front of one copy of libuv. */
#pragma once

#include "preload/loaded.h"
#include "preload/state.h"

enum { REASON_MAX = 256 };

/* What is known of a copy of libuv before it is attached to. */
struct libuv_copy {
  struct code_range functions[API_COUNT];
  struct code_range cold_parts[API_COUNT]; /* GCC moves unlikely paths out into NAME.cold */
  unsigned (*version)(void);               /* the linker may have left these two out */
  size_t (*loop_size)(void);
  unsigned inferred_version; /* 0 if it is too old */
  const char *problem;       /* why it cannot be traced, as far as its symbols tell */
};

/* shared.c: a libuv.so, which every caller reaches through the dynamic linker. */
void shared_describe(const struct loaded *libuv, struct libuv_copy *copy);
bool shared_attach(const struct loaded *libuv, const struct libuv_copy *copy, char why[REASON_MAX]);
/* Makes the object's exported libuv functions lead to the wrappers. */
bool shared_redirect(const struct loaded *object);
/* Makes the object's waits, clock reads and locks pass the probe. */
void shared_watch_libc_calls(const struct loaded *object);

/* built_in.c: a libuv that is linked into its callers. The first is false if there is none. */
bool built_in_describe(const struct loaded *object, struct libuv_copy *copy);
bool built_in_attach(const struct loaded *object, const struct libuv_copy *copy,
                     char why[REASON_MAX]);
