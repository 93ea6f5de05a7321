/* An executable or library as it lies in this process's memory.
 *
 * This reads the dynamic linker's tables directly. dlopen and dlsym would not do: while a library
 * is being loaded, they can run constructors out of order. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct loaded {
  uintptr_t bias;     /* what was added to the file's addresses */
  const char *path;   /* empty for the executable */
  const char *soname; /* empty if it has none */
  const ElfW(Phdr) * segments;
  size_t segment_count;
  ElfW(Sym) * symbols;
  size_t symbol_count;
  const char *strings;
  struct relocations {
    const ElfW(Rela) * items;
    size_t count;
  } relocations[2]; /* of data, and of the procedure linkage table */
};

/* Visits the executable first. `visit` must not call dlopen or dlsym. */
void loaded_each(void (*visit)(const struct loaded *object, void *context), void *context);
bool loaded_find(const void *address, struct loaded *object);

ElfW(Sym) * loaded_export(const struct loaded *object, const char *name); /* or NULL */
bool loaded_imports(const struct loaded *object, const char *name);

/* Stores a word in the object's memory, which may be read-only. */
bool loaded_write(const struct loaded *object, uintptr_t *word, uintptr_t value);
