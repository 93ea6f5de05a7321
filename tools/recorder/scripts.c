/* Which JavaScript function each piece of V8's generated code belongs to. */
#include "recorder/scripts.h"

#include <ctype.h>
#include <search.h>

struct function {
  uint64_t start, size;
  char name[];
};

struct script_process {
  uint64_t key;
  void *functions; /* a tree of ranges that do not overlap */
  UT_hash_handle hh;
};

static int by_range(const void *a, const void *b) {
  const struct function *left = a, *right = b;
  return left->start >= right->start + right->size ? 1
                                                   : -(right->start >= left->start + left->size);
}

static struct function *take_overlap(struct script_process *process, const struct function *range) {
  struct function **found = (struct function **)tfind(range, &process->functions, by_range);
  struct function *function = found ? *found : NULL;
  if (function)
    tdelete(function, &process->functions, by_range);
  return function;
}

void scripts_add_record(struct scripts *scripts, int pid, const struct record *record,
                        const char *text) {
  struct script_process *process;
  KEY_FIND_OR_ADD(scripts->processes, (uint64_t)pid, process);
  struct function range = {record->script.start, MAX(record->script.size, 1)}, *function, *freed;
  if (record->script.moved_to) {
    if (!(function = take_overlap(process, &range)))
      return;
    function->start = record->script.moved_to;
  } else {
    function = allocate(sizeof *function + record->length + 1);
    *function = range;
    memcpy(function->name, text, record->length);
  }
  while ((freed = take_overlap(process, function))) /* V8 does not say when it frees code */
    free(freed);
  tsearch(function, &process->functions, by_range);
}

/* A file: URL has its special characters in hexadecimal. */
static void append_location(struct buffer *out, const char *at, const char *end) {
  bool is_url = strncmp(at, "file://", 7) == 0;
  for (at += is_url ? 7 : 0; at < end; at++) {
    char c = *at;
    if (is_url && c == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
      c = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
      at += 2;
    }
    append_bytes(out, &c, 1);
  }
}

/* Where the ":123" that ends at `end` begins, or NULL. */
static const char *number_before(const char *start, const char *end) {
  const char *at = end;
  while (at > start && isdigit((unsigned char)at[-1]))
    at--;
  return at < end && at > start && at[-1] == ':' ? at - 1 : NULL;
}

/* Such as "JS:*name /path/app.js:12", with a column too in newer versions. Names and paths can both
 * have spaces. */
static bool parse_name(const char *text, struct place *place) {
  const char *name = strchr(text, ':');
  if (!name)
    return false;
  /* Marks of the compiler that made the code; "o" before one means on-stack replacement. */
  name += name[1] == 'o' && strspn(name + 2, "+*") ? 2 : 1;
  name += strspn(name, "~^+*'");
  const char *last = number_before(name, strchr(name, '\0'));
  const char *line = last && number_before(name, last) ? number_before(name, last) : last;
  const char *space = line ? memrchr(name, ' ', (size_t)(line - name)) : NULL;
  if (!space)
    return false;
  const char *path = strstr(name, " /");
  path = path ? path : strstr(name, " [");
  space = path && path < space ? path : space;
  append_bytes(&place->function, name, (size_t)(space - name));
  append(&place->function, space == name ? "(anonymous)" : "");
  append_location(&place->file, space + 1, line);
  place->line = (int)strtol(line + 1, NULL, 10);
  return true;
}

bool scripts_find(struct scripts *scripts, int pid, uint64_t address, struct place *place) {
  struct script_process *process;
  KEY_FIND(scripts->processes, (uint64_t)pid, process);
  struct function **found = process ? (struct function **)tfind(&(struct function){address, 1},
                                                                &process->functions, by_range)
                                    : NULL;
  return found && parse_name((*found)->name, place);
}

static void free_process(struct script_process *process) {
  tdestroy(process->functions, free);
  free(process);
}

void scripts_forget(struct scripts *scripts, int pid) {
  struct script_process *process;
  KEY_FIND(scripts->processes, (uint64_t)pid, process);
  if (process) {
    HASH_DEL(scripts->processes, process);
    free_process(process);
  }
}

void scripts_free(struct scripts *scripts) {
  TABLE_DESTROY(scripts->processes, free_process);
}
