/* Looks up functions, files and lines in one ELF file. */
#pragma once

#include "base/buffer.h"

struct place {
  struct buffer function, file;
  int line;
};

struct binary *binary_open(const char *path); /* NULL if it cannot be read */
void binary_close(struct binary *binary);

/* Fills in whatever is known about `address`, as the file itself counts addresses. */
void binary_find(struct binary *binary, uint64_t address, struct place *place);

/* The address at which the function at `function` jumps to `callee`, if it does so in exactly one
 * place and the debug information says where. Otherwise 0. */
uint64_t binary_find_tail_call(struct binary *binary, uint64_t function, const char *callee);

/* Demangles, and leaves out parameters, template arguments and anonymous namespaces. */
void append_short_symbol(struct buffer *out, const char *symbol);
