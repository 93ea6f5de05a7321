/* Notes how full stdout's buffer is after each call that prints, while this thread has its lock. */
#include "probe/printing.h"

#include "preload/output.h"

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

DEFINE_PRINT_WRAPPERS(PRINTS)
