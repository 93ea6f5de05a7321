/* Picks the command. */
#include "cli/cli.h"

#include <fcntl.h>
#include <unistd.h>

#define X(name) &name##_command,
static const struct command *const commands[] = {COMMAND_MAP(X)};
#undef X

static void print_help(FILE *out) {
  fputs("usage: uvtrace COMMAND [OPTIONS] ...\n\n"
        "Shows what a real libuv loop does, phase by phase.\n\n",
        out);
  for (size_t i = 0; i < COUNT_OF(commands); i++)
    fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
  fputs("\nexamples:\n"
        "  uvtrace run phases\n"
        "  uvtrace run -- node app.js\n"
        "  uvtrace record -o server.uvt ./server\n"
        "  uvtrace inspect 4242\n"
        "  uvtrace report server.uvt\n\n"
        "uvtrace COMMAND --help says more, and uvtrace --version gives the version.\n",
        out);
}

static int dispatch(int argc, char **argv) {
  if (argc < 2) {
    print_help(stderr);
    return STATUS_FAILED;
  }
  if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
    print_help(stdout);
    return 0;
  }
  if (!strcmp(argv[1], "--version")) {
    puts("uvtrace " UVTRACE_RELEASE);
    return 0;
  }
  const struct command *nearest = commands[0];
  for (size_t i = 1; i < COUNT_OF(commands); i++)
    if (spelling_distance(argv[1], commands[i]->name) < spelling_distance(argv[1], nearest->name))
      nearest = commands[i];
  if (strcmp(argv[1], nearest->name) != 0)
    fail("'%s' is not a command; did you mean '%s'? See uvtrace --help", argv[1], nearest->name);
  return nearest->run(argc - 1, argv + 1);
}

/* Otherwise the first file that uvtrace opens would get a closed stream's number, and its text.
 * The stand-in can be neither read nor written, and a program that is started does not get it. */
static void reserve_closed_streams(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) != fd)
      fail("cannot reserve descriptor %d, which is closed: %m", fd);
}

int main(int argc, char **argv) {
  reserve_closed_streams();
  int status = dispatch(argc, argv);
  if (fflush(stdout) != 0 || ferror(stdout))
    fail("cannot write to standard output: %m");
  return status;
}
