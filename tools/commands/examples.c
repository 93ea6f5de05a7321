/* uvtrace examples */
#include "cli/cli.h"
#include "cli/target.h"
#include "views/json.h"

static void append_list(struct buffer *out, const struct example *examples, bool json) {
  for (const struct example *example = examples; example->name; example++) {
    if (json) {
      append(out, example == examples ? "[\n  {\"name\":" : ",\n  {\"name\":");
      append_json_text(out, example->name);
      append(out, ",\"summary\":");
      append_json_text(out, example->summary);
      append(out, "}");
    } else {
      append_format(out, "%-22s %s\n", example->name, example->summary);
    }
  }
  append(out, json ? "\n]\n" : "");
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
  } else {
    append_list(&out, examples, json);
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
