/* Starts the program with the probe preloaded. */
#include "recorder/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The dynamic linker splits LD_PRELOAD at spaces and colons, and has no way to quote them. */
static void append_preload(struct buffer *list, const char *path) {
  if (strpbrk(path, " :"))
    append_format(list, "/proc/%d/fd/%d ", getpid(), open(path, O_RDONLY | O_CLOEXEC));
  else
    append_format(list, "%s ", path);
}

static bool file_mentions(const char *path, const char *text) {
  struct stat file;
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  void *bytes = fd >= 0 && fstat(fd, &file) == 0
                    ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                    : MAP_FAILED;
  bool found = bytes != MAP_FAILED && memmem(bytes, (size_t)file.st_size, text, strlen(text));
  if (bytes != MAP_FAILED)
    munmap(bytes, (size_t)file.st_size);
  if (fd >= 0)
    close(fd);
  return found;
}

static void append_libuv(struct buffer *list, const char *given) {
  static const char *const places[] = {"/libuv.so.1", "/lib/libuv.so.1", ""};
  char *path = NULL;
  for (size_t i = 0; i < COUNT_OF(places) && !path; i++) {
    char *candidate = format_text("%s%s", given, places[i]);
    path = realpath(candidate, NULL);
    free(candidate);
  }
  if (!path)
    fail("--libuv %s: %m", given);
  if (!file_mentions(path, ELFMAG) || !file_mentions(path, "libuv.so.1") ||
      !file_mentions(path, "uv_version"))
    fail("--libuv %s: that is not a shared libuv, nor a directory that holds libuv.so.1", given);
  append_preload(list, path);
  free(path);
}

static void set_environment(const struct rings *rings, const char *libuv) {
  struct buffer value = {0};
  const char *preloads = getenv("LD_PRELOAD"), *asan = getenv("ASAN_OPTIONS");
  char *probe = installed_path(PART_PROBE, PROBE_LIBRARY);
  append_preload(&value, probe);
  if (libuv)
    append_libuv(&value, libuv);
  append(&value, preloads ? preloads : "");
  value.length -= !preloads;
  setenv("LD_PRELOAD", buffer_text(&value), true);
  /* ASan refuses to start unless it is loaded first. The probe does not mind coming before it. */
  append_format(buffer_clear(&value), "verify_asan_link_order=0%s%s", asan ? ":" : "",
                asan ? asan : "");
  setenv("ASAN_OPTIONS", buffer_text(&value), true);
  append_format(buffer_clear(&value), "%d:%llu", rings->id,
                (unsigned long long)rings->session->token);
  setenv(SESSION_VARIABLE, buffer_text(&value), true);
  buffer_free(&value);
  free(probe);
}

/* The mark goes on a new open file, because other processes may share the one at `fd`. */
static int open_marked_null(int fd) {
  int marked = open("/dev/null", fcntl(fd, F_GETFL) | O_CLOEXEC);
  if (marked < 0 || fcntl(marked, F_SETSIG, NULL_STREAM_MARK) != 0)
    fail("cannot open /dev/null: %m");
  return marked;
}

struct child launch(char **argv, struct rings *rings, const char *libuv, const sigset_t *mask) {
  struct child child = {.output = {-1, -1}};
  int write_ends[2] = {-1, -1};
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 2; i++) {
    int ends[2] = {-1, STDOUT_FILENO + i};
    struct stat stream = {0};
    if (fcntl(STDOUT_FILENO + i, F_GETFD) & FD_CLOEXEC)
      continue; /* it stands in for a closed stream, which the program finds closed too */
    if (rings->session->takes_output) {
      if (pipe2(ends, O_CLOEXEC) != 0)
        fail("cannot make a pipe: %m");
      fcntl(ends[0], F_SETFL, O_NONBLOCK);
      child.output[i] = ends[0];
      posix_spawn_file_actions_adddup2(&actions, write_ends[i] = ends[1], STDOUT_FILENO + i);
    }
    fstat(ends[1], &stream);
    bool is_null = S_ISCHR(stream.st_mode) && stream.st_rdev == makedev(1, 3);
    if (is_null)
      posix_spawn_file_actions_adddup2(&actions, write_ends[i] = open_marked_null(ends[1]),
                                       STDOUT_FILENO + i);
    rings->session->streams[i] = (struct stream_id){stream.st_dev, stream.st_ino, is_null};
  }
  set_environment(rings, libuv);

  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  errno = posix_spawnp(&child.pid, argv[0], &actions, &attributes, argv, environ);
  if (errno == ENOENT && !strchr(argv[0], '/'))
    fail_with(STATUS_NOT_FOUND, "%s: command not found", argv[0]);
  if (errno)
    fail_with(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "cannot run %s: %m", argv[0]);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  for (int i = 0; i < 2; i++)
    if (write_ends[i] >= 0)
      close(write_ends[i]);
  return child;
}
