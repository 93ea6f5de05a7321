/* The source files that the page points into. Others in the recording are left out. */
#include "page/parts.h"
#include "text/words.h"

/* Files are numbered as the page first names them, and the findings come first. Those first files
 * have room of their own, so that no bundle that is merely stepped through can take it. */
enum { FIRST_FILES = 8, FIRST_BYTES = 4 << 20, LATER_BYTES = 3 << 20, NAME_SHOWN = 200 };

struct source_file {
  uint64_t key;
  UT_hash_handle hh;
  unsigned index;
  bool is_too_large;
  struct buffer path, text;
};

void append_source_place(struct buffer *out, struct page *page, const struct code *code) {
  if (!code || !code->file || !*code->file || code->words)
    return;
  struct source_file *file;
  KEY_FIND_OR_ADD(page->files, mix_bytes(0, code->file, strlen(code->file)), file);
  if (!file->path.length) {
    append(&file->path, code->file);
    file->index = HASH_COUNT(page->files) - 1;
  }
  json_uint(out, "file", file->index);
  json_int(out, "line", code->line);
}

void append_named_place(struct buffer *out, const char *key, struct page *page,
                        const struct code *code) {
  struct buffer words = {0};
  json_begin_object(out, key);
  if (code)
    append_function(&words, code);
  json_shortened(out, "function", &words, NAME_SHOWN);
  if (code && (!code->file || code->words))
    append_safe(buffer_clear(&words), basename(code->module));
  else
    append_place(buffer_clear(&words), code);
  json_shortened(out, "label", &words, NAME_SHOWN);
  json_flag(out, "isUsers", is_users(code));
  append_source_place(out, page, code);
  json_end_object(out);
  buffer_free(&words);
}

static void on_source(void *view, const struct event *event) {
  struct page *page = view;
  const struct source_part *part = event->source;
  struct source_file *file;
  KEY_FIND(page->files, mix_bytes(0, part->path.bytes, part->path.length), file);
  if (!file || file->is_too_large || part->offset != file->text.length)
    return;
  bool is_first = file->index < FIRST_FILES;
  size_t *used = is_first ? &page->first_source_bytes : &page->later_source_bytes;
  append_bytes(&file->text, part->text.bytes, part->text.length);
  *used += part->text.length;
  if (*used > (is_first ? FIRST_BYTES : LATER_BYTES)) {
    *used -= file->text.length;
    file->is_too_large = true;
    buffer_free(&file->text);
  }
}

void sources_listen(struct page *page, struct model *model) {
  if (page->with_source)
    model_listen(model, (const event_handler[EVENT_COUNT]){[EVENT_SOURCE] = on_source}, page);
}

static void free_file(struct source_file *file) {
  buffer_free(&file->path);
  buffer_free(&file->text);
  free(file);
}

void sources_finish(struct page *page) {
  struct buffer *out = &page->data;
  json_begin_array(out, "files");
  for (const struct source_file *file = page->files; file; file = file->hh.next) {
    json_begin_object(out, NULL);
    json_shortened(out, "path", &file->path, TEXT_SHOWN);
    json_buffer(out, "text", &file->text);
    json_flag(out, "isTooLarge", file->is_too_large);
    json_end_object(out);
  }
  json_end_array(out);
  TABLE_DESTROY(page->files, free_file);
}
