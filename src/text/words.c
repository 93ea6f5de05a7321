/* The phrases that every view uses, so that all of them say a thing the same way. */
#include "text/words.h"

void append_version(struct buffer *out, unsigned version) {
  append_format(out, "%u.%u.%u", version >> 16, version >> 8 & 0xff, version & 0xff);
}

void append_error(struct buffer *out, int64_t error) {
  char name[64], message[128];
  append_format(out, "%s (%s)", uv_err_name_r((int)error, name, sizeof name),
                uv_strerror_r((int)error, message, sizeof message));
}

void append_signal(struct buffer *out, int signal) {
  const char *name = sigabbrev_np(signal);
  if (name)
    append_format(out, "SIG%s", name);
  else
    append_format(out, "signal %d", signal);
}

void append_command(struct buffer *out, const struct process *process) {
  enum { SHOWN = 60 };
  const char *at = process->identity.length ? process->identity.data : "",
             *end = at + process->identity.length;
  size_t start = out->length;
  for (int i = 0; at < end && out->length - start < SHOWN; at += strlen(at) + 1, i++) {
    if (i < 2) /* the executable and the directory */
      continue;
    const char *word = i == 2 ? basename(at) : at;
    append(out, i == 2 ? "" : " ");
    append_visible(out, word, strnlen(word, SHOWN));
    append(out, strnlen(word, SHOWN + 1) > SHOWN ? "..." : "");
  }
  append(out, at < end ? " ..." : "");
}

void append_thread(struct buffer *out, const struct thread *thread) {
  const struct process *process = thread->process;
  if (process->number > 1) {
    append_format(out, "process %d (", process->pid);
    append_command(out, process);
    append(out, "), ");
  }
  if (thread->worker)
    append_format(out, "pool worker %u", thread->worker);
  else if (thread->number > 1)
    append_format(out, "thread %u", thread->number);
  else
    append(out, thread->number ? "main" : "output that uvtrace cannot place");
}

void append_function(struct buffer *out, const struct code *code) {
  if (code)
    append_buffer(out, &code->shown_function);
  else
    append(out, "no callback");
}

void append_function_of(struct buffer *out, const struct code *code, enum object_type type) {
  if (code && code->serves_any_request)
    append_format(out, "%s callback", object_type_names[type]);
  else
    append_function(out, code);
}

void append_task_function(struct buffer *out, enum task_kind kind, const struct code *function) {
  /* A runtime puts what it calls a function with no name in brackets. */
  bool is_named = function && *function->function != '(';
  if (kind == TASK_AWAIT) {
    append_safe(out, is_named ? function->function : "");
    append(out, is_named ? ", after the await" : "after the await");
  } else if (kind == TASK_SCRIPT && function && function->file) {
    append_safe(out, basename(function->file));
  } else {
    append_safe(out, function ? function->function : "(built in)");
  }
}

void append_place(struct buffer *out, const struct code *code) {
  if (!code) {
    append(out, "an unknown place");
  } else if (code->shown_place.length) {
    append_buffer(out, &code->shown_place);
  } else {
    append_function(out, code);
  }
}

static void append_milliseconds(struct buffer *out, const char *lead, uint64_t ms) {
  append(out, lead);
  append_signed(out, (int64_t)ms);
  append(out, " ms");
}

static void append_fd(struct buffer *out, int fd, const char *then) {
  append(out, "fd ");
  append_signed(out, fd);
  append(out, then);
}

static void append_poll_events(struct buffer *out, int events) {
  static const struct {
    int event;
    const char *name;
  } names[] = {{UV_READABLE, "readable"},
               {UV_WRITABLE, "writable"},
               {UV_DISCONNECT, "disconnect"},
               {UV_PRIORITIZED, "prioritized"}};
  append(out, events ? "for " : "for nothing");
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    if (events & names[i].event) {
      events &= ~names[i].event;
      append_format(out, "%s%s", names[i].name, events ? " and " : "");
    }
  }
  if (events)
    append_format(out, "unknown events 0x%x", (unsigned)events);
}

void append_arguments(struct buffer *out, enum argument_form form,
                      const struct call_arguments *arguments, struct text_slice path) {
  switch (form) {
  case ARGUMENTS_NONE:
    break;
  case ARGUMENTS_PATH:
    append_visible(out, path.bytes, path.length);
    break;
  case ARGUMENTS_FD:
    append_fd(out, arguments->fd, "");
    break;
  case ARGUMENTS_SIGNAL:
    append_signal(out, arguments->signal);
    break;
  case ARGUMENTS_POLL_EVENTS:
    append_poll_events(out, arguments->poll_events);
    break;
  case ARGUMENTS_REPEAT:
    append_milliseconds(out, "", arguments->repeat_ms);
    break;
  case ARGUMENTS_PATH_AND_REPEAT:
    append_visible(out, path.bytes, path.length);
    append_milliseconds(out, " every ", arguments->repeat_ms);
    break;
  case ARGUMENTS_BYTES:
    append_plural(out, arguments->bytes, "byte");
    break;
  case ARGUMENTS_BYTES_AND_PATH:
    append_plural(out, arguments->bytes, "byte");
    append(out, " ");
    append_visible(out, path.bytes, path.length);
    break;
  case ARGUMENTS_TIMER:
    append_milliseconds(out, "in ", arguments->timeout_ms);
    if (arguments->repeat_ms)
      append_milliseconds(out, ", then every ", arguments->repeat_ms);
    break;
  case ARGUMENTS_FD_AND_BYTES:
  case ARGUMENTS_FD_AND_SIZE:
    append_fd(out, arguments->fd, form == ARGUMENTS_FD_AND_SIZE ? ", to " : ", ");
    append_plural(out, arguments->bytes, "byte");
    break;
  case ARGUMENTS_TWO_FDS:
    append_fd(out, arguments->fd, " to ");
    append_fd(out, arguments->target_fd, "");
    break;
  }
}

