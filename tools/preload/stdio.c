/* Notes how full stdout's buffer is after each call that prints, while this thread has its lock. */
#undef _FORTIFY_SOURCE
#undef __NO_INLINE__
#define __NO_INLINE__ 1 /* or stdio.h defines some of these itself */
#include "preload/output.h"

#include <stdarg.h>

/* What _FORTIFY_SOURCE turns the printf family into. */
int __printf_chk(int flag, const char *format, ...);
int __fprintf_chk(FILE *file, int flag, const char *format, ...);
int __vfprintf_chk(FILE *file, int flag, const char *format, va_list arguments);

/* glibc runs these handlers itself when a thread is cancelled. Those of pthread_cleanup_push would
 * run the probe's private copy of the unwinder on the state of the shared one, which aborts. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*handler)(void *),
                           void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int runs_handler);

static void note_and_unlock(void *file) {
  output_note_buffer();
  funlockfile(file);
}

#define PRINTS(type, name, file, parameters, arguments) \
  EXPORT type name parameters { \
    __typeof__(&name) next = NEXT(name); \
    if (!watched_stdout || (file) != watched_stdout) \
      return next arguments; \
    struct _pthread_cleanup_buffer cleanup; \
    flockfile(watched_stdout); \
    _pthread_cleanup_push(&cleanup, note_and_unlock, watched_stdout); \
    type result = next arguments; \
    _pthread_cleanup_pop(&cleanup, true); \
    return result; \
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
