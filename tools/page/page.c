/* Writes the page's steps, and puts them in one file with its style and scripts.
 * page/assets/types.js describes the data. */
#include "page/page.h"

#include "base/errors.h"
#include "base/install.h"
#include "recording/reader.h"
#include "text/words.h"
#include "views/json.h"

#include <sys/stat.h>

/* Everything is kept at first, and then what the selection finds worth it. */
enum { STEPS_KEPT_WHOLE = 2500, STEPS_MAX = 6000, RUNS_NESTED = 8, TEXT_SHOWN = 1000 };

/* Texts that steps refer to by their place in a JSON array. */
struct list {
  struct entry {
    uint64_t key;
    unsigned index;
    struct buffer text; /* a file's */
    UT_hash_handle hh;
  } * entries;
  struct buffer json;
};

struct place_in_run {
  unsigned run, lane;
  uint64_t iteration, cursor;
  bool is_lead;
};

struct page_track {
  struct place_in_run runs[RUNS_NESTED];
  unsigned depth;
  uint64_t time;
  struct fold skipped;
  uint64_t skipped_steps;
  bool is_repeat;
};

struct page {
  struct model *model;
  bool with_source;
  struct selection selection;
  struct changes changes;
  struct list lanes, runs, files;
  struct buffer steps, words, item;
  uint64_t step_count, left_out;
};

/* `item` is JSON. */
static struct entry *entry_for(struct list *list, const struct buffer *item) {
  struct entry *entry;
  uint64_t key = mix_bytes(0, item->data, item->length);
  KEY_FIND(list->entries, key, entry);
  if (!entry) {
    entry = NEW(struct entry);
    *entry = (struct entry){.key = key, .index = HASH_COUNT(list->entries)};
    KEY_ADD(list->entries, entry);
    append(&list->json, entry->index ? "," : "");
    append_bytes(&list->json, item->data, item->length);
  }
  return entry;
}

static struct entry *entry_for_text(struct page *page, struct list *list, const char *text,
                                    size_t length) {
  append_json(buffer_clear(&page->item), text, length);
  return entry_for(list, &page->item);
}

static unsigned lane_named(struct page *page, const struct thread *thread, const char *name,
                           size_t length) {
  struct buffer *words = buffer_clear(&page->words);
  if (!name) {
    append_thread(words, thread);
  } else {
    if (thread->process->number > 1)
      append_format(words, "process %d, ", thread->process->pid);
    append_visible(words, name, length);
  }
  return entry_for_text(page, &page->lanes, words->data, words->length)->index;
}

static void enter_run(struct page *page, struct track *track, const struct batch *batch,
                      const struct line *line) {
  struct page_track *state = track->data;
  const struct order *order = order_of_libuv((unsigned)line->a, line->kind);
  struct place_in_run *place = &state->runs[state->depth++ % RUNS_NESTED];
  *place = (struct place_in_run){
      .lane = lane_named(page, track->thread, batch->text.data + line->text, line->length)};
  struct buffer *item = buffer_clear(&page->item);
  append(item, "{\"version\":\"");
  append_version(item, (unsigned)line->a);
  append_format(item, "\",\"mode\":\"%s\",\"loop\":%u,\"lead\":%s,\"repeats\":%s,\"phases\":[",
                mode_name(line->kind), (unsigned)line->b, order->lead ? "true" : "false",
                order->repeats ? "true" : "false");
  for (int i = 0; i < order->count; i++)
    append_format(item, "%s\"%s%s\"", i ? "," : "", step_name(order->steps[i]),
                  order->steps[i] == STEP_LATE_PENDING ? " again" : "");
  append(item, "]}");
  place->run = entry_for(&page->runs, item)->index;
}

static struct place_in_run *place_of(struct page_track *state) {
  return state->depth ? &state->runs[(state->depth - 1) % RUNS_NESTED] : NULL;
}

static void begin_step(struct page *page, struct track *track, const char *kind, uint64_t time,
                       unsigned indent) {
  struct page_track *state = track->data;
  const struct place_in_run *place = place_of(state);
  state->time = MAX(state->time, since_origin(page->model, time));
  append_format(&page->steps,
                "%s{\"kind\":\"%s\",\"time\":%llu,\"pid\":%d,\"lane\":%u,\"indent\":%u",
                page->step_count++ ? ",\n" : "", kind, (unsigned long long)state->time,
                track->thread->process->pid,
                place ? place->lane : lane_named(page, track->thread, NULL, 0), indent);
  if (place)
    append_format(&page->steps, ",\"run\":%u,\"iteration\":%llu", place->run,
                  (unsigned long long)place->iteration);
  page->changes.origin = page->model->origin;
  append_changes(&page->steps, &page->changes);
}

