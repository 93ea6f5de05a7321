/* Looks into stdout's buffer after each call that prints, while this thread still has its lock. */
#undef _FORTIFY_SOURCE
#undef __NO_INLINE__
#define __NO_INLINE__ 1 /* or stdio.h defines some of these itself */
#include "preload/preload.h"

#include <stdarg.h>

/* What _FORTIFY_SOURCE turns the printf family into. */
int __printf_chk(int flag, const char *format, ...);
int __fprintf_chk(FILE *file, int flag, const char *format, ...);
int __vfprintf_chk(FILE *file, int flag, const char *format, va_list arguments);

static FILE *lock_if_stdout(FILE *file) {
  if (file != stdout || !output_is_watched)
    return NULL;
  flockfile(file);
  return file;
}

/* A cleanup handler, so that it also runs when the thread is cancelled in the call. */
static void peek_and_unlock(FILE **locked) {
  if (*locked) {
    output_peek();
    funlockfile(*locked);
  }
}

#define WATCH(file) \
  FILE *locked __attribute__((cleanup(peek_and_unlock), unused)) = lock_if_stdout(file)

#define PRINTS(type, name, file, parameters, arguments) \
  EXPORT type name parameters { \
    WATCH(file); \
    return NEXT(name) arguments; \
  }

#define PRINTS_VARIADIC(name, parameters, call) \
  EXPORT int name parameters { \
    va_list list; \
    va_start(list, format); \
    int result = call; \
    va_end(list); \
    return result; \
  }

/* clang-format off */
PRINTS(int, puts, stdout, (const char *text), (text))
PRINTS(int, putchar, stdout, (int c), (c))
PRINTS(int, putc, file, (int c, FILE *file), (c, file))
PRINTS(int, fputc, file, (int c, FILE *file), (c, file))
PRINTS(int, fputs, file, (const char *text, FILE *file), (text, file))
PRINTS(size_t, fwrite, file, (const void *bytes, size_t size, size_t n, FILE *file), (bytes, size, n, file))
PRINTS(int, vprintf, stdout, (const char *format, va_list list), (format, list))
PRINTS(int, vfprintf, file, (FILE *file, const char *format, va_list list), (file, format, list))
PRINTS(int, __vfprintf_chk, file, (FILE *file, int flag, const char *format, va_list list), (file, flag, format, list))
PRINTS_VARIADIC(printf, (const char *format, ...), vfprintf(stdout, format, list))
PRINTS_VARIADIC(fprintf, (FILE *file, const char *format, ...), vfprintf(file, format, list))
PRINTS_VARIADIC(__printf_chk, (int flag, const char *format, ...), __vfprintf_chk(stdout, flag, format, list))
PRINTS_VARIADIC(__fprintf_chk, (FILE *file, int flag, const char *format, ...), __vfprintf_chk(file, flag, format, list))
/* clang-format on */
