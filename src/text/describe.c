/* Puts a line's facts into words. */
#include "text/lines.h"
#include "text/words.h"

enum { NAME_WIDTH = 18 }; /* most calls line up, and long names do not push the rest away */

void append_snapshot(struct buffer *out, const struct batch *batch,
                     struct object_snapshot snapshot) {
  append_name(out, snapshot.type, snapshot.number,
              snapshot.label ? batch->text.data + snapshot.label - 1 : NULL);
}

static void append_print_origin(struct buffer *out, const struct line *line) {
  append(out, line->output.printed_at ? "  (printed at " : "  (printed earlier");
  if (line->output.printed_at)
    append_duration(out, line->output.printed_at);
  if (line->output.printed_in) {
    append(out, " in ");
    append_function(out, line->output.printed_in);
  }
  append(out, ")");
}

static void append_objects(struct buffer *out, const struct batch *batch, const struct line *line) {
  append_snapshot(out, batch, line->object);
  if (line->handle.number) {
    append(out, " on ");
    append_snapshot(out, batch, line->handle);
  }
}

static const char *unfinished(const struct line *line) {
  return line->progress == PROGRESS_UNSEEN ? " had not returned where the recording stops"
                                           : " never returned";
}

static void append_outcome(struct buffer *out, const struct line *line, bool timeless) {
  if (line->progress != PROGRESS_FINISHED) {
    append(out, line->progress == PROGRESS_OPEN ? " is still blocked" : unfinished(line));
  } else if (line->call.result < 0) {
    append(out, ": ");
    append_error(out, line->call.result);
  } else if (line->call.synchronous) {
    append(out, ": synchronous, result ");
    append_signed(out, line->call.result);
  } else if (line->call.result > 0) {
    append(out, ": ");
    append_signed(out, line->call.result);
  } else if (line->call.api == API_uv_spawn && !timeless) {
    append(out, ", pid ");
    append_signed(out, line->call.child_pid);
  } else if (apis[line->call.api].role == ROLE_REQUEST && is_pool_request(line->object.type)) {
    append(out, line->call.uring ? " (io_uring)" : " (thread pool)");
  }
}

static void append_call(struct buffer *out, const struct batch *batch, const struct line *line,
                        bool timeless) {
  const struct api_info *api = &apis[line->call.api];
  const char *text = line_text(batch, line);
  size_t length = line->length, name = strlen(api->name);
  append(out, api->name);
  append_spaces(out, name + 2 > NAME_WIDTH ? 2 : NAME_WIDTH - name);
  size_t start = out->length;
  if (line->object.number)
    append_objects(out, batch, line);
  else if (api->role <= ROLE_LOOP)
    append_visible(out, text, length);
  /* The system picks ports anew in each run. */
  if (timeless && (line->handle.type == OBJECT_TCP || line->handle.type == OBJECT_UDP ||
                   line->object.type == OBJECT_TCP || line->object.type == OBJECT_UDP))
    while (length && text[length - 1] != ':')
      length--;
  if (line->call.api == API_uv_accept && length) {
    append(out, " from ");
    append_visible(out, text, length);
  }
  if (api->arguments != ARGUMENTS_NONE) {
    append(out, out->length > start ? " " : "");
    append_arguments(out, api->arguments, &line->call.arguments, (struct text_slice){text, length});
  }
  if (line->function) {
    append(out, out->length > start ? " -> " : "-> ");
    append_function_of(out, line->function, line->object.type);
  }
  while (out->data[out->length - 1] == ' ')
    out->length--;
  append_outcome(out, line, timeless);
}

static void append_callback(struct buffer *out, const struct batch *batch,
                            const struct line *line) {
  if (line->function) {
    append(out, line->callback.kind == KIND_ALLOC && line->function->words ? "a buffer for " : "");
    append_function_of(out, line->function, line->object.type);
    append(out, " (");
    append_objects(out, batch, line);
    append(out, ")");
  } else {
    append_objects(out, batch, line);
    append(out, line->callback.kind == KIND_CLOSE ? " is closed, with no callback"
                                                  : " ends, with no callback");
  }
  if (line->type == LINE_CALLBACK && kinds[line->callback.kind].status != STATUS_NONE) {
    append(out, ": ");
    append_status(out, line->callback.kind, line->callback.status);
  }
  if (line->callback.is_phase_inferred)
    append(out, " (phase inferred)");
  if (never_finished(line) || line->type == LINE_RETURNED)
    append(out, never_finished(line) ? unfinished(line) : " returned");
}

static void append_task(struct buffer *out, const struct line *line) {
  enum { KIND_WIDTH = 10 };
  size_t start = out->length;
  append(out, task_kind_name(line->task.kind));
  append_spaces(out, KIND_WIDTH - (out->length - start));
  append_task_function(out, line->task.kind, line->function);
  append(out, never_finished(line)            ? unfinished(line)
              : line->type == LINE_TASK_ENDED ? " returned"
                                              : "");
}

void append_line_reason(struct buffer *out, const struct batch *batch, const struct line *line) {
  bool is_named = line->object.number && reason_has_cause(line->poll.reason);
  if (is_named)
    append_snapshot(out, batch, line->object);
  append_reason(out, line->poll.reason, is_named);
}

