/* Reads lines, inlined functions and tail calls from a file's DWARF debug information.
 *
 * libdw's own searches are not used. Before 0.190 they find nothing in Clang's output, and they
 * miss a lambda whose entry lies inside that of the function that defines it. */
#include "names/debug_info.h"

#include "names/demangle.h"
#include "names/ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { NESTING_MAX = 64, SPARE_MEMORY = 1 << 20 };

#define FOR_EACH_CHILD(child, parent) \
  for (int end_ = dwarf_child(parent, &(child)); !end_; end_ = dwarf_siblingof(&(child), &(child)))

struct range {
  uint64_t start, end;
  Dwarf_Die die;
};

struct ranges {
  size_t count, capacity;
  struct range *items;
};

/* A compilation unit. Its functions are listed when it is first needed. */
struct unit {
  uint64_t key;
  UT_hash_handle hh;
  Dwarf_Die die;
  struct ranges functions;
  bool is_listed, is_libuvs;
};

/* A function, or a block or inlined call in one. A long function may have thousands of these. */
struct scope {
  uint64_t key;
  UT_hash_handle hh;
  struct ranges children;
};

struct debug_info {
  Dwarf *dwarf;
  struct ranges unit_ranges;
  struct unit *units;
  struct scope *scopes;
};

static bool add_ranges(struct ranges *ranges, Dwarf_Die *die) {
  size_t before = ranges->count;
  Dwarf_Addr base, start, end;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
    if (start == 0 || start == end) /* discarded by the linker, or optimised away */
      continue;
    *ITEM_AT(ranges->items, ranges->capacity, ranges->count) = (struct range){start, end, *die};
    ranges->count++;
  }
  return ranges->count > before;
}

static Dwarf_Die *find_in_ranges(const struct ranges *ranges, uint64_t address) {
  struct range *range = find_preceding(ranges->items, ranges->count, sizeof *range, address);
  return range && address < range->end ? &range->die : NULL;
}

/* libdw does not check all its small allocations, and would crash on one that failed. */
static void require_spare_memory(void) {
  free(resize(NULL, SPARE_MEMORY));
}

struct debug_info *debug_info_open(Elf *elf) {
  require_spare_memory();
  Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
  if (!dwarf)
    return NULL;
  dwarf_new_oom_handler(dwarf, (Dwarf_OOM)out_of_memory); /* its own would exit */
  struct debug_info *info = NEW(struct debug_info);
  info->dwarf = dwarf;
  Dwarf_Die die;
  for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
    add_ranges(&info->unit_ranges, &die);
  sort_by_start(info->unit_ranges.items, info->unit_ranges.count, sizeof(struct range));
  return info;
}

static void free_unit(struct unit *unit) {
  free(unit->functions.items);
  free(unit);
}

static void free_scope(struct scope *scope) {
  free(scope->children.items);
  free(scope);
}

void debug_info_close(struct debug_info *info) {
  if (!info)
    return;
  TABLE_DESTROY(info->units, free_unit);
  TABLE_DESTROY(info->scopes, free_scope);
  dwarf_end(info->dwarf);
  free(info->unit_ranges.items);
  free(info);
}

static Dwarf_Die declaration_of(Dwarf_Die die) {
  Dwarf_Attribute link;
  for (int i = 0; i < NESTING_MAX && (dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
                                      dwarf_attr(&die, DW_AT_specification, &link));
       i++)
    dwarf_formref_die(&link, &die);
  return die;
}

static struct unit *unit_of(struct debug_info *info, Dwarf_Die *die) {
  struct unit *unit;
  KEY_FIND_OR_ADD(info->units, (uintptr_t)die->cu, unit);
  dwarf_diecu(die, &unit->die, NULL, NULL);
  return unit;
}

/* Link-time optimisation puts a function's code into another unit than that of its source. */
static struct unit *source_unit_of(struct debug_info *info, Dwarf_Die *function) {
  Dwarf_Die declaration = declaration_of(*function);
  return unit_of(info, &declaration);
}

