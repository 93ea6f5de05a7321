/* Reads lines, inlined functions and tail calls from a file's DWARF debug information. */
#pragma once

#include "names/place.h"

#include <libelf.h>

struct debug_info *debug_info_open(Elf *elf); /* NULL if it has none */
void debug_info_close(struct debug_info *info);

/* Fills in everything but the name of the outermost function, which its symbol gives. With
 * `is_entry` the address is a function's first, and only that function is wanted. Returns false if
 * nothing is known of the address. */
bool debug_info_find(struct debug_info *info, uint64_t address, bool is_entry,
                     struct places *places);

/* See binary_find_tail_call. */
uint64_t debug_info_find_tail_call(struct debug_info *info, uint64_t function, const char *callee);
