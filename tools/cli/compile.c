/* Compiles a C or C++ file that is the target of `run` or `record`. */
#include "cli/compile.h"

#include "base/errors.h"
#include "base/files.h"
#include "base/install.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

struct language {
  const char *name;                               /* as the compiler's -x takes it */
  const char *compiler_variable, *flags_variable; /* as make has them */
  const char *compiler;
};

static const struct language c = {"c", "CC", "CFLAGS", "cc"},
                             cpp = {"c++", "CXX", "CXXFLAGS", "c++"};

struct words {
  char **items;
  size_t count, capacity;
};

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

/* The tool's standard output goes to `output`, and its errors to `errors`. */
static bool run_tool(const struct words *words, int output, int errors) {
  posix_spawn_file_actions_t actions;
  pid_t pid;
  int status = 0;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  errno = posix_spawnp(&pid, words->items[0], &actions, NULL, words->items, environ);
  if (errno)
    fail("cannot run %s, which compiling a source file needs: %m", words->items[0]);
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
  if (!run_tool(&ask, fileno(answer), STDERR_FILENO))
    fail("compiling a source file needs pkg-config and the development files of %s", package);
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

static void add_variable(struct words *words, const char *name, const char *otherwise) {
  const char *value = getenv(name);
  add_split(words, name, value && value[strspn(value, " ")] ? value : otherwise);
}

/* With `only_checks`, it makes no program and prints nothing. */
static bool run_compiler(const struct language *language, const char *source, const char *package,
                         bool only_checks) {
  struct words words = {0};
  add_variable(&words, language->compiler_variable, language->compiler);
  add_split(&words, "the options", "-g -x");
  add_copy(&words, language->name);
  add_word(&words, format_text("%s%s", *source == '-' ? "./" : "", source));
  add_split(&words, "the options", "-x none");
  add_variable(&words, language->flags_variable, "");
  add_copy(&words, only_checks ? "-fsyntax-only" : "-o");
  if (!only_checks)
    add_copy(&words, built_program);
  add_variable(&words, "LDFLAGS", "");
  add_variable(&words, "LDLIBS", "");
  add_package(&words, package);
  add_copy(&words, "-lm");
  int messages = only_checks ? scratch_fd() : STDERR_FILENO;
  bool succeeded = run_tool(&words, messages, messages);
  if (only_checks)
    close(messages);
  free_words(&words);
  return succeeded;
}

static const struct language *language_of(const char *path) {
  static const char *const cpp_endings[] = {".cc", ".cpp", ".cxx", ".c++", ".cp"};
  const char *ending = strrchr(path, '.');
  for (size_t i = 0; ending && i < COUNT_OF(cpp_endings); i++)
    if (strcasecmp(ending, cpp_endings[i]) == 0)
      return &cpp;
  return ending && strcasecmp(ending, ".c") == 0 ? &c : NULL;
}

bool is_source_file(const char *path) {
  return language_of(path) != NULL;
}

const char *compile_source(const char *path) {
  struct buffer text = {0};
  if (!read_file(path, &text, SIZE_MAX))
    fail("cannot read %s: %m", path);
  const char *package = strstr(text.data, "uvtrace.h") ? "uvtrace" : "libuv";
  buffer_free(&text);

  build_directory = format_text("%s/uvtrace-XXXXXX", temporary_directory());
  if (!mkdtemp(build_directory))
    fail("cannot make a directory in %s: %m", temporary_directory());
  const char *name = basename(path), *ending = strrchr(name, '.');
  built_program =
      format_text("%s/%.*s", build_directory,
                  (int)(ending - name) ? (int)(ending - name) : (int)strlen(name), name);
  atexit(remove_build);
  at_quick_exit(remove_build);

  const struct language *language = language_of(path);
  /* ".C" is C++ to a compiler, but it is also how a C file comes from a system without case. */
  if (strcmp(ending, ".C") == 0 && !run_compiler(&c, path, package, true))
    language = &cpp;
  if (run_compiler(language, path, package, false))
    return built_program;
  if (!run_compiler(language, path, package, true))
    fail("%s does not compile", path);
  fail("%s compiles, but does not link. Name its other files and libraries like this: %s='other.c "
       "-lz' uvtrace run %s",
       path, language->flags_variable, path);
}
