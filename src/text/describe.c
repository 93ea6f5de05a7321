/* Puts a line's facts into words. */
#include "text/lines.h"
#include "text/words.h"

enum { NAME_WIDTH = 18 }; /* most calls line up, and long names do not push the rest away */

void put_tag(struct buffer *out, const struct batch *batch, struct tag tag) {
  put_name(out, tag.type, tag.number, tag.label ? batch->text.data + tag.label - 1 : NULL);
}

static const char *text_of(const struct batch *batch, const struct line *line) {
  return line->length ? batch->text.data + line->text : "";
}

static void put_objects(struct buffer *out, const struct batch *batch, const struct line *line) {
  put_tag(out, batch, line->object);
  if (line->handle.number) {
    put(out, " on ");
    put_tag(out, batch, line->handle);
  }
}

static const char *unfinished(const struct line *line) {
  return line->flags & LINE_CUT ? " had not returned where the recording stops" : " never returned";
}

static void put_outcome(struct buffer *out, const struct line *line, bool timeless) {
  if (line->flags & (LINE_OPEN | LINE_UNFINISHED)) {
    put(out, line->flags & LINE_OPEN ? " is still blocked" : unfinished(line));
  } else if (line->result < 0) {
    put(out, ": ");
    put_error(out, line->result);
  } else if (line->flags & LINE_SYNC) {
    put(out, ": synchronous, result ");
    put_signed(out, line->result);
  } else if (line->result > 0) {
    put(out, ": ");
    put_signed(out, line->result);
  } else if (line->api == API_uv_spawn && !timeless) {
    put(out, ", pid ");
    put_unsigned(out, line->a);
  } else if (apis[line->api].role == ROLE_REQUEST && is_pool_request(line->object.type)) {
    put(out, line->flags & LINE_URING ? " (io_uring)" : " (thread pool)");
  }
}

static void put_call(struct buffer *out, const struct batch *batch, const struct line *line,
                     bool timeless) {
  const struct api_info *api = &apis[line->api];
  const char *text = text_of(batch, line);
  size_t length = line->length, name = strlen(api->name);
  put(out, api->name);
  put_spaces(out, name + 2 > NAME_WIDTH ? 2 : NAME_WIDTH - name);
  size_t start = out->length;
  if (line->object.number)
    put_objects(out, batch, line);
  else if (api->role <= ROLE_LOOP)
    put_visible(out, text, length);
  /* The system picks ports anew in each run. */
  if (timeless && (line->handle.type == OBJECT_TCP || line->handle.type == OBJECT_UDP ||
                   line->object.type == OBJECT_TCP || line->object.type == OBJECT_UDP))
    while (length && text[length - 1] != ':')
      length--;
  if (*api->detail) {
    put(out, out->length > start ? " " : "");
    put_detail(out, line->api, line->a, line->b, text, length);
  }
  if (line->callback) {
    put(out, out->length > start ? " -> " : "-> ");
    put_function_of(out, line->callback, line->object.type);
  }
  while (out->data[out->length - 1] == ' ')
    out->length--;
  put_outcome(out, line, timeless);
}

static void put_callback(struct buffer *out, const struct batch *batch, const struct line *line) {
  if (line->callback) {
    put(out, line->kind == KIND_ALLOC && line->callback->words ? "a buffer for " : "");
    put_function_of(out, line->callback, line->object.type);
    put(out, " (");
    put_objects(out, batch, line);
    put(out, ")");
  } else {
    put_objects(out, batch, line);
    put(out, line->kind == KIND_CLOSE ? " is closed, with no callback" : " ends, with no callback");
  }
  if (line->type == LINE_CALLBACK && kinds[line->kind].status != STATUS_NONE) {
    put(out, ": ");
    put_status(out, line->kind, line->result);
  }
  put(out, line->flags & LINE_INFERRED ? " (phase inferred)" : "");
  put(out, line->flags & LINE_UNFINISHED ? unfinished(line)
           : line->type == LINE_RETURNED ? " returned"
                                         : "");
}

void put_line_reason(struct buffer *out, const struct batch *batch, const struct line *line) {
  bool is_named = line->object.number && reason_has_cause(line->kind);
  if (is_named)
    put_tag(out, batch, line->object);
  put_reason(out, line->kind, is_named);
}

