/* The examples that ship with uvtrace. */
#include "cli/cli.h"
#include "cli/target.h"

static bool is_on_path(const char *program) {
  char *found = find_in_path(program);
  bool is_found = found != NULL;
  free(found);
  return is_found;
}

/* Each line of the list is a file's name, spaces, and a summary. */
struct example *examples_load(void) {
  struct buffer list = {0};
  struct example *examples = NULL;
  size_t count = 0, capacity = 0;
  char *rest;
  append_installed(&list, PART_EXAMPLES, "list.txt");
  for (char *line = strtok_r((char *)buffer_text(&list), "\n", &rest); line;
       line = strtok_r(NULL, "\n", &rest)) {
    size_t name = strcspn(line, "."), file = strcspn(line, " ");
    char *file_name = copy_text(line, file);
    const struct runtime *runtime = runtime_of_script(file_name);
    *ITEM_AT(examples, capacity, count) = (struct example){
        copy_text(line, name), file_name, format_text("%s", line + file + strspn(line + file, " ")),
        runtime, !runtime || is_on_path(runtime->interpreter)};
    count++;
  }
  ITEM_AT(examples, capacity, count)->name = NULL;
  buffer_free(&list);
  return examples;
}

void examples_free(struct example *examples) {
  for (struct example *example = examples; example->name; example++) {
    free(example->name);
    free(example->file);
    free(example->summary);
  }
  free(examples);
}

const struct example *example_find(const struct example *examples, const char *name) {
  while (examples->name && strcmp(examples->name, name) != 0)
    examples++;
  return examples->name ? examples : NULL;
}

const char *example_nearest(const struct example *examples, const char *name) {
  const char *nearest = examples->name;
  for (; examples->name; examples++)
    if (spelling_distance(name, examples->name) < spelling_distance(name, nearest))
      nearest = examples->name;
  return nearest;
}
