/* Reads the recording for each part of the page, and puts the data in one file with the page's
 * style and scripts. */
#include "page/page.h"

#include "base/errors.h"
#include "base/install.h"
#include "page/parts.h"
#include "recording/reader.h"

#include <sys/stat.h>

static void read_what_is_true(struct page *page, const char *recording) {
  struct model *model = model_new();
  struct states *states = states_new(page, model);
  struct timeline *timeline = timeline_new(page, model);
  sources_listen(page, model);
  read_recording(recording, model, READ_QUIETLY | READ_WITH_PROGRESS);
  states_finish(states);
  timeline_finish(timeline);
  sources_finish(page);
  model_free(model);
}

static void write_html(struct buffer *data, FILE *file) {
  static const char *const scripts[] = {"words.js",  "dom.js",      "story.js",    "source.js",
                                        "steps.js",  "state.js",    "findings.js", "overview.js",
                                        "slices.js", "timeline.js", "address.js",  "controls.js",
                                        "main.js"};
  struct buffer before = {0}, after = {0};
  append_installed(&before, PART_PAGE, "page.html");
  append(&before, "<style>\n");
  append_installed(&before, PART_PAGE, "page.css");
  append(&before, "</style>\n<script type=\"application/json\" id=\"data\">\n");
  append(&after, "</script>\n<script>\n");
  for (size_t i = 0; i < COUNT_OF(scripts); i++)
    append_installed(&after, PART_PAGE, scripts[i]);
  append(&after, "</script>\n");
  struct buffer *parts[] = {&before, data, &after};
  for (size_t i = 0; i < COUNT_OF(parts); i++) {
    buffer_write(parts[i], file);
    buffer_free(parts[i]);
  }
}

void page_write(const char *recording, FILE *out, bool with_source) {
  struct stat status;
  if (stat(recording, &status) == 0 && S_ISFIFO(status.st_mode))
    fail("%s is a pipe; a page needs a file, which it reads more than once", recording);
  struct page *page = NEW(struct page);
  page->with_source = with_source;
  json_begin_object(&page->data, NULL);
  json_boolean(&page->data, "hasSource", with_source);
  survey_read(page, recording);
  steps_read(page, recording);
  read_what_is_true(page, recording);
  json_end_object(&page->data);
  write_html(&page->data, out);
  free(page);
}
