/* Turns the TARGET of `run` and `record` into a command line. */
#include "cli/target.h"

#include "cli/cli.h"
#include "cli/compile.h"

#include <sys/stat.h>
#include <unistd.h>

/* The words that stand in the target's place. */
static const char *interpreter, *program;

static bool names_its_interpreter(const char *path) {
  struct buffer start = {0};
  read_file(path, &start, 2);
  bool does = access(path, X_OK) == 0 && strncmp(start.data, "#!", 2) == 0;
  buffer_free(&start);
  return does;
}

/* For a file that exists. Without a slash, its name would be looked up in PATH. */
static void use_file(const char *path, const struct stat *file) {
  const struct runtime *runtime = runtime_of_script(path);
  bool has_slash = strchr(path, '/');
  if (S_ISDIR(file->st_mode))
    fail_with(STATUS_CANNOT_RUN, "%s is a directory", path);
  if (runtime && !names_its_interpreter(path))
    interpreter = runtime->interpreter;
  else if (access(path, X_OK) != 0)
    fail_with(STATUS_CANNOT_RUN,
              "cannot run %s: it is not executable, and its name is not that of a C, C++ or "
              "JavaScript file",
              path);
  else if (!has_slash && !runtime)
    fail_with(STATUS_NOT_FOUND, "no example or command is named '%s'; did you mean './%s'?", path,
              path);
  program = has_slash || (interpreter && *path != '-') ? path : format_text("./%s", path);
}

static void use_name(const char *name) {
  struct example *examples = examples_load();
  const struct example *example = example_find(examples, name);
  struct stat file;
  bool exists = stat(name, &file) == 0;
  char *command = example || (exists && runtime_of_script(name)) ? NULL : find_in_path(name);
  if (example && !example->can_run) {
    fail_with(STATUS_NOT_FOUND, "the example '%s' needs %s, which is not on PATH", name,
              example->runtime->interpreter);
  } else if (example) {
    interpreter = example->runtime ? example->runtime->interpreter : NULL;
    program = installed_path(PART_EXAMPLES, example->runtime ? example->file : name);
  } else if (command) {
    program = name;
  } else if (exists) {
    use_file(name, &file);
  } else if (strchr(name, '.')) {
    fail_with(STATUS_NOT_FOUND, "no file or command is named '%s'", name);
  } else {
    fail_with(STATUS_NOT_FOUND,
              "no example or command is named '%s'; did you mean the example '%s'?", name,
              example_nearest(examples, name));
  }
  free(command);
  examples_free(examples);
}

char **target_resolve(char **argv, bool is_command) {
  static const char **words;
  struct stat file;
  program = argv[0];
  if (!is_command && is_source_file(argv[0]))
    program = compile_source(argv[0]);
  else if (!is_command && !strchr(argv[0], '/'))
    use_name(argv[0]);
  else if (!is_command && stat(argv[0], &file) == 0)
    use_file(argv[0], &file);

  size_t count = 1;
  while (argv[count])
    count++;
  words = (const char **)allocate((count + 2) * sizeof *words);
  words[0] = interpreter;
  words[1] = program;
  memcpy((void *)&words[2], (void *)&argv[1], count * sizeof *words);
  return (char **)&words[interpreter ? 0 : 1];
}