static void append_poll(struct buffer *out, const struct batch *batch, const struct line *line,
                        bool timeless) {
  int timeout = line->poll.timeout;
  bool is_over = line->type == LINE_POLL && !never_finished(line);
  if (line->poll.was_announced) {
    append(out, !is_over ? "still waiting at the end" : line->poll.events ? "woke" : "timed out");
  } else {
    append(out, timeout == 0 ? "did not wait" : is_over ? "may wait" : "waiting");
    if (timeout > 0 && !timeless) {
      append(out, is_over ? " " : " up to ");
      append_count(out, (uint64_t)timeout);
      append(out, " ms");
    }
    append(out, timeout >= 0 ? ": " : is_over ? " for ever: " : " with no limit: ");
    append_line_reason(out, batch, line);
  }
  if (line->poll.events) {
    append(out, "; ");
    append_plural(out, (uint64_t)line->poll.events, "event");
  }
  if (line->poll.interruptions && !timeless) {
    append(out, "; ");
    append_plural(out, line->poll.interruptions, "interruption");
  }
}

static void append_work(struct buffer *out, const struct batch *batch, const struct line *line,
                        bool timeless) {
  append(out, operation_name(line->work.api));
  append(out, line->length ? " " : "");
  append_visible(out, line_text(batch, line), line->length);
  append(out, line->work.uring ? " on io_uring" : " on the pool");
  if (!line->work.worker && !line->work.uring)
    append(out, line->work.cancelled ? ": cancelled in the queue" : ": no worker was seen");
  if (timeless)
    return;
  if (!line->work.worker) {
    append(out, ", ");
    append_duration(out, line->duration);
    append(out, " in all");
    return;
  }
  append(out, ": queued ");
  append_duration(out, line->work.times.queued);
  append(out, ", ran ");
  append_duration(out, line->duration);
  append(out, " on worker ");
  append_unsigned(out, line->work.worker);
  append(out, ", delivered ");
  append_duration(out, line->work.times.delivery);
  append(out, " later");
}

static void append_run(struct buffer *out, const struct batch *batch, const struct line *line) {
  append(out, "uv_run");
  if (line->type == LINE_RUN) {
    append(out, "(");
    append_visible(out, line_text(batch, line), line->length);
    append_format(out, ", %s)%s", mode_name(line->run.mode),
                  line->run.resumed ? ", in progress" : "");
    return;
  }
  if (never_finished(line))
    append(out, " did not return: ");
  else
    append_format(out, " returned %d: ", line->run_end.result);
  append_bytes(out, line_text(batch, line), line->length);
}

static void append_repeat(struct buffer *out, const struct batch *batch, const struct line *line) {
  struct object_snapshot first = line->object, last = line->repeat.last_object;
  append_count(out, line->repeat.times);
  append(out, " more like the ");
  if (line->repeat.lines > 1)
    append_plural(out, line->repeat.lines, "line");
  append(out, line->repeat.lines > 1 ? " above" : "line above");
  if (line->repeat.is_scattered) {
    append(out, ", later in this phase");
  } else if (first.number != last.number) {
    append(out, ", from ");
    append_snapshot(out, batch, first);
    append(out, " to ");
    append_snapshot(out, batch, last);
  }
}

void append_line(struct buffer *out, const struct batch *batch, const struct line *line,
                 bool timeless) {
  switch ((enum line_type)line->type) {
  case LINE_RUN:
  case LINE_RUN_END:
    append_run(out, batch, line);
    break;
  case LINE_ITERATION:
    append(out, line->iteration.is_lead ? "before iteration " : "iteration ");
    append_count(out, line->iteration.number + line->iteration.is_lead);
    break;
  case LINE_PHASE:
    append(out, step_name(line->step));
    break;
  case LINE_CALLBACK:
  case LINE_RETURNED:
    append_callback(out, batch, line);
    break;
  case LINE_TASK:
  case LINE_TASK_ENDED:
    append_task(out, line);
    break;
  case LINE_CALL:
    append_call(out, batch, line, timeless);
    break;
  case LINE_WAITING:
  case LINE_POLL:
    append_poll(out, batch, line, timeless);
    break;
  case LINE_WORK:
    append_work(out, batch, line, timeless);
    break;
  case LINE_OUTPUT:
  case LINE_MARK:
    append(out, line->type == LINE_MARK ? "mark: " : line->output.is_stderr ? "2> " : "> ");
    append_visible(out, line_text(batch, line), line->length);
    if (line->output.is_late && !timeless)
      append_print_origin(out, line);
    break;
  case LINE_REPEAT:
    append_repeat(out, batch, line);
    break;
  case LINE_NOTE:
  case LINE_BANNER:
  case LINE_TYPE_COUNT:
    append_bytes(out, line_text(batch, line), line->length);
    break;
  }
}

void append_fold(struct buffer *out, const struct fold *fold) {
  if (fold->is_jobs) {
    append_count(out, fold->count);
    append(out, " more jobs like those above");
    return;
  }
  append(out, "iterations ");
  append_count(out, fold->first);
  append(out, " to ");
  append_count(out, fold->last);
  if (fold->last - fold->first + 1 != fold->count) {
    append(out, ", ");
    append_count(out, fold->count);
    append(out, " of them");
  }
  append(out, fold->period ? ": the same" : ": more like those above");
  if (fold->period > 1)
    append_format(out, " %u, over and over", fold->period);
  append(out, fold->is_whole_runs ? ", a uv_run each" : "");
  append(out, fold->has_requests && fold->period ? ", with new requests" : "");
}
