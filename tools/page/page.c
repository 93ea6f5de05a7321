/* Writes the page's steps, and puts them in one file with its style and scripts.
 * page/assets/types.js describes the data. */
#include "page/page.h"

#include "base/errors.h"
#include "base/install.h"
#include "recording/reader.h"
#include "text/words.h"
#include "views/json_facts.h"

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

struct page_thread {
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
    json_key(&list->json, NULL);
    append_bytes(&list->json, item->data, item->length);
  }
  return entry;
}

static struct entry *entry_for_text(struct page *page, struct list *list, const char *text,
                                    size_t length) {
  json_quote(buffer_clear(&page->item), text, length);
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

static void enter_run(struct page *page, struct thread_lines *source, const struct batch *batch,
                      const struct line *line) {
  struct page_thread *state = source->data;
  const struct order *order = order_of_libuv(line->run.version, line->run.mode);
  struct place_in_run *place = &state->runs[state->depth++ % RUNS_NESTED];
  *place = (struct place_in_run){
      .lane = lane_named(page, source->thread, batch->text.data + line->text, line->length)};
  struct buffer *item = buffer_clear(&page->item);
  json_begin_object(item, NULL);
  append_version(buffer_clear(&page->words), line->run.version);
  json_buffer(item, "version", &page->words);
  json_word(item, "mode", mode_name(line->run.mode));
  json_uint(item, "loop", line->run.loop_number);
  json_boolean(item, "lead", order->lead);
  json_boolean(item, "repeats", order->repeats);
  json_begin_array(item, "phases");
  for (int i = 0; i < order->count; i++)
    json_word(item, NULL,
              order->steps[i] == STEP_LATE_PENDING ? "pending again" : step_name(order->steps[i]));
  json_end_array(item);
  json_end_object(item);
  place->run = entry_for(&page->runs, item)->index;
}

static struct place_in_run *place_of(struct page_thread *state) {
  return state->depth ? &state->runs[(state->depth - 1) % RUNS_NESTED] : NULL;
}

static void begin_step(struct page *page, struct thread_lines *source, const char *kind,
                       uint64_t time, unsigned indent) {
  struct page_thread *state = source->data;
  const struct place_in_run *place = place_of(state);
  state->time = MAX(state->time, since_origin(page->model, time));
  struct buffer *out = &page->steps;
  page->step_count++;
  json_new_line(out);
  json_begin_object(out, NULL);
  json_word(out, "kind", kind);
  json_uint(out, "time", state->time);
  json_int(out, "pid", source->thread->process->pid);
  json_uint(out, "lane", place ? place->lane : lane_named(page, source->thread, NULL, 0));
  json_uint(out, "indent", indent);
  if (place) {
    json_uint(out, "run", place->run);
    json_uint(out, "iteration", place->iteration);
  }
  page->changes.origin = page->model->origin;
  append_changes(&page->steps, &page->changes);
}

static void append_words(struct page *page, const char *key) {
  json_bytes(&page->steps, key, page->words.data, MIN(page->words.length, TEXT_SHOWN));
}

static void end_skipping(struct page *page, struct thread_lines *source) {
  struct page_thread *state = source->data;
  const struct fold *skipped = &state->skipped;
  if (!skipped->count)
    return;
  begin_step(page, source, "skip", skipped->start, 2);
  struct buffer *words = buffer_clear(&page->words);
  if (state->is_repeat) {
    append_fold(words, skipped);
  } else {
    page->left_out += state->skipped_steps;
    append_plural(words, state->skipped_steps, "step");
    append(words, " left out");
  }
  append_words(page, "text");
  json_uint(&page->steps, "duration", skipped->end - skipped->start);
  json_word(
      &page->steps, "why",
      state->is_repeat
          ? "These iterations repeat the ones before them, so they are folded into one step."
          : "To keep this page small, a stretch without findings or slow iterations is left out.");
  json_end_object(&page->steps);
  state->skipped.count = 0;
}

static void append_work(struct page *page, const struct thread *thread, const struct line *line) {
  char name[32];
  uint64_t end = line->time - line->work.times.delivery - page->model->origin,
           start = end - line->duration;
  int length = snprintf(name, sizeof name, "pool worker %u", line->work.worker);
  unsigned lane = line->work.worker ? lane_named(page, thread, name, (size_t)length)
                                    : lane_named(page, thread, "off the pool", 12);
  json_begin_object(&page->steps, "work");
  json_uint(&page->steps, "lane", lane);
  json_uint(&page->steps, "asked", start - line->work.times.queued);
  json_uint(&page->steps, "start", start);
  json_uint(&page->steps, "end", end);
  json_end_object(&page->steps);
}

static void append_step(struct page *page, struct thread_lines *source, const struct batch *batch,
                        const struct line *line) {
  static const char *const kind_names[] = {
      [LINE_RUN] = "run",     [LINE_RUN_END] = "return",    [LINE_ITERATION] = "iteration",
      [LINE_PHASE] = "phase", [LINE_CALLBACK] = "callback", [LINE_RETURNED] = "note",
      [LINE_CALL] = "call",   [LINE_WAITING] = "poll",      [LINE_POLL] = "poll",
      [LINE_WORK] = "work",   [LINE_OUTPUT] = "output",     [LINE_MARK] = "note",
      [LINE_NOTE] = "note",   [LINE_BANNER] = "note"};
  const struct place_in_run *place = place_of(source->data);
  const struct code *code = line->type == LINE_CALLBACK ? line->function : line->site;
  begin_step(page, source, kind_names[line->type], line->time, line->indent);
  if (place && line->step != STEP_NONE)
    json_int(&page->steps, "box", place->is_lead ? -1 : (int)place->cursor);
  if (line->type == LINE_WORK)
    append_work(page, source->thread, line);
  else if (line->duration && line->type != LINE_RETURNED)
    json_uint(&page->steps, "duration", line->duration);
  if (code && code->file) {
    json_uint(&page->steps, "file",
              entry_for_text(page, &page->files, code->file, strlen(code->file))->index);
    json_int(&page->steps, "line", code->line);
  }
  json_flag(&page->steps, "empty", line->type == LINE_PHASE && line->phase.is_inferred);
  json_flag(&page->steps, "bad", is_alarming(line));
  append_line(buffer_clear(&page->words), batch, line, false);
  append_words(page, "text");
  append_narration(buffer_clear(&page->words), batch, line);
  append_words(page, "why");
  json_end_object(&page->steps);
}

static void skip(struct page_thread *state, const struct batch *batch) {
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

static void take_batch(void *context, struct thread_lines *source, const struct batch *batch) {
  struct page *page = context;
  struct page_thread *state =
      source->data ? source->data : (source->data = NEW(struct page_thread));
  enum worth worth = selection_worth(&page->selection, batch);
  bool is_kept = worth == WORTH_ANY_ROOM ||
                 (worth == WORTH_KEEPING && page->step_count < STEPS_MAX) ||
                 (page->step_count < STEPS_KEPT_WHOLE && !batch->is_folded);
  if (is_kept)
    end_skipping(page, source);
  else
    skip(state, batch);

  for (const struct line *line = batch->lines + batch->sent; line < batch->lines + batch->count;
       line++) {
    if (line->type == LINE_RUN)
      enter_run(page, source, batch, line);
    struct place_in_run *place = place_of(state);
    if (place && line->type == LINE_ITERATION)
      *place = (struct place_in_run){place->run, place->lane, line->iteration.number, 0,
                                     line->iteration.is_lead};
    if (place && line->type == LINE_PHASE)
      place->cursor = (uint64_t)line->phase.cursor;
    changes_note(&page->changes, source->thread->process->pid, batch, line);
    if (is_kept && !(line->type == LINE_CALL && line->call.is_runtimes_own) &&
        (line->type != LINE_OUTPUT || page->with_source))
      append_step(page, source, batch, line);
    state->depth -= line->type == LINE_RUN_END && state->depth;
  }
}

static void end_thread(void *context, struct thread_lines *source) {
  if (source->data)
    end_skipping(context, source);
  free(source->data);
}

static void on_source(void *view, const struct event *event) {
  struct page *page = view;
  const struct source_part *part = event->source;
  struct entry *file = entry_for_text(page, &page->files, part->path.bytes, part->path.length);
  if (page->with_source && part->offset == file->text.length)
    append_bytes(&file->text, part->text.bytes, part->text.length);
}

static void append_array(struct buffer *out, const char *key, const struct buffer *items) {
  json_begin_array(out, key);
  append_bytes(out, items->data, items->length);
  json_end_array(out);
}

static void append_data(struct buffer *out, struct page *page) {
  const struct model *model = page->model;
  json_begin_object(out, NULL);
  json_buffer(out, "command", &model->command);
  json_uint(out, "duration", since_origin(model, model->time));
  json_uint(out, "lost", model->lost);
  json_uint(out, "leftOut", page->left_out);
  json_uint(out, "objectLimit", page->changes.has_overflowed ? OBJECTS_SHOWN : 0);
  json_boolean(out, "hasSource", page->with_source);
  append_array(out, "lanes", &page->lanes.json);
  append_array(out, "runs", &page->runs.json);
  append_array(out, "files", &page->files.json);
  json_begin_array(out, "sources");
  for (const struct entry *file = page->files.entries; file; file = file->hh.next)
    json_buffer(out, NULL, &file->text);
  json_end_array(out);
  json_raw(out, NULL, buffer_text(&page->selection.findings));
  append_array(out, "steps", &page->steps);
  json_end_object(out);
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
      page.model, PAGE_LINES, (struct line_sink){take_batch, NULL, take_batch, end_thread, &page});
  model_listen(page.model, (const event_handler[EVENT_COUNT]){[EVENT_SOURCE] = on_source}, &page);
  read_recording(recording, page.model, READ_WITH_PROGRESS);
  lines_free(lines);

  struct buffer out = {0};
  append_installed(&out, PART_PAGE, "page.html");
  append(&out, "<style>\n");
  append_installed(&out, PART_PAGE, "page.css");
  append(&out, "</style>\n<script type=\"application/json\" id=\"data\">\n");
  append_data(&out, &page);
  append(&out, "</script>\n<script>\n");
  for (size_t i = 0; i < COUNT_OF(scripts); i++)
    append_installed(&out, PART_PAGE, scripts[i]);
  append(&out, "</script>\n");
  buffer_write(&out, file);
  buffer_free(&out);
  free_page(&page);
}
