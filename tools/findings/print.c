/* Findings as text and as JSON. */
#include "findings/internal.h"
#include "text/text.h"
#include "views/json_facts.h"

enum { WIDTH = 96 };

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

static void append_related(struct buffer *out, const struct finding *finding) {
  struct buffer place = {0};
  size_t width = 0;
  for (unsigned i = 0; i < finding->related_count; i++) {
    append_place(buffer_clear(&place), finding->related[i].site);
    width = MAX(width, place.length);
  }
  buffer_free(&place);
  for (unsigned i = 0; i < finding->related_count; i++) {
    size_t start = out->length;
    append(out, "      ");
    append_place(out, finding->related[i].site);
    pad_to(out, start, width + 8);
    append(out, finding->related[i].what);
    append(out, "\n");
  }
}

static void append_rule(struct buffer *out, const struct rule *rule) {
  char *text = format_text("%s (%s).", rule->statement, rule->source);
  append_wrapped(out, "libuv: ", text);
  free(text);
}

static void append_finding(struct buffer *out, const struct finding *finding, bool colour) {
  static const char *const colours[] = {COLOUR_CYAN, COLOUR_YELLOW, COLOUR_RED};
  append_format(out, "  %s%s: %s%s  ", colour ? colours[finding->severity] : "",
                severity_names[finding->severity], finding->rule->code, colour ? COLOUR_OFF : "");
  append_place(out, finding->site);
  if (finding->count > 1) {
    append(out, "  (");
    append_count(out, finding->count);
    append(out, " times)");
  }
  append(out, "\n");
  append_wrapped(out, "", buffer_text((struct buffer *)&finding->message));
  append_related(out, finding);
  append(out, finding->related_count && has_stack_to_show(finding) ? "    Stack:\n" : "");
  if (has_stack_to_show(finding))
    append_finding_stack(out, finding);
  for (const struct other_thread *other = finding->other_threads; other; other = other->next) {
    append_format(out, "    Meanwhile %s%s\n", other->what, other->stack ? ":" : ".");
    if (other->stack)
      append_finding_stack(out, &(struct finding){.stack = other->stack});
  }
  if (finding->rule->statement)
    append_rule(out, finding->rule);
  append_wrapped(out, "Fix: ", finding->fix);
  append_wrapped(out, "", buffer_text((struct buffer *)&finding->explains));
}

void findings_print(struct findings *findings, FILE *file, struct findings_style style) {
  struct buffer out = {0};
  size_t shown = 0, left_out = 0;
  for (const struct finding *finding = findings_sorted(findings); finding;
       finding = finding->hh.next) {
    bool is_routine = finding->severity == SEVERITY_NOTE && !finding->rule->is_list;
    if (style.is_brief && is_routine)
      continue;
    /* The answer to "why does it hang?" is only useful whole. */
    bool is_new_kind = !finding->repeat && finding->severity != SEVERITY_NOTE;
    if (shown >= style.most * (finding->rule->is_list ? 4 : 1) && !is_new_kind) {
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

static void append_threads_json(struct buffer *out, struct json_codes *codes,
                                const struct finding *finding) {
  json_begin_array(out, "threads");
  for (const struct other_thread *other = finding->other_threads; other; other = other->next) {
    json_begin_object(out, NULL);
    json_int(out, "tid", other->tid);
    json_string(out, "what", other->what);
    json_stack(out, codes, other->stack);
    json_end_object(out);
  }
  json_end_array(out);
}

static void append_details_json(struct buffer *out, struct json_codes *codes,
                                const struct finding *finding) {
  json_begin_array(out, "related");
  for (unsigned i = 0; i < finding->related_count; i++) {
    json_begin_object(out, NULL);
    json_string(out, "what", finding->related[i].what);
    json_function(out, codes, finding->related[i].site);
    json_end_object(out);
  }
  json_end_array(out);
  if (finding->rule->statement) {
    json_string(out, "rule", finding->rule->statement);
    json_string(out, "rule_source", finding->rule->source);
  }
  if (finding->explains.length)
    json_buffer(out, "explains", &finding->explains);
  struct buffer wrapper = {0};
  if (append_wrapper(&wrapper, finding))
    json_buffer(out, "package", &wrapper);
  buffer_free(&wrapper);
  json_stack(out, codes, finding->stack);
  if (finding->other_threads)
    append_threads_json(out, codes, finding);
}

void append_findings_json(struct buffer *out, struct findings *findings) {
  struct json_codes codes = {0};
  json_begin_array(out, "findings");
  for (const struct finding *finding = findings_sorted(findings); finding;
       finding = finding->hh.next) {
    json_begin_object(out, NULL);
    json_word(out, "code", finding->rule->code);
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
    append_details_json(out, &codes, finding);
    json_end_object(out);
  }
  json_end_array(out);
  json_codes_free(&codes);
}
