/* Turns the TARGET of `run` and `record` into a command line. */
#include "cli/target.h"
#include "cli/cli.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

struct words {
  char **items;
  size_t count, capacity;
};

static struct words command;
static char *build_directory, *built_program;

static void add_word(struct words *words, char *owned) {
  ITEM_AT(words->items, words->capacity, words->count + 1)[0] = NULL;
  words->items[words->count++] = owned;
}

static void add_copy(struct words *words, const char *word) {
  add_word(words, format_text("%s", word));
}

static void free_words(struct words *words) {
  for (size_t i = 0; i < words->count; i++)
    free(words->items[i]);
  free((void *)words->items);
}

/* Splits as make does, with quotes, and runs nothing. */
static void add_split(struct words *words, const char *what, const char *text) {
  wordexp_t split;
  if (wordexp(text, &split, WRDE_NOCMD) != 0)
    fail("cannot split %s into words: %s", what, text);
  for (size_t i = 0; i < split.we_wordc; i++) {
    add_copy(words, split.we_wordv[i]);
    if (strncmp(split.we_wordv[i], "-L/", 3) == 0) { /* so that the same library is loaded */
      add_copy(words, "-Xlinker");
      add_word(words, format_text("-rpath=%s", split.we_wordv[i] + 2));
    }
  }
  wordfree(&split);
}

static bool run_tool(const struct words *words, int output) {
  posix_spawn_file_actions_t actions;
  pid_t pid;
  int status = 0;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  errno = posix_spawnp(&pid, words->items[0], &actions, NULL, words->items, environ);
  if (errno)
    fail("cannot run %s, which compiling a .c file needs: %m", words->items[0]);
  posix_spawn_file_actions_destroy(&actions);
  return waitpid(pid, &status, 0) == pid && status == 0;
}

static void add_package(struct words *compile, const char *package) {
  struct words ask = {0};
  char *own = installed_path(PART_PKG_CONFIG, "."), *flags = NULL;
  const char *users = getenv("PKG_CONFIG_PATH");
  add_copy(&ask, "env");
  add_word(&ask, format_text("PKG_CONFIG_PATH=%s%s%s", users ? users : "", users ? ":" : "", own));
  add_split(&ask, "the request", "pkg-config --cflags --libs");
  add_copy(&ask, package);
  FILE *answer = fdopen(scratch_fd(), "r");
  if (!run_tool(&ask, fileno(answer)))
    fail("compiling a .c file needs pkg-config and the development files of %s", package);
  rewind(answer);
  size_t size = 0;
  if (getline(&flags, &size, answer) > 0) {
    flags[strcspn(flags, "\n")] = '\0';
    add_split(compile, "pkg-config's answer", flags);
  }
  fclose(answer);
  free(flags);
  free(own);
  free_words(&ask);
}

static void remove_build(void) {
  unlink(built_program);
  rmdir(build_directory);
}

static void compile(const char *source) {
  struct buffer text = {0};
  if (!read_file(source, &text, SIZE_MAX))
    fail("cannot read %s: %m", source);
  build_directory = format_text("%s/uvtrace-XXXXXX", temporary_directory());
  if (!mkdtemp(build_directory))
    fail("cannot make a directory in %s: %m", temporary_directory());
  const char *name = basename(source), *compiler = getenv("CC"), *flags = getenv("CFLAGS");
  built_program = format_text("%s/%.*s", build_directory, (int)MAX(strlen(name) - 2, 1), name);
  atexit(remove_build);
  at_quick_exit(remove_build);

  struct words words = {0};
  add_split(&words, "CC", compiler && compiler[strspn(compiler, " ")] ? compiler : "cc");
  add_copy(&words, "-g");
  add_word(&words, format_text("%s%s", *source == '-' ? "./" : "", source));
  add_split(&words, "CFLAGS", flags ? flags : "");
  add_copy(&words, "-o");
  add_copy(&words, built_program);
  add_package(&words, strstr(text.data, "uvtrace.h") ? "uvtrace" : "libuv");
  add_copy(&words, "-lm");
  if (!run_tool(&words, STDERR_FILENO))
    fail("%s does not compile", source);
  free_words(&words);
  buffer_free(&text);
  add_copy(&command, built_program);
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void resolve_name(const char *name) {
  struct example *examples = examples_load();
  const struct example *example = example_find(examples, name);
  char *program = example ? NULL : find_in_path(name);
  if (example && example->runtime)
    add_copy(&command, example->runtime->interpreter);
  if (example)
    add_word(&command, installed_path(PART_EXAMPLES, example->runtime ? example->file : name));
  else if (program)
    add_copy(&command, name);
  else if (runtime_of_script(name) && access(name, F_OK) == 0)
    fail_with(STATUS_NOT_FOUND, "%s is a script; name its interpreter too: %s %s", name,
              runtime_of_script(name)->interpreter, name);
  else if (access(name, X_OK) == 0)
    fail_with(STATUS_NOT_FOUND, "no example or command is named '%s'; did you mean './%s'?", name,
              name);
  else
    fail_with(STATUS_NOT_FOUND,
              "no example or command is named '%s'; did you mean the example '%s'?", name,
              example_nearest(examples, name));
  free(program);
  examples_free(examples);
}

char **target_resolve(char **argv, bool is_command) {
  if (!is_command && ends_with(argv[0], ".c"))
    compile(argv[0]);
  else if (is_command || strchr(argv[0], '/'))
    add_copy(&command, argv[0]);
  else
    resolve_name(argv[0]);
  while (*++argv)
    add_copy(&command, *argv);
  return command.items;
}
