/* What EVENT_OUTPUT says about a line, beyond its text and stream. */
#pragma once

#include "event/order.h"

#include <stdbool.h>
#include <stdint.h>

/* Further flags: how the line ends, if not in a plain newline; and that it comes where stdout's
 * buffer was written, not where it was printed. */
enum { OUTPUT_UNFINISHED = 8, OUTPUT_ENDS_IN_CRLF = 16, OUTPUT_LATE = 32 };

/* Where a late line was printed. */
struct print_origin {
  uint64_t time;
  const struct code *callback; /* NULL outside any */
  uint64_t iteration;
  enum step step;
  bool is_in_run; /* or it has no iteration and step */
};
