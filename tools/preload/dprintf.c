/* Records what dprintf writes to the command's standard output and error.
 *
 * Since glibc 2.37 it makes the system call itself, where no wrapper sees it. So the text is
 * formatted here, without malloc because signal handlers print in this way, and passed to write. */
#include "probe/printing.h"

#include "preload/output.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* What _FORTIFY_SOURCE turns these functions into. With a flag of 0 they check nothing. */
int __dprintf_chk(int fd, int flag, const char *format, ...);
int __vdprintf_chk(int fd, int flag, const char *format, va_list list);
int __vsnprintf_chk(char *text, size_t limit, int flag, size_t size, const char *format,
                    va_list list);

static int format_into(char *text, size_t size, int flag, const char *format, va_list list) {
  va_list copy;
  va_copy(copy, list);
  int length = __vsnprintf_chk(text, size, flag, size, format, copy);
  va_end(copy);
  return length;
}

static int write_whole(int fd, const char *text, int length) {
  for (ssize_t done = 0, written; done < length; done += written)
    if ((written = TEMP_FAILURE_RETRY(write(fd, text + done, (size_t)(length - done)))) < 0)
      return -1;
  return length;
}

/* Returns false, with nothing written, if the text has to be left to libc. */
static __attribute__((noinline)) bool print_to_stream(int *result, int fd, int flag,
                                                      const char *format, va_list list) {
  char text[2048]; /* as much of the stack as glibc takes for this */
  int length = format_into(text, sizeof text, flag, format, list);
  if (length < 0)
    return false;
  size_t size = (size_t)length + 1;
  if (size <= sizeof text) {
    *result = write_whole(fd, text, length);
    return true;
  }
  int saved = errno;
  char *large = preload.is_sandboxed
                    ? MAP_FAILED
                    : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  errno = saved; /* for %m */
  if (large == MAP_FAILED)
    return false;
  format_into(large, size, flag, format, list);
  *result = write_whole(fd, large, length);
  munmap(large, size);
  return true;
}

EXPORT int __vdprintf_chk(int fd, int flag, const char *format, va_list list) {
  int result;
  if (stream_of(fd) && print_to_stream(&result, fd, flag, format, list))
    return result;
  return NEXT(__vdprintf_chk)(fd, flag, format, list);
}

EXPORT int vdprintf(int fd, const char *format, va_list list) {
  return __vdprintf_chk(fd, 0, format, list);
}

DEFINE_VARIADIC_PRINT(dprintf, (int fd, const char *format, ...), vdprintf(fd, format, list))
DEFINE_VARIADIC_PRINT(__dprintf_chk, (int fd, int flag, const char *format, ...),
                      __vdprintf_chk(fd, flag, format, list))