static void put_poll(struct buffer *out, const struct batch *batch, const struct line *line,
                     bool timeless) {
  int64_t timeout = (int64_t)line->a;
  bool is_over = line->type == LINE_POLL && !(line->flags & LINE_UNFINISHED);
  if (line->flags & LINE_SEEN) {
    put(out, !is_over ? "still waiting at the end" : line->result ? "woke" : "timed out");
  } else {
    put(out, timeout == 0 ? "did not wait" : is_over ? "waited" : "waiting");
    if (timeout > 0 && !timeless) {
      put(out, " up to ");
      put_count(out, (uint64_t)timeout);
      put(out, " ms");
    }
    put(out, timeout < 0 ? " with no limit: " : ": ");
    put_line_reason(out, batch, line);
  }
  if (line->result) {
    put(out, "; ");
    put_plural(out, (uint64_t)line->result, "event");
  }
  if (line->b && !timeless) {
    put(out, "; ");
    put_plural(out, line->b, "interruption");
  }
}

static void put_work(struct buffer *out, const struct batch *batch, const struct line *line,
                     bool timeless) {
  put(out, operation_name(line->api));
  put(out, line->length ? " " : "");
  put_visible(out, text_of(batch, line), line->length);
  put(out, line->flags & LINE_URING ? " on io_uring" : " on the pool");
  if (!line->due && !(line->flags & LINE_URING))
    put(out, is_cancelled(line->result) ? ": cancelled in the queue" : ": no worker was seen");
  if (timeless)
    return;
  if (!line->due) {
    put(out, ", ");
    put_duration(out, line->duration);
    put(out, " in all");
    return;
  }
  put(out, ": queued ");
  put_duration(out, line->a);
  put(out, ", ran ");
  put_duration(out, line->duration);
  put(out, " on worker ");
  put_unsigned(out, line->due);
  put(out, ", delivered ");
  put_duration(out, line->b);
  put(out, " later");
}

static void put_run(struct buffer *out, const struct batch *batch, const struct line *line) {
  put(out, "uv_run");
  if (line->type == LINE_RUN) {
    put(out, "(");
    put_visible(out, text_of(batch, line), line->length);
    put_format(out, ", %s)%s", mode_name(line->kind),
               line->flags & LINE_OPEN ? ", in progress" : "");
    return;
  }
  if (line->flags & LINE_UNFINISHED)
    put(out, " did not return: ");
  else
    put_format(out, " returned %d: ", (int)line->result);
  put_bytes(out, text_of(batch, line), line->length);
}

void put_line(struct buffer *out, const struct batch *batch, const struct line *line,
              bool timeless) {
  switch ((enum line_type)line->type) {
  case LINE_RUN:
  case LINE_RUN_END:
    put_run(out, batch, line);
    break;
  case LINE_ITERATION:
    put(out, line->flags & LINE_LEAD ? "before iteration " : "iteration ");
    put_count(out, line->a + (line->flags & LINE_LEAD ? 1 : 0));
    break;
  case LINE_PHASE:
    put(out, step_name(line->step));
    break;
  case LINE_CALLBACK:
  case LINE_RETURNED:
    put_callback(out, batch, line);
    break;
  case LINE_CALL:
    put_call(out, batch, line, timeless);
    break;
  case LINE_WAITING:
  case LINE_POLL:
    put_poll(out, batch, line, timeless);
    break;
  case LINE_WORK:
    put_work(out, batch, line, timeless);
    break;
  case LINE_OUTPUT:
  case LINE_MARK:
    put(out, line->type == LINE_MARK ? "mark: " : line->kind & OUTPUT_STDERR ? "2> " : "> ");
    put_visible(out, text_of(batch, line), line->length);
    break;
  case LINE_NOTE:
  case LINE_BANNER:
    put_bytes(out, text_of(batch, line), line->length);
    break;
  }
}

void put_fold(struct buffer *out, const struct fold *fold) {
  put(out, "iterations ");
  put_count(out, fold->first);
  put(out, " to ");
  put_count(out, fold->last);
  if (fold->last - fold->first + 1 != fold->count) {
    put(out, ", ");
    put_count(out, fold->count);
    put(out, " of them");
  }
  put(out, ": the same");
  if (fold->period > 1)
    put_format(out, " %u, over and over", fold->period);
  put(out, fold->is_whole_runs ? ", a uv_run each" : "");
  put(out, fold->has_requests ? ", with new requests" : "");
}
