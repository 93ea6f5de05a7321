/* Keeps -o from destroying a file. */
#include "cli/output_path.h"

#include "base/errors.h"
#include "base/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_null_device(const struct stat *file) {
  struct stat null;
  return S_ISCHR(file->st_mode) && stat("/dev/null", &null) == 0 && file->st_rdev == null.st_rdev;
}

/* It reads even a file whose size is 0, because those under /proc and /sys only look empty. */
static bool is_empty_or_of_kind(const char *path, struct output_kind kind) {
  char *start = allocate(kind.reach);
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  ssize_t size = fd < 0 ? -1 : read(fd, start, kind.reach);
  bool is_so = size == 0 || (size > 0 && memmem(start, (size_t)size, kind.mark, strlen(kind.mark)));
  if (fd >= 0)
    close(fd);
  free(start);
  return is_so;
}

void require_replaceable(const char *path, struct output_kind kind) {
  struct stat file;
  if (stat(path, &file) != 0) {
    if (lstat(path, &file) == 0)
      fail("%s is a link that leads nowhere; --force replaces it", path);
    return;
  }
  /* A pipe and /dev/null hold nothing. A directory is refused when it is opened. */
  if (S_ISFIFO(file.st_mode) || S_ISDIR(file.st_mode) || is_null_device(&file))
    return;
  if (!S_ISREG(file.st_mode) || !is_empty_or_of_kind(path, kind))
    fail("%s exists and is not %s; choose another name, or overwrite it with --force", path,
         kind.name);
}

void require_no_standard_stream(const char *path) {
  static const char *const names[] = {"input", "output", "error"};
  struct stat file, stream;
  if (stat(path, &file) != 0 || is_null_device(&file))
    return;
  for (int fd = STDERR_FILENO; fd >= STDIN_FILENO; fd--)
    if (fstat(fd, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino)
      fail("cannot record to %s: it is also the program's standard %s", path, names[fd]);
}
