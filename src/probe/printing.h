/* The stdio functions that print. The preload and the library each put wrappers in front of them.
 * Include this before any other header. */
#pragma once

#undef _FORTIFY_SOURCE
#undef __NO_INLINE__
#define __NO_INLINE__ 1 /* or stdio.h defines some of these itself */
#include "probe/probe.h"

#include <stdarg.h>

/* What _FORTIFY_SOURCE turns the printf family into. */
int __printf_chk(int flag, const char *format, ...);
int __fprintf_chk(FILE *file, int flag, const char *format, ...);
int __vfprintf_chk(FILE *file, int flag, const char *format, va_list arguments);

#define DEFINE_VARIADIC_PRINT(name, parameters, call) \
  EXPORT int name parameters { \
    va_list list; \
    va_start(list, format); \
    int result = call; \
    va_end(list); \
    return result; \
  }

/* X(return type, name, the stream, (parameters), (arguments)) defines a wrapper. The variadic
 * functions are defined here, and lead to those. */
/* clang-format off */
#define DEFINE_PRINT_WRAPPERS(X) \
  X(int, puts, stdout, (const char *text), (text)) \
  X(int, putchar, stdout, (int c), (c)) \
  X(int, putc, file, (int c, FILE *file), (c, file)) \
  X(int, fputc, file, (int c, FILE *file), (c, file)) \
  X(int, fputs, file, (const char *text, FILE *file), (text, file)) \
  X(size_t, fwrite, file, (const void *bytes, size_t size, size_t n, FILE *file), (bytes, size, n, file)) \
  X(int, vprintf, stdout, (const char *format, va_list list), (format, list)) \
  X(int, vfprintf, file, (FILE *file, const char *format, va_list list), (file, format, list)) \
  X(int, __vfprintf_chk, file, (FILE *file, int flag, const char *format, va_list list), (file, flag, format, list)) \
  DEFINE_VARIADIC_PRINT(printf, (const char *format, ...), vfprintf(stdout, format, list)) \
  DEFINE_VARIADIC_PRINT(fprintf, (FILE *file, const char *format, ...), vfprintf(file, format, list)) \
  DEFINE_VARIADIC_PRINT(__printf_chk, (int flag, const char *format, ...), __vfprintf_chk(stdout, flag, format, list)) \
  DEFINE_VARIADIC_PRINT(__fprintf_chk, (FILE *file, int flag, const char *format, ...), __vfprintf_chk(file, flag, format, list))
/* clang-format on */