static void list_functions(struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
                           int depth) {
  Dwarf_Die die;
  FOR_EACH_CHILD (die, parent) {
    bool has_code = dwarf_tag(&die) == DW_TAG_subprogram && add_ranges(&unit->functions, &die);
    const char *name = has_code ? dwarf_diename(&die) : NULL;
    if (name && strncmp(name, "uv__", 4) == 0) /* libuv's private prefix */
      source_unit_of(info, &die)->is_libuvs = true;
    if (depth < NESTING_MAX)
      list_functions(info, unit, &die, depth + 1);
  }
}

static struct unit *find_unit(struct debug_info *info, uint64_t address) {
  Dwarf_Die *die = info ? find_in_ranges(&info->unit_ranges, address) : NULL;
  struct unit *unit = die ? unit_of(info, die) : NULL;
  if (unit)
    require_spare_memory();
  if (unit && !unit->is_listed) {
    unit->is_listed = true;
    list_functions(info, unit, die, 0);
    sort_by_start(unit->functions.items, unit->functions.count, sizeof(struct range));
  }
  return unit;
}

static const char *text_of(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
  return number;
}

static void append_path(struct buffer *out, Dwarf_Die *unit, const char *file) {
  const char *directory = text_of(unit, DW_AT_comp_dir);
  if (file && *file != '/' && directory)
    append_format(out, "%s/", directory);
  append(out, file ? file : "");
}

/* Optimised code has several lines at one address. A function's own is the first of them. */
static Dwarf_Line *first_line_at(Dwarf_Die *unit, uint64_t address) {
  Dwarf_Lines *lines;
  size_t count, first = 0;
  Dwarf_Addr at;
  if (dwarf_getsrclines(unit, &lines, &count) != 0)
    return NULL;
  for (size_t end = count; first < end;) { /* libdw sorts them by address */
    size_t middle = first + (end - first) / 2;
    if (dwarf_lineaddr(dwarf_onesrcline(lines, middle), &at) == 0 && at < address)
      first = middle + 1;
    else
      end = middle;
  }
  for (size_t i = first; i < count; i++) {
    Dwarf_Line *line = dwarf_onesrcline(lines, i);
    bool ends;
    if (dwarf_lineaddr(line, &at) != 0 || at != address)
      break;
    if (dwarf_lineendsequence(line, &ends) == 0 && !ends)
      return line;
  }
  return NULL;
}

/* Replaces `scope` with the child of it that is, or holds, the entry at `offset`. */
static bool step_towards(Dwarf_Die *scope, Dwarf_Off offset) {
  Dwarf_Die child;
  bool found = false;
  FOR_EACH_CHILD (child, scope) {
    if (dwarf_dieoffset(&child) > offset)
      break;
    *scope = child;
    found = true;
  }
  return found;
}

/* A lambda, or a function that is local to its file, has no mangled name here. Its name is put
 * together from the scopes around it, and a lambda is told from others by where it is written. */
static void append_scoped_name(struct buffer *out, Dwarf_Die *function, int line) {
  Dwarf_Die declaration = declaration_of(*function), scope;
  Dwarf_Off offset = dwarf_dieoffset(&declaration);
  const char *own_name = dwarf_diename(function);
  bool is_call = own_name && strncmp(own_name, "operator()", 10) == 0;
  for (bool goes_on = dwarf_diecu(&declaration, &scope, NULL, NULL);
       goes_on && step_towards(&scope, offset) && dwarf_dieoffset(&scope) != offset;) {
    const char *name = dwarf_diename(&scope);
    int tag = dwarf_tag(&scope);
    if (name) {
      append_short_name(out, name);
      append(out, "::");
    } else if (is_call && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type)) {
      Dwarf_Word written_at = number_of(&scope, DW_AT_decl_line);
      append_format(out, "{lambda at line %d}::", written_at ? (int)written_at : line);
    }
  }
  append_short_name(out, own_name ? own_name : "(inlined)");
}

static Dwarf_Die *find_child(struct debug_info *info, Dwarf_Die *parent, uint64_t address) {
  struct scope *scope;
  KEY_FIND(info->scopes, (uintptr_t)parent->addr, scope);
  if (!scope) {
    scope = NEW(struct scope);
    scope->key = (uintptr_t)parent->addr;
    KEY_ADD(info->scopes, scope);
    Dwarf_Die child;
    FOR_EACH_CHILD (child, parent)
      add_ranges(&scope->children, &child);
    sort_by_start(scope->children.items, scope->children.count, sizeof(struct range));
  }
  return find_in_ranges(&scope->children, address);
}

