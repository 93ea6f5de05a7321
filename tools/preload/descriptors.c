/* Knows which descriptors lead to the command's standard output and error.
 *
 * The kernel is asked only while the process starts, because a seccomp filter may kill a later
 * fstat. From then on this file follows the libc functions that copy and close descriptors. */
#undef _FILE_OFFSET_BITS /* or the headers rename open to open64, and both are defined here */
#include "preload/checks/checks.h"
#include "preload/output.h"
#include "preload/rings.h"

#include <fcntl.h>
#include <limits.h>
#include <pty.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utmp.h>

_Atomic unsigned char descriptor_streams[DESCRIPTOR_LIMIT];
static _Atomic unsigned descriptors_end; /* none from here on has ever led to a stream */

/* A child of vfork has descriptors of its own, but runs in its parent's memory. It must leave the
 * table alone, which is then wrong for it. */
static THREAD_LOCAL int guest_with_own_descriptors;

bool descriptors_are_unknown(void) {
  struct identity guest;
  return guest_with_own_descriptors && is_memory_guest(&guest) &&
         guest.pid == guest_with_own_descriptors;
}

static void set_stream(int fd, unsigned stream) {
  if ((unsigned)fd >= DESCRIPTOR_LIMIT || descriptor_streams[fd] == stream)
    return;
  struct identity guest;
  notice_fork();
  if (is_memory_guest(&guest)) {
    guest_with_own_descriptors = guest.pid;
    return;
  }
  for (unsigned end = descriptors_end; end <= (unsigned)fd;)
    atomic_compare_exchange_weak(&descriptors_end, &end, (unsigned)fd + 1);
  descriptor_streams[fd] = (unsigned char)stream;
}

/* Call it before the descriptor is closed: afterwards another thread may have its number. */
void descriptor_forget(int fd) {
  set_stream(fd, 0);
}

static void forget_range(unsigned first, unsigned last) {
  for (unsigned fd = first; fd <= last && fd < descriptors_end; fd++)
    descriptor_forget((int)fd);
}

/* `copy` is the result of the call that made it, and so may be -1. */
static int note_copy(int original, int copy) {
  set_stream(copy, stream_of(original));
  return copy;
}

static int note_fcntl(int fd, int command, int result) {
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? note_copy(fd, result) : result;
}

/* The descriptor that a path such as /dev/stderr stands for, or -1. */
static int descriptor_named(const char *path) {
  static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
  for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
    if (strncmp(path, folders[i], strlen(folders[i])) == 0)
      return (int)strtol(path + strlen(folders[i]), NULL, 10);
  return strcmp(path, "/dev/stdout") == 0   ? STDOUT_FILENO
         : strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO
                                            : -1;
}

/* The path is read only once the kernel has accepted it, so that a bad one still gives EFAULT. */
static int note_open(const char *path, int fd) {
  return fd < 0 ? fd : note_copy(descriptor_named(path), fd);
}

static FILE *note_fopen(const char *path, FILE *file) {
  if (file && path)
    note_open(path, file->_fileno);
  return file;
}

EXPORT int dup(int fd) {
  return note_copy(fd, NEXT(dup)(fd));
}

EXPORT int dup2(int fd, int copy) {
  if (fd != copy)
    fds_before_replace(copy, CALLER_SITE());
  return note_copy(fd, NEXT(dup2)(fd, copy));
}

EXPORT int dup3(int fd, int copy, int flags) {
  /* libuv's only dup3 is in uv_tty_init, which opens the terminal anew and puts it in place. */
  if (this_thread.in_libuv)
    note_copy(copy, fd);
  else if (fd != copy)
    fds_before_replace(copy, CALLER_SITE());
  return note_copy(fd, NEXT(dup3)(fd, copy, flags));
}

EXPORT int close(int fd) {
  descriptor_forget(fd);
  fds_before_close((unsigned)fd, (unsigned)fd, CALLER_SITE());
  int result = NEXT(close)(fd);
  if (result != 0)
    fds_after_failed_close(fd, CALLER_SITE());
  return result;
}

EXPORT void closefrom(int first) {
  forget_range(first < 0 ? 0 : (unsigned)first, UINT_MAX);
  fds_before_close(first < 0 ? 0 : (unsigned)first, INT_MAX, CALLER_SITE());
  NEXT(closefrom)(first);
}