static void append_words(struct page *page, const char *key) {
  append_format(&page->steps, ",\"%s\":", key);
  append_json(&page->steps, page->words.data, MIN(page->words.length, TEXT_SHOWN));
}

static void end_skipping(struct page *page, struct track *track) {
  struct page_track *state = track->data;
  const struct fold *skipped = &state->skipped;
  if (!skipped->count)
    return;
  begin_step(page, track, "skip", skipped->start, 2);
  struct buffer *words = buffer_clear(&page->words);
  if (state->is_repeat) {
    append_fold(words, skipped);
  } else {
    page->left_out += state->skipped_steps;
    append_plural(words, state->skipped_steps, "step");
    append(words, " left out");
  }
  append_words(page, "text");
  append_format(
      &page->steps, ",\"duration\":%llu,\"why\":\"%s\"}",
      (unsigned long long)(skipped->end - skipped->start),
      state->is_repeat
          ? "These iterations repeat the ones before them, so they are folded into one step."
          : "To keep this page small, a stretch without findings or slow iterations is left out.");
  state->skipped.count = 0;
}

static void append_work(struct page *page, const struct thread *thread, const struct line *line) {
  char name[32];
  uint64_t end = line->time - line->b - page->model->origin, start = end - line->duration;
  int length = snprintf(name, sizeof name, "pool worker %u", (unsigned)line->due);
  unsigned lane = line->due ? lane_named(page, thread, name, (size_t)length)
                            : lane_named(page, thread, "off the pool", 12);
  append_format(&page->steps, ",\"work\":{\"lane\":%u,\"asked\":%llu,\"start\":%llu,\"end\":%llu}",
                lane, (unsigned long long)(start - line->a), (unsigned long long)start,
                (unsigned long long)end);
}

static void append_step(struct page *page, struct track *track, const struct batch *batch,
                        const struct line *line) {
  static const char *const kind_names[] = {
      [LINE_RUN] = "run",     [LINE_RUN_END] = "return",    [LINE_ITERATION] = "iteration",
      [LINE_PHASE] = "phase", [LINE_CALLBACK] = "callback", [LINE_RETURNED] = "note",
      [LINE_CALL] = "call",   [LINE_WAITING] = "poll",      [LINE_POLL] = "poll",
      [LINE_WORK] = "work",   [LINE_OUTPUT] = "output",     [LINE_MARK] = "note",
      [LINE_NOTE] = "note",   [LINE_BANNER] = "note"};
  const struct place_in_run *place = place_of(track->data);
  const struct code *code = line->type == LINE_CALLBACK ? line->callback : line->site;
  begin_step(page, track, kind_names[line->type], line->time, line->indent);
  if (place && line->step != STEP_NONE)
    append_format(&page->steps, ",\"box\":%d", place->is_lead ? -1 : (int)place->cursor);
  if (line->type == LINE_WORK)
    append_work(page, track->thread, line);
  else if (line->duration && line->type != LINE_RETURNED)
    append_format(&page->steps, ",\"duration\":%llu", (unsigned long long)line->duration);
  if (code && code->file)
    append_format(&page->steps, ",\"file\":%u,\"line\":%d",
                  entry_for_text(page, &page->files, code->file, strlen(code->file))->index,
                  code->line);
  append(&page->steps,
         line->type == LINE_PHASE && !(line->flags & LINE_SEEN) ? ",\"empty\":true" : "");
  append(&page->steps,
         line->result < 0 || line->flags & (LINE_WARNING | LINE_UNFINISHED) ? ",\"bad\":true" : "");
  append_line(buffer_clear(&page->words), batch, line, false);
  append_words(page, "text");
  append_narration(buffer_clear(&page->words), batch, line);
  append_words(page, "why");
  append(&page->steps, "}");
}

static void skip(struct page_track *state, const struct batch *batch) {
  if (!state->skipped.count) {
    state->skipped = (struct fold){.first = batch->iteration, .start = batch->lines[0].time};
    state->is_repeat = true;
    state->skipped_steps = 0;
  }
  state->is_repeat &= batch->is_folded;
  state->skipped.count++;
  state->skipped.last = batch->iteration;
  state->skipped.end = MAX(batch->end, state->skipped.start);
  state->skipped_steps += batch->count;
}

