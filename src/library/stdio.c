/* Keeps uvtrace_print in step with the program's own output. Lines that may yet fold are held back,
 * so they must go out before the program prints anything. */
#include "probe/printing.h"

#include "library/watch.h"

#define PRINTS(type, name, file, parameters, arguments) \
  EXPORT type name parameters { \
    if (feeder.printing_watch) \
      watch_flush_before(feeder.printing_watch, file); \
    return NEXT(name) arguments; \
  }

DEFINE_PRINT_WRAPPERS(PRINTS)
