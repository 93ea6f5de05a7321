/* Messages for the user. */
#include "base/errors.h"
#include "base/buffer.h"

#include <stdarg.h>

__attribute__((format(printf, 1, 0))) static void tell_list(const char *format, va_list arguments) {
  char message[2048];
  struct buffer line = {0};
  vsnprintf(message, sizeof message, format, arguments);
  append(&line, "uvtrace: ");
  append_safe(&line, message);
  append(&line, "\n");
  buffer_write(&line, stderr);
  buffer_free(&line);
}

void tell(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tell_list(format, arguments);
  va_end(arguments);
}

void fail_with(int status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fflush(stdout);
  flockfile(stderr); /* for good: of two threads that fail, only the first is heard */
  tell_list(format, arguments);
  va_end(arguments);
  quick_exit(status);
}

void out_of_memory(void) {
  fputs("uvtrace: out of memory\n", stderr);
  quick_exit(STATUS_FAILED);
}

size_t spelling_distance(const char *a, const char *b) {
  enum { LONGEST = 63 };
  size_t row[LONGEST + 1], length = strnlen(b, LONGEST);
  for (size_t j = 0; j <= length; j++)
    row[j] = j;
  for (size_t i = 0; a[i]; i++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= length; j++) {
      size_t replaced = diagonal + (a[i] != b[j - 1]);
      diagonal = row[j];
      row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
    }
  }
  return row[length];
}