static void take_batch(void *context, struct track *track, const struct batch *batch) {
  struct page *page = context;
  struct page_track *state = track->data ? track->data : (track->data = NEW(struct page_track));
  enum worth worth = selection_worth(&page->selection, batch);
  bool is_kept = worth == WORTH_ANY_ROOM ||
                 (worth == WORTH_KEEPING && page->step_count < STEPS_MAX) ||
                 (page->step_count < STEPS_KEPT_WHOLE && !batch->is_folded);
  if (is_kept)
    end_skipping(page, track);
  else
    skip(state, batch);

  for (const struct line *line = batch->lines + batch->sent; line < batch->lines + batch->count;
       line++) {
    if (line->type == LINE_RUN)
      enter_run(page, track, batch, line);
    struct place_in_run *place = place_of(state);
    if (place && line->type == LINE_ITERATION)
      *place = (struct place_in_run){place->run, place->lane, line->a, 0, line->flags & LINE_LEAD};
    if (place && line->type == LINE_PHASE)
      place->cursor = line->a;
    changes_note(&page->changes, track->thread->process->pid, batch, line);
    if (is_kept && !(line->flags & LINE_HIDDEN) && (line->type != LINE_OUTPUT || page->with_source))
      append_step(page, track, batch, line);
    state->depth -= line->type == LINE_RUN_END && state->depth;
  }
}

static void end_track(void *context, struct track *track) {
  if (track->data)
    end_skipping(context, track);
  free(track->data);
}

static void on_source(void *view, const struct event *event) {
  struct page *page = view;
  size_t path = strnlen(event->text, event->length);
  struct entry *file = entry_for_text(page, &page->files, event->text, path);
  if (page->with_source && path < event->length && event->count == file->text.length)
    append_bytes(&file->text, event->text + path + 1, event->length - path - 1);
}

static void append_data(struct buffer *out, struct page *page) {
  const struct model *model = page->model;
  append(out, "{\"command\":");
  append_json_buffer(out, &model->command);
  append_format(
      out, ",\"duration\":%llu,\"lost\":%llu,\"leftOut\":%llu,\"objectLimit\":%d,\"hasSource\":%s",
      (unsigned long long)since_origin(model, model->time), (unsigned long long)model->lost,
      (unsigned long long)page->left_out, page->changes.has_overflowed ? OBJECTS_SHOWN : 0,
      page->with_source ? "true" : "false");
  append_format(out, ",\n\"lanes\":[%s],\n\"runs\":[%s],\n\"files\":[%s],\n\"sources\":[",
                buffer_text(&page->lanes.json), buffer_text(&page->runs.json),
                buffer_text(&page->files.json));
  for (const struct entry *file = page->files.entries; file; file = file->hh.next) {
    append(out, file->index ? "," : "");
    append_json_buffer(out, &file->text);
  }
  append_format(out, "],\n\"findings\":%s,\n\"steps\":[\n%s]}",
                buffer_text(&page->selection.findings), buffer_text(&page->steps));
}

static void free_entry(struct entry *entry) {
  buffer_free(&entry->text);
  free(entry);
}

static void free_page(struct page *page) {
  struct list *lists[] = {&page->lanes, &page->runs, &page->files};
  struct buffer *buffers[] = {&page->steps, &page->words, &page->item, &page->selection.findings};
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    TABLE_DESTROY(lists[i]->entries, free_entry);
    buffer_free(&lists[i]->json);
  }
  for (size_t i = 0; i < COUNT_OF(buffers); i++)
    buffer_free(buffers[i]);
  changes_free(&page->changes);
  model_free(page->model);
}

void page_write(const char *recording, FILE *file, bool with_source) {
  static const char *const scripts[] = {"story.js", "panels.js", "timeline.js", "main.js"};
  struct stat status;
  if (stat(recording, &status) == 0 && S_ISFIFO(status.st_mode))
    fail("%s is a pipe; a page needs a file, which it reads twice", recording);
  struct page page = {.model = model_new(), .with_source = with_source};
  selection_make(&page.selection, recording);
  struct lines *lines = lines_new(
      page.model, PAGE_LINES, (struct line_sink){take_batch, NULL, take_batch, end_track, &page});
  model_listen(page.model, (const event_handler[EVENT_COUNT]){[EVENT_SOURCE] = on_source}, &page);
  read_recording(recording, page.model, READ_WITH_PROGRESS);
  lines_free(lines);

  struct buffer out = {0};
  append_installed(&out, PART_PAGE, "page.html");
  append(&out, "<style>\n");
  append_installed(&out, PART_PAGE, "page.css");
  append(&out, "</style>\n<script type=\"application/json\" id=\"data\">");
  append_data(&out, &page);
  append(&out, "</script>\n<script>\n");
  for (size_t i = 0; i < COUNT_OF(scripts); i++)
    append_installed(&out, PART_PAGE, scripts[i]);
  append(&out, "</script>\n");
  buffer_write(&out, file);
  buffer_free(&out);
  free_page(&page);
}
