/* Puts a line's facts into words. */
#include "text/lines.h"
#include "text/words.h"

enum { NAME_WIDTH = 18 }; /* most calls line up, and long names do not push the rest away */

void append_tag(struct buffer *out, const struct batch *batch, struct tag tag) {
  append_name(out, tag.type, tag.number, tag.label ? batch->text.data + tag.label - 1 : NULL);
}

static const char *text_of(const struct batch *batch, const struct line *line) {
  return line->length ? batch->text.data + line->text : "";
}

static void append_objects(struct buffer *out, const struct batch *batch, const struct line *line) {
  append_tag(out, batch, line->object);
  if (line->handle.number) {
    append(out, " on ");
    append_tag(out, batch, line->handle);
  }
}

static const char *unfinished(const struct line *line) {
  return line->flags & LINE_CUT ? " had not returned where the recording stops" : " never returned";
}

static void append_outcome(struct buffer *out, const struct line *line, bool timeless) {
  if (line->flags & (LINE_OPEN | LINE_UNFINISHED)) {
    append(out, line->flags & LINE_OPEN ? " is still blocked" : unfinished(line));
  } else if (line->result < 0) {
    append(out, ": ");
    append_error(out, line->result);
  } else if (line->flags & LINE_SYNC) {
    append(out, ": synchronous, result ");
    append_signed(out, line->result);
  } else if (line->result > 0) {
    append(out, ": ");
    append_signed(out, line->result);
  } else if (line->api == API_uv_spawn && !timeless) {
    append(out, ", pid ");
    append_unsigned(out, line->a);
  } else if (apis[line->api].role == ROLE_REQUEST && is_pool_request(line->object.type)) {
    append(out, line->flags & LINE_URING ? " (io_uring)" : " (thread pool)");
  }
}

static void append_call(struct buffer *out, const struct batch *batch, const struct line *line,
                        bool timeless) {
  const struct api_info *api = &apis[line->api];
  const char *text = text_of(batch, line);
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
  if (*api->detail) {
    append(out, out->length > start ? " " : "");
    append_detail(out, line->api, line->a, line->b, text, length);
  }
  if (line->callback) {
    append(out, out->length > start ? " -> " : "-> ");
    append_function_of(out, line->callback, line->object.type);
  }
  while (out->data[out->length - 1] == ' ')
    out->length--;
  append_outcome(out, line, timeless);
}

static void append_callback(struct buffer *out, const struct batch *batch,
                            const struct line *line) {
  if (line->callback) {
    append(out, line->kind == KIND_ALLOC && line->callback->words ? "a buffer for " : "");
    append_function_of(out, line->callback, line->object.type);
    append(out, " (");
    append_objects(out, batch, line);
    append(out, ")");
  } else {
    append_objects(out, batch, line);
    append(out,
           line->kind == KIND_CLOSE ? " is closed, with no callback" : " ends, with no callback");
  }
  if (line->type == LINE_CALLBACK && kinds[line->kind].status != STATUS_NONE) {
    append(out, ": ");
    append_status(out, line->kind, line->result);
  }
  append(out, line->flags & LINE_INFERRED ? " (phase inferred)" : "");
  append(out, line->flags & LINE_UNFINISHED ? unfinished(line)
              : line->type == LINE_RETURNED ? " returned"
                                            : "");
}

void append_line_reason(struct buffer *out, const struct batch *batch, const struct line *line) {
  bool is_named = line->object.number && reason_has_cause(line->kind);
  if (is_named)
    append_tag(out, batch, line->object);
  append_reason(out, line->kind, is_named);
}

static void append_poll(struct buffer *out, const struct batch *batch, const struct line *line,
                        bool timeless) {
  int64_t timeout = (int64_t)line->a;
  bool is_over = line->type == LINE_POLL && !(line->flags & LINE_UNFINISHED);
  if (line->flags & LINE_SEEN) {
    append(out, !is_over ? "still waiting at the end" : line->result ? "woke" : "timed out");
  } else {
    append(out, timeout == 0 ? "did not wait" : is_over ? "waited" : "waiting");
    if (timeout > 0 && !timeless) {
      append(out, " up to ");
      append_count(out, (uint64_t)timeout);
      append(out, " ms");
    }
    append(out, timeout < 0 ? " with no limit: " : ": ");
    append_line_reason(out, batch, line);
  }
  if (line->result) {
    append(out, "; ");
    append_plural(out, (uint64_t)line->result, "event");
  }
  if (line->b && !timeless) {
    append(out, "; ");
    append_plural(out, line->b, "interruption");
  }
}

static void append_work(struct buffer *out, const struct batch *batch, const struct line *line,
                        bool timeless) {
  append(out, operation_name(line->api));
  append(out, line->length ? " " : "");
  append_visible(out, text_of(batch, line), line->length);
  append(out, line->flags & LINE_URING ? " on io_uring" : " on the pool");
  if (!line->due && !(line->flags & LINE_URING))
    append(out, is_cancelled(line->result) ? ": cancelled in the queue" : ": no worker was seen");
  if (timeless)
    return;
  if (!line->due) {
    append(out, ", ");
    append_duration(out, line->duration);
    append(out, " in all");
    return;
  }
  append(out, ": queued ");
  append_duration(out, line->a);
  append(out, ", ran ");
  append_duration(out, line->duration);
  append(out, " on worker ");
  append_unsigned(out, line->due);
  append(out, ", delivered ");
  append_duration(out, line->b);
  append(out, " later");
}

static void append_run(struct buffer *out, const struct batch *batch, const struct line *line) {
  append(out, "uv_run");
  if (line->type == LINE_RUN) {
    append(out, "(");
    append_visible(out, text_of(batch, line), line->length);
    append_format(out, ", %s)%s", mode_name(line->kind),
                  line->flags & LINE_OPEN ? ", in progress" : "");
    return;
  }
  if (line->flags & LINE_UNFINISHED)
    append(out, " did not return: ");
  else
    append_format(out, " returned %d: ", (int)line->result);
  append_bytes(out, text_of(batch, line), line->length);
}

void append_line(struct buffer *out, const struct batch *batch, const struct line *line,
                 bool timeless) {
  switch ((enum line_type)line->type) {
  case LINE_RUN:
  case LINE_RUN_END:
    append_run(out, batch, line);
    break;
  case LINE_ITERATION:
    append(out, line->flags & LINE_LEAD ? "before iteration " : "iteration ");
    append_count(out, line->a + (line->flags & LINE_LEAD ? 1 : 0));
    break;
  case LINE_PHASE:
    append(out, step_name(line->step));
    break;
  case LINE_CALLBACK:
  case LINE_RETURNED:
    append_callback(out, batch, line);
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
    append(out, line->type == LINE_MARK ? "mark: " : line->kind & OUTPUT_STDERR ? "2> " : "> ");
    append_visible(out, text_of(batch, line), line->length);
    break;
  case LINE_NOTE:
  case LINE_BANNER:
    append_bytes(out, text_of(batch, line), line->length);
    break;
  }
}

void append_fold(struct buffer *out, const struct fold *fold) {
  append(out, "iterations ");
  append_count(out, fold->first);
  append(out, " to ");
  append_count(out, fold->last);
  if (fold->last - fold->first + 1 != fold->count) {
    append(out, ", ");
    append_count(out, fold->count);
    append(out, " of them");
  }
  append(out, ": the same");
  if (fold->period > 1)
    append_format(out, " %u, over and over", fold->period);
  append(out, fold->is_whole_runs ? ", a uv_run each" : "");
  append(out, fold->has_requests ? ", with new requests" : "");
}
