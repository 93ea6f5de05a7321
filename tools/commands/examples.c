/* uvtrace examples */
#include "base/json.h"
#include "cli/cli.h"
#include "cli/target.h"

static void append_list(struct buffer *out, const struct example *examples) {
  for (const struct example *example = examples; example->name; example++)
    if (example->can_run)
      append_format(out, "%-22s %s\n", example->name, example->summary);
}

static void append_json_list(struct buffer *out, const struct example *examples) {
  json_begin_array(out, NULL);
  for (const struct example *example = examples; example->name; example++) {
    if (!example->can_run)
      continue;
    json_new_line(out);
    json_begin_object(out, NULL);
    json_string(out, "name", example->name);
    json_string(out, "summary", example->summary);
    json_end_object(out);
  }
  append(out, "\n");
  json_end_array(out);
  append(out, "\n");
}

static int run(int argc, char **argv) {
  static const struct option options[] = {FLAG("json", OPTION_JSON), END_OF_OPTIONS};
  bool json = false;
  while (next_option(&examples_command, argc, argv, ":h", options) != -1)
    json = true;
  const char *name = take_operands(&examples_command, argc, argv, 0, 1);

  struct buffer out = {0};
  struct example *examples = examples_load();
  if (name) {
    const struct example *example = example_find(examples, name);
    if (!example)
      fail("no example is named '%s'; did you mean '%s'?", name, example_nearest(examples, name));
    append_installed(&out, PART_EXAMPLES, example->file);
  } else if (json) {
    append_json_list(&out, examples);
  } else {
    append_list(&out, examples);
  }
  buffer_write(&out, stdout);
  buffer_free(&out);
  examples_free(examples);
  return 0;
}

const struct command examples_command = {
    "examples", "List the examples in learning order, or print one's source", "[--json] [NAME]",
    "  --json               list them as a JSON array\n\n"
    "example:\n  uvtrace examples timers > mine.c && uvtrace run mine.c\n",
    run};