EXPORT int close_range(unsigned first, unsigned last, int flags) {
  if (!(flags & CLOSE_RANGE_CLOEXEC)) {
    forget_range(first, last);
    fds_before_close(first, last, CALLER_SITE());
  }
  return NEXT(close_range)(first, last, flags);
}

/* Like libc, these read their optional argument whether or not the caller gave one. */
#define OPTIONAL_ARGUMENT(type, last) \
  __extension__({ \
    va_list list; \
    va_start(list, last); \
    type value = va_arg(list, type); \
    va_end(list); \
    value; \
  })

#define WRAP_BOTH_OFFSET_SIZES(suffix) \
  EXPORT int fcntl##suffix(int fd, int command, ...) { \
    void *argument = OPTIONAL_ARGUMENT(void *, command); \
    if (command == F_SETFL && !((uintptr_t)argument & O_NONBLOCK)) \
      fds_before_blocking(fd, CALLER_SITE()); \
    return note_fcntl(fd, command, NEXT(fcntl##suffix)(fd, command, argument)); \
  } \
  EXPORT int open##suffix(const char *path, int flags, ...) { \
    return note_open(path, NEXT(open##suffix)(path, flags, OPTIONAL_ARGUMENT(mode_t, flags))); \
  } \
  EXPORT FILE *fopen##suffix(const char *path, const char *mode) { \
    return note_fopen(path, NEXT(fopen##suffix)(path, mode)); \
  } \
  EXPORT FILE *freopen##suffix(const char *path, const char *mode, FILE *file) { \
    return reopen(NEXT(freopen##suffix), path, mode, file); \
  }

/* freopen keeps the descriptor's number, and closes it if it fails. */
static FILE *reopen(__typeof__(&freopen) next, const char *path, const char *mode, FILE *file) {
  int fd = file->_fileno;
  FILE *result = next(path, mode, file);
  if (!result)
    descriptor_forget(fd);
  return note_fopen(path, result);
}

WRAP_BOTH_OFFSET_SIZES()
WRAP_BOTH_OFFSET_SIZES(64)

/* These three replace the standard descriptors from inside libc, where no wrapper sees it. */
EXPORT int daemon(int keeps_directory, int keeps_streams) {
  int result = NEXT(daemon)(keeps_directory, keeps_streams);
  if (result == 0 && !keeps_streams)
    forget_range(STDIN_FILENO, STDERR_FILENO);
  return result;
}

EXPORT int login_tty(int fd) {
  int result = NEXT(login_tty)(fd);
  if (result == 0)
    forget_range(STDIN_FILENO, STDERR_FILENO);
  return result;
}

EXPORT int forkpty(int *master, char *name, const struct termios *modes,
                   const struct winsize *size) {
  int child = NEXT(forkpty)(master, name, modes, size);
  if (child == 0)
    forget_range(STDIN_FILENO, STDERR_FILENO);
  return child;
}

/* libuv closes descriptors through syscall(), which is no cancellation point. */
void descriptors_before_system_call(long number, const uintptr_t *arguments) {
  bool replaces = number == SYS_dup3;
#ifdef SYS_dup2
  replaces |= number == SYS_dup2;
#endif
  if (replaces)
    note_copy((int)arguments[0], (int)arguments[1]);
  else if (number == SYS_close)
    descriptor_forget((int)arguments[0]);
  else if (number == SYS_close_range && !(arguments[2] & CLOSE_RANGE_CLOEXEC))
    forget_range((unsigned)arguments[0], (unsigned)arguments[1]);
}

static bool is_stream(int fd, const struct stat *file, const struct stream_id *stream) {
  return file->st_dev == stream->device && file->st_ino == stream->inode &&
         (!stream->is_null || fcntl(fd, F_GETSIG) == NULL_STREAM_MARK);
}

void descriptors_start(void) {
  enum { SHELL_DESCRIPTORS = 10 }; /* those that a redirection can name */
  for (int fd = 0; fd < SHELL_DESCRIPTORS; fd++) {
    struct stat file;
    if (fstat(fd, &file) != 0)
      continue;
    bool is_stdout = is_stream(fd, &file, &preload.session->streams[0]);
    if (is_stream(fd, &file, &preload.session->streams[1]) && (fd == STDERR_FILENO || !is_stdout))
      set_stream(fd, OUTPUT_STDERR);
    else if (is_stdout)
      set_stream(fd, OUTPUT_STDOUT);
  }
}