void append_status(struct buffer *out, enum kind kind, int64_t status) {
  enum status_form form = kinds[kind].status;
  if (form == STATUS_NONE)
    return;
  if (status < 0) {
    append_error(out, status);
  } else if (form == STATUS_BYTES) {
    append_plural(out, (uint64_t)status, "byte");
  } else if (form == STATUS_SIGNAL) {
    append_signal(out, (int)status);
  } else if (form == STATUS_EXIT && status >> 32) {
    append(out, "killed by ");
    append_signal(out, (int)(status >> 32));
  } else {
    append(out, form == STATUS_RESULT ? "result "
                : form == STATUS_EXIT ? "exit status "
                                      : "status ");
    append_signed(out, status);
  }
}

/* `unnamed` stands in for the handle where the reason has one. */
static const struct {
  const char *code, *unnamed, *words;
} reasons[] = {
    [REASON_NOWAIT] = {"nowait", NULL, "the mode is UV_RUN_NOWAIT"},
    [REASON_STOPPED] = {"stopped", NULL, "uv_stop was called"},
    [REASON_CLOSING] = {"closing", "a handle", " is closing"},
    [REASON_PENDING] = {"pending", NULL, "a callback is pending"},
    [REASON_NOT_ALIVE] = {"not-alive", NULL, "nothing keeps the loop alive"},
    [REASON_IDLE] = {"idle", "an idle handle", " is active"},
    [REASON_TIMER_DUE] = {"timer-due", "a timer", " is due"},
    [REASON_READY] = {"ready", NULL, "events were ready"},
    [REASON_MORE_EVENTS] = {"more-events", NULL, "looking for more events"},
    [REASON_ONCE] = {"once", NULL, "UV_RUN_ONCE has had a pending or idle callback"},
    [REASON_UNKNOWN] = {"unknown", NULL, "libuv chose a timeout of 0"},
    [REASON_TIMER] = {"timer", "a timer of libuv's own", " is the next timer"},
    [REASON_IO] = {"io", NULL, "no timer is set"},
};

bool reason_has_cause(enum poll_reason reason) {
  return reasons[reason].unnamed != NULL;
}

void append_reason(struct buffer *out, enum poll_reason reason, bool is_named) {
  if (reason_has_cause(reason) && !is_named)
    append(out, reasons[reason].unnamed);
  append(out, reasons[reason].words);
}

void append_poll_reason(struct buffer *out, const struct poll *poll) {
  bool is_named = poll->cause && reason_has_cause(poll->reason);
  if (is_named)
    append_object(out, poll->cause);
  append_reason(out, poll->reason, is_named);
}

/* The kernel wakes a thread at its timeout. What goes well beyond that was spent without a core. */
void append_real_wait(struct buffer *out, int timeout_ms, uint64_t ns) {
  const uint64_t ms = 1000000, limit = (uint64_t)timeout_ms * ms;
  append(out, timeout_ms ? "waited " : "");
  append_duration(out, ns);
  if (timeout_ms == 0 && ns >= ms)
    append(out, ", off the CPU (inferred)");
  else if (timeout_ms > 0 && ns >= limit + MAX(10 * ms, limit / 100))
    append(out, ", the rest off the CPU (inferred)");
}

const char *reason_code(enum poll_reason reason) {
  return reasons[reason].code;
}

void append_run_end(struct buffer *out, const struct run_span *run) {
  bool ran = run->loop->iterations > run->first_iteration || run->resumed;
  if (run->result == 0) {
    append(out, "no active handles or requests");
  } else if (run->mode == UV_RUN_DEFAULT || run->loop->stopped_by || !ran) {
    append(out, "uv_stop was called");
    if (run->loop->stopped_by) {
      append(out, " at ");
      append_place(out, run->loop->stopped_by);
    }
  } else {
    append(out, mode_name(run->mode));
    append(out, " runs one iteration, and the loop is still alive");
  }
  append(out, ran ? "" : ", so no iteration ran");
}

void append_holder(struct buffer *out, const struct object *object) {
  append_object(out, object);
  if (object->text || is_request(object->type)) {
    append_format(out, " (%s%s", apis[object->api].name, object->text ? " " : "");
    append_safe(out, object->text ? object->text : "");
    append(out, ")");
  }
  append(out, is_request(object->type)             ? " has not finished."
              : object->closing                    ? " is closing, and its close has not finished."
              : !object->active && object->started ? " was stopped but never closed."
              : !object->active                    ? " was never closed."
              : object->referenced                 ? " is active."
                                                   : " is active, though unreferenced.");
  if (object->created) {
    append(out, object->created->file ? " It was created at " : " It was created in ");
    append_place(out, object->created);
    append(out, ".");
  }
}

const char *closing_advice(const struct object *object) {
  return is_request(object->type) ? "Run the loop until its callback has been called."
         : object->closing ? "Run the loop once more, so that the closing phase can finish it."
                           : "Call uv_close on it and run the loop once more.";
}

const char *operation_name(enum api api) {
  return apis[api].creates == OBJECT_FS ? apis[api].name + strlen("uv_fs_")
                                        : object_type_names[apis[api].creates];
}
