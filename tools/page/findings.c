/* The findings that the page lists, with the places that each of them points to. */
#include "findings/findings.h"

#include "page/parts.h"

/* So that many findings of one kind do not push out the only one of another. */
enum { LISTED_OF_A_KIND = 12, FRAMES_LISTED = 40, THREADS_LISTED = 16, MESSAGE_SHOWN = 4000 };

/* The stack ends at the user's outermost line. A long one loses frames of libraries, but none of
 * the user's. */
static void append_stack(struct page *page, const struct stack *stack) {
  unsigned all = stack ? stack->count : 0, end = all;
  while (end && !(is_users(stack->frames[end - 1]) && stack->frames[end - 1]->file))
    end--;
  json_begin_array(&page->data, "stack");
  for (unsigned i = 0; i < (end ? end : all); i++)
    if (i < FRAMES_LISTED || is_users(stack->frames[i]))
      append_named_place(&page->data, NULL, page, stack->frames[i]);
  json_end_array(&page->data);
}

static void append_message(struct page *page, const struct finding *finding) {
  const struct buffer *whole = &finding->message;
  size_t end = page->with_source ? 0 : MIN(finding->quote_end, whole->length);
  struct buffer message = {0};
  append_bytes(&message, whole->data, MIN(finding->quote_start, end));
  if (end < whole->length)
    append_bytes(&message, whole->data + end, whole->length - end);
  json_shortened(&page->data, "message", &message, MESSAGE_SHOWN);
  buffer_free(&message);
}

static void append_other_threads(struct page *page, const struct other_thread *other) {
  json_begin_array(&page->data, "otherThreads");
  for (int i = 0; other && i < THREADS_LISTED; i++, other = other->next) {
    json_begin_object(&page->data, NULL);
    json_string(&page->data, "what", other->what);
    append_stack(page, other->stack);
    json_end_object(&page->data);
  }
  json_end_array(&page->data);
}

static void append_finding(struct page *page, const struct finding *finding) {
  struct buffer *out = &page->data;
  json_begin_object(out, NULL);
  json_word(out, "code", finding->rule->code);
  json_word(out, "severity", severity_names[finding->severity]);
  append_message(page, finding);
  json_string(out, "fix", finding->fix);
  json_uint(out, "count", finding->count);
  json_uint(out, "time", page_time(page, finding->time));
  json_int(out, "pid", finding->pid);
  json_int(out, "tid", finding->tid);
  append_named_place(out, "place", page, finding->site);
  if (finding->rule->statement) {
    json_string(out, "rule", finding->rule->statement);
    json_string(out, "ruleSource", finding->rule->source);
  }
  json_shortened(out, "explains", &finding->explains, MESSAGE_SHOWN);
  json_begin_array(out, "related");
  for (unsigned i = 0; i < finding->related_count; i++) {
    json_begin_object(out, NULL);
    json_string(out, "what", finding->related[i].what);
    append_named_place(out, "place", page, finding->related[i].site);
    json_end_object(out);
  }
  json_end_array(out);
  append_stack(page, finding->stack);
  append_other_threads(page, finding->other_threads);
  json_end_object(out);
}

/* What a pool worker finds is often about a request of the loop's, so the loop gets a moment too.
 */
static void add_moments(struct page *page, const struct finding *finding) {
  const struct lane *loop = NULL;
  bool is_on_worker = false;
  for (const struct lane *lane = page->lanes; lane < page->lanes + page->lane_count; lane++) {
    if (lane->pid == finding->pid && lane->type == LANE_LOOP && !loop)
      loop = lane;
    is_on_worker |= lane->type == LANE_WORKER && lane->tid == finding->tid;
  }
  add_moment(page, (struct moment){finding->time, finding->pid, finding->tid, true});
  if (is_on_worker && loop)
    add_moment(page, (struct moment){finding->time, loop->pid, loop->tid, true});
}

void append_page_findings(struct page *page, struct findings *findings) {
  const struct rule *rules[FINDINGS_LISTED];
  size_t listed = 0, left_out = 0;
  json_begin_array(&page->data, "findings");
  for (const struct finding *finding = findings_sorted(findings); finding;
       finding = finding->hh.next) {
    size_t of_kind = 0;
    for (size_t i = 0; i < listed; i++)
      of_kind += rules[i] == finding->rule;
    if (listed == FINDINGS_LISTED || of_kind == LISTED_OF_A_KIND) {
      left_out++;
      continue;
    }
    rules[listed++] = finding->rule;
    append_finding(page, finding);
    /* The note in the trace would repeat a quotation that --no-source leaves out. */
    page->has_mistakes |= finding->rule->rank != RANK_SYMPTOM && page->with_source;
    add_moments(page, finding);
  }
  json_end_array(&page->data);
  json_uint(&page->data, "findingsLeftOut", left_out);
}
