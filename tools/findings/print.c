/* Findings as text and as JSON. */
#include "findings/check.h"
#include "text/text.h"
#include "views/json_facts.h"

enum { WIDTH = 96, FRAMES_SHOWN = 6 };

static void append_wrapped(struct buffer *out, const char *lead, const char *text) {
  for (size_t indent = 4; *text; lead = "") {
    size_t room = WIDTH - indent - strlen(lead), length = strcspn(text, " ");
    for (size_t next;
         text[length] && (next = length + 1 + strcspn(text + length + 1, " ")) <= room;)
      length = next;
    append_spaces(out, indent);
    append(out, lead);
    append_bytes(out, text, length);
    append(out, "\n");
    text += length + (text[length] == ' ');
  }
}

/* The innermost frames, and then the user's own, however deep a runtime has buried them. */
static void append_stack(struct buffer *out, const struct finding *finding) {
  const struct stack *stack = finding->stack;
  bool is_wrapped = stack && stack->count && stack->frames[0] != finding->site;
  if (!stack ||
      !(finding->code == FINDING_STALL || is_wrapped || finding->site->flags & NAME_INSTALLED))
    return;
  const struct code *const *users = first_users_frame(stack);
  unsigned first_users = users ? (unsigned)(users - stack->frames) : 0, shown = 0;
  for (unsigned i = 0; i < stack->count && shown < FRAMES_SHOWN; i++) {
    const struct code *frame = stack->frames[i];
    if (first_users > 3 && i >= 1 && i + 1 < first_users) {
      append(out, i == 1 ? "      ...\n" : "");
      continue;
    }
    if (i > first_users &&
        (!strncmp(frame->function, "uv_", 3) || strstr(frame->module, "/libuv.")))
      break;
    size_t start = out->length;
    append(out, "      ");
    append_safe(out, frame->function);
    pad_to(out, start, 50);
    if (frame->file)
      append_place(out, frame);
    else
      append_safe(out, basename(frame->module));
    append(out, "\n");
    shown++;
  }
}

static void append_finding(struct buffer *out, const struct finding *finding, bool colour) {
  static const char *const colours[] = {COLOUR_CYAN, COLOUR_YELLOW, COLOUR_RED};
  append_format(out, "  %s%s: %s%s  ", colour ? colours[finding->severity] : "",
                severity_names[finding->severity], finding_codes[finding->code],
                colour ? COLOUR_OFF : "");
  append_place(out, finding->site);
  if (finding->count > 1) {
    append(out, "  (");
    append_count(out, finding->count);
    append(out, " times)");
  }
  append(out, "\n");
  append_wrapped(out, "", buffer_text((struct buffer *)&finding->message));
  if (finding->site)
    append_stack(out, finding);
  append_wrapped(out, "Fix: ", finding->fix);
}

void findings_print(struct findings *findings, FILE *file, struct findings_style style) {
  struct buffer out = {0};
  size_t shown = 0, left_out = 0;
  for (const struct finding *finding = findings_sorted(findings); finding;
       finding = finding->hh.next) {
    bool is_routine = finding->severity == SEVERITY_NOTE && finding->code != FINDING_KEEPS_ALIVE;
    if (style.is_brief && is_routine)
      continue;
    /* The answer to "why does it hang?" is only useful whole. */
    if (shown >= style.most * (finding->code == FINDING_KEEPS_ALIVE ? 4 : 1)) {
      left_out++;
      continue;
    }
    if (shown++ == 0)
      append(&out, style.colour ? "\n" COLOUR_BOLD "findings" COLOUR_OFF "\n" : "\nfindings\n");
    append_finding(&out, finding, style.colour);
  }
  if (left_out)
    append_format(&out, "  and %zu more; uvtrace report --all lists them\n", left_out);
  if (!shown && !style.is_brief)
    append(&out, "\nno findings\n");
  buffer_write(&out, file);
  buffer_free(&out);
}

void append_findings_json(struct buffer *out, struct findings *findings) {
  struct json_codes codes = {0};
  json_begin_array(out, "findings");
  for (const struct finding *finding = findings_sorted(findings); finding;
       finding = finding->hh.next) {
    json_begin_object(out, NULL);
    json_word(out, "code", finding_codes[finding->code]);
    json_word(out, "severity", severity_names[finding->severity]);
    json_buffer(out, "message", &finding->message);
    json_string(out, "fix", finding->fix);
    json_function(out, &codes, finding->site);
    json_uint(out, "count", finding->count);
    json_int(out, "pid", finding->pid);
    json_int(out, "tid", finding->tid);
    json_uint(out, "start_ns", since_origin(findings->model, finding->time));
    if (finding->state)
      json_word(out, "state", finding->state);
    json_stack(out, &codes, finding->stack);
    json_end_object(out);
  }
  json_end_array(out);
  json_codes_free(&codes);
}
