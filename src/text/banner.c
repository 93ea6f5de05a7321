/* Sentences about a whole process, or about what the recording lacks. */
#include "text/banner.h"

#include "text/words.h"

#include <sys/wait.h>

void append_libuv_banner(struct buffer *out, const struct model *model,
                         const struct process *process) {
  append(out, "libuv ");
  if (process->libuv_flags & LIBUV_VERSION_INFERRED)
    append(out, process->version < LIBUV_TIMERS_LAST ? "before 1.45 (inferred)"
                                                     : "1.45 or later (inferred)");
  else
    append_version(out, process->version);
  append(out, process->libuv_flags & LIBUV_BUILT_IN ? ", built in, epoll" : ", epoll");
  if (process->version > LIBUV_NEWEST)
    append(out, "; newer than uvtrace knows, so the order of 1.53 is assumed");
  else if (process->version < LIBUV_OLDEST)
    append(out, "; older than uvtrace supports, so the order of 1.44.2 is assumed");
  if (model->is_window && process->number == 1)
    append(out, "; only the end of the run was kept");
}

void append_process_end(struct buffer *out, const struct process *process) {
  if (process->ending == ENDING_EXEC && process->uses_libuv) {
    append(out, "the process ran another program (exec)");
  } else if (process->ending == ENDING_UNSEEN && process->identity.length) {
    append(out, "the process had not ended where the recording ends");
  } else if (process->ending == ENDING_STATUS && WIFSIGNALED(process->status)) {
    append(out, "the program was killed by ");
    append_signal(out, WTERMSIG(process->status));
  } else if (process->ending == ENDING_STATUS && WEXITSTATUS(process->status)) {
    append_format(out, "the program exited with status %d", WEXITSTATUS(process->status));
  }
}

void append_trouble(struct buffer *out, const struct event *event) {
  if (event->type == EVENT_LOST) {
    append_plural(out, event->lost, "event");
    append(out, " lost here; later iteration numbers may be too low");
  } else {
    append_visible(out, event->message.text.bytes, event->message.text.length);
  }
}

const char *unfinished_reason(const struct process *process) {
  return process->ending == ENDING_NONE ? "its thread left it by a jump, an exception or an exit"
         : process->ending == ENDING_UNSEEN ? "the recording stops here"
                                            : "the process ended inside it";
}
