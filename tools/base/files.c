/* Reading, finding and replacing files. */
#include "base/files.h"
#include "base/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool read_file(const char *path, struct buffer *into, size_t limit) {
  enum { CHUNK = 64 << 10 };
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  ssize_t size = -1;
  into->length = 0;
  while (fd >= 0 && into->length <= limit && (size = read(fd, buffer_room(into, CHUNK), CHUNK)) > 0)
    into->length += (size_t)size;
  int error = size > 0 ? EFBIG : errno;
  if (fd >= 0)
    close(fd);
  buffer_text(into);
  errno = error;
  return size == 0;
}

char *find_in_path(const char *name) {
  for (const char *at = getenv("PATH"); at; at = strchr(at, ':') ? strchr(at, ':') + 1 : NULL) {
    int length = (int)strcspn(at, ":");
    char *path = format_text("%.*s/%s", length ? length : 1, length ? at : ".", name);
    struct stat file;
    if (access(path, X_OK) == 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode))
      return path;
    free(path);
  }
  return NULL;
}

const char *temporary_directory(void) {
  const char *directory = getenv("TMPDIR");
  return directory && *directory ? directory : "/tmp";
}

int scratch_fd(void) {
  char *path = format_text("%s/uvtrace-XXXXXX", temporary_directory());
  int fd = mkostemp(path, O_CLOEXEC);
  if (fd < 0)
    fail("cannot make a file in %s: %m", temporary_directory());
  unlink(path);
  free(path);
  return fd;
}

bool output_is_file(void) {
  struct stat file;
  return fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode);
}

bool write_fully(int fd, const void *bytes, size_t length) {
  for (ssize_t size; length; bytes = (const char *)bytes + size, length -= (size_t)size)
    if ((size = write(fd, bytes, length)) < 0)
      return false;
  return true;
}

char *path_of_fd(int fd) {
  return format_text("/proc/self/fd/%d", fd);
}

int open_again(int fd, int flags) {
  char *path = path_of_fd(fd);
  int again = open(path, flags | O_CLOEXEC);
  free(path);
  return again;
}

/* One at a time: what a failing command must not leave behind. */
static char *uncommitted;

static void remove_uncommitted(void) {
  if (uncommitted)
    unlink(uncommitted);
}

bool new_file_open(struct new_file *file, const char *path) {
  static bool is_registered;
  struct stat old;
  bool exists = stat(path, &old) == 0;
  *file = (struct new_file){.fd = -1};
  if (exists && !S_ISREG(old.st_mode))
    return (file->fd = open(path, O_WRONLY | O_CLOEXEC)) >= 0;
  if (!*path || (exists && access(path, W_OK) != 0))
    return false;
  file->path = exists ? realpath(path, NULL) : format_text("%s", path);
  if (!file->path)
    return false;
  const char *name = basename(file->path);
  file->temporary = format_text("%.*s.uvtrace-XXXXXX", (int)(name - file->path), file->path);
  file->fd = mkostemp(file->temporary, O_CLOEXEC);
  uncommitted = file->fd >= 0 ? file->temporary : NULL;
  is_registered = is_registered || at_quick_exit(remove_uncommitted) == 0;
  return file->fd >= 0;
}

bool new_file_commit(struct new_file *file) {
  if (file->temporary && rename(file->temporary, file->path) != 0)
    return false;
  uncommitted = NULL;
  return true;
}

void new_file_forget(struct new_file *file) {
  remove_uncommitted();
  uncommitted = NULL;
  free(file->temporary);
  free(file->path);
  file->temporary = file->path = NULL;
}
