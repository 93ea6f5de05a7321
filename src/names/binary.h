/* Looks up functions, files and lines in one ELF file. */
#pragma once

#include "names/place.h"

/* What a file is, by what it says of itself. Its path plays no part. */
enum binary_kind { BINARY_OTHER, BINARY_LIBC, BINARY_LIBUV, BINARY_UVTRACE };

struct binary *binary_open(const char *path); /* NULL if it cannot be read */
void binary_close(struct binary *binary);
enum binary_kind binary_kind(const struct binary *binary);

/* Fills in whatever is known about `address`, as the file itself counts addresses. `places` must
 * hold one empty place. With `is_entry`, a function that begins there is not expanded into what was
 * inlined at its start. */
void binary_find(struct binary *binary, uint64_t address, bool is_entry, struct places *places);

/* The address at which the function at `function` jumps to `callee`, if it does so in exactly one
 * place and the debug information says where. Otherwise 0. */
uint64_t binary_find_tail_call(struct binary *binary, uint64_t function, const char *callee);
