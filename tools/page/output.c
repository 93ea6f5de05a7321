/* The program's output: its first lines, and the last few before each step. Each has its number,
 * so the page knows how many are missing in between. */
#include "page/parts.h"

enum { FIRST_BYTES = 256 << 10, RECENT_LINES = 20, RECENT_BYTES = 1 << 20, ALL_BYTES = 2 << 20 };

struct page_output {
  uint64_t printed, kept_up_to;
  struct recent_line {
    struct buffer text;
    bool is_stderr;
  } recent[RECENT_LINES]; /* by their numbers, in a ring */
  struct buffer json;
};

struct page_output *page_output_new(void) {
  return NEW(struct page_output);
}

static void keep_last(struct page_output *output, uint64_t count) {
  uint64_t skipped = MAX(output->kept_up_to, output->printed - MIN(output->printed, count));
  for (uint64_t number = skipped + 1; number <= output->printed; number++) {
    const struct recent_line *line = &output->recent[number % RECENT_LINES];
    json_begin_object(&output->json, NULL);
    json_uint(&output->json, "number", number);
    json_shortened(&output->json, "text", &line->text, TEXT_SHOWN);
    json_flag(&output->json, "isError", line->is_stderr);
    json_end_object(&output->json);
    output->kept_up_to = number;
  }
}

void page_output_add(struct page_output *output, const struct event *event) {
  struct recent_line *line = &output->recent[++output->printed % RECENT_LINES];
  append_visible(buffer_clear(&line->text), event->message.text.bytes,
                 MIN(event->message.text.length, 2 * TEXT_SHOWN));
  line->is_stderr = event->message.flags & OUTPUT_STDERR;
  if (output->json.length < FIRST_BYTES)
    keep_last(output, 1);
}

uint64_t page_output_keep_recent(struct page_output *output) {
  if (output->json.length < ALL_BYTES)
    keep_last(output, output->json.length < RECENT_BYTES ? RECENT_LINES : 1);
  return output->printed;
}

void page_output_finish(struct page_output *output, struct page *page) {
  keep_last(output, RECENT_LINES);
  if (!page->with_source)
    buffer_clear(&output->json);
  move_to_array(&page->data, "output", &output->json);
  for (size_t i = 0; i < RECENT_LINES; i++)
    buffer_free(&output->recent[i].text);
  free(output);
}
