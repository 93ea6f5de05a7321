/* Messages for the user, and exit statuses. */
#pragma once

#include <stddef.h>

enum { STATUS_DIFFERS = 1, STATUS_FAILED = 2, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* Each writes one line on standard error. */
void tell(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_with(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define fail(...) fail_with(STATUS_FAILED, __VA_ARGS__)

/* The edit distance, for "did you mean". */
size_t spelling_distance(const char *a, const char *b);