/* Lists the inlined calls that hold `address`, the outermost first. */
static size_t find_inlined_calls(struct debug_info *info, Dwarf_Die *scope, uint64_t address,
                                 Dwarf_Die *calls) {
  size_t count = 0;
  while (count < INLINED_MAX - 1 && (scope = find_child(info, scope, address)))
    if (dwarf_tag(scope) == DW_TAG_inlined_subroutine)
      calls[count++] = *scope;
  return count;
}

/* Clang gives line 0 to code that it has merged from several lines. */
static void fill_missing_line(struct place *place, Dwarf_Die *function) {
  place->is_function_start =
      place->file.length && !place->line && dwarf_decl_line(function, &place->line) == 0;
}

/* The line table gives the innermost function's line. Each inlined call gives its caller's. */
static void expand_inlined_calls(struct debug_info *info, struct unit *unit, Dwarf_Die *function,
                                 uint64_t address, struct places *places) {
  Dwarf_Die calls[INLINED_MAX];
  Dwarf_Files *files;
  if (dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
    return;
  for (size_t left = find_inlined_calls(info, function, address, calls); left > 0; left--) {
    Dwarf_Die *call = &calls[left - 1];
    struct place *callee = &places->at[places->count - 1], *caller = &places->at[places->count++];
    const char *symbol = text_of(call, DW_AT_linkage_name);
    fill_missing_line(callee, call);
    if (symbol)
      append_short_symbol(&callee->function, symbol);
    else
      append_scoped_name(&callee->function, call, callee->line);
    caller->function.length = caller->file.length = 0;
    caller->line = (int)number_of(call, DW_AT_call_line);
    if (caller->line)
      append_path(&caller->file, &unit->die,
                  dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL));
  }
}

bool debug_info_find(struct debug_info *info, uint64_t address, bool is_entry,
                     struct places *places) {
  struct unit *unit = find_unit(info, address);
  if (!unit)
    return false;
  Dwarf_Die *function = find_in_ranges(&unit->functions, address);
  struct unit *source = function ? source_unit_of(info, function) : unit;
  places->is_libuvs = source->is_libuvs;
  append_path(&places->compiled_file, &source->die, dwarf_diename(&source->die));
  Dwarf_Line *line =
      is_entry ? first_line_at(&unit->die, address) : dwarf_getsrc_die(&unit->die, address);
  if (line && dwarf_lineno(line, &places->at[0].line) == 0)
    append_path(&places->at[0].file, &unit->die, dwarf_linesrc(line, NULL, NULL));
  if (function && !is_entry)
    expand_inlined_calls(info, unit, function, address, places);
  if (function)
    fill_missing_line(&places->at[places->count - 1], function);
  return true;
}

struct tail_search {
  const char *callee;
  uint64_t address;
  int found;
};

static void search_calls(Dwarf_Die *parent, struct tail_search *search, int depth) {
  Dwarf_Die die, origin;
  Dwarf_Attribute attribute;
  FOR_EACH_CHILD (die, parent) {
    int tag = dwarf_tag(&die); /* a lambda's calls are not those of the function around it */
    if (depth < NESTING_MAX && (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine))
      search_calls(&die, search, depth + 1);
    if (!dwarf_hasattr(&die, DW_AT_call_tail_call) ||
        !dwarf_formref_die(dwarf_attr(&die, DW_AT_call_origin, &attribute), &origin) ||
        !dwarf_diename(&origin) || strcmp(dwarf_diename(&origin), search->callee) != 0)
      continue;
    search->found++;
    if (dwarf_formaddr(dwarf_attr(&die, DW_AT_call_return_pc, &attribute), &search->address) == 0)
      search->address--;
    else
      dwarf_formaddr(dwarf_attr(&die, DW_AT_call_pc, &attribute), &search->address);
  }
}

uint64_t debug_info_find_tail_call(struct debug_info *info, uint64_t function, const char *callee) {
  struct unit *unit = find_unit(info, function);
  Dwarf_Die *die = unit ? find_in_ranges(&unit->functions, function) : NULL;
  struct tail_search search = {.callee = callee};
  if (die)
    search_calls(die, &search, 0);
  return search.found == 1 ? search.address : 0;
}
