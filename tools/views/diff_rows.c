/* A recording as rows of text without times, addresses or pids, thread by thread, for `diff`. */
#include "views/diff_rows.h"

#include "base/errors.h"
#include "base/files.h"
#include "recording/reader.h"
#include "text/lines.h"
#include "text/words.h"

#include <unistd.h>

enum { CHUNK_SIZE = 64 << 10, PLACE_COLUMN = 84 };

struct stored_row {
  uint64_t key, repeats, length;
};

static void spill(struct rows *rows, struct thread_rows *own) {
  uint64_t length = own->pending.length;
  if (!length)
    return;
  if (write(rows->fd, own->pending.data, length) != (ssize_t)length)
    fail("cannot write a scratch file in %s: %m", temporary_directory());
  ITEM_AT(own->chunks, own->chunk_capacity, own->chunk_count + 1)
  [0] = length;
  own->chunks[own->chunk_count] = rows->size;
  own->chunk_count += 2;
  rows->size += length;
  own->pending.length = 0;
}

static void store(struct rows *rows, struct thread_rows *own, uint64_t key, uint64_t repeats) {
  struct stored_row row = {key, repeats, rows->line.length};
  append_bytes(&own->pending, &row, sizeof row);
  append_bytes(&own->pending, rows->line.data, rows->line.length);
  if (own->pending.length >= CHUNK_SIZE)
    spill(rows, own);
}

struct thread_rows *rows_find_thread(const struct rows *rows, unsigned process, unsigned thread) {
  struct thread_rows *found;
  KEY_FIND(rows->threads, (uint64_t)process << 32 | thread, found);
  return found;
}

/* NULL for a pool worker: which of them gets a job is chance, and its loop reports the job anyway.
 */
static struct thread_rows *thread_rows_of(struct rows *rows, struct thread_lines *source) {
  const struct thread *thread = source->thread;
  if (source->data || thread->worker)
    return source->data;
  unsigned process = thread->process->number;
  struct thread_rows *first = rows_find_thread(rows, process, 1),
                     *own = source->data = NEW(struct thread_rows);
  own->process = process;
  own->thread = first ? ++first->later_threads + 1 : 1;
  own->key = (uint64_t)process << 32 | own->thread;
  append_format(&own->name, "process %u, thread %u", own->process, own->thread);
  KEY_ADD(rows->threads, own);
  return own;
}

static bool says_something(const struct line *line) {
  return line->type != LINE_PHASE && line->type != LINE_NOTE && line->type != LINE_ITERATION &&
         line->type != LINE_WORK && !is_banner(line, BANNER_VERSION);
}

static void on_lines(void *context, struct thread_lines *source, const struct batch *batch) {
  struct rows *rows = context;
  struct thread_rows *own = thread_rows_of(rows, source);
  for (size_t i = batch->sent; own && i < batch->count; i++) {
    const struct line *line = &batch->lines[i];
    struct buffer *out = buffer_clear(&rows->line);
    if (line->type == LINE_ITERATION)
      own->iteration = line->iteration.number;
    if (is_banner(line, BANNER_VERSION) && !rows->libuv.length)
      append_line(&rows->libuv, batch, line, true);
    if (!says_something(line))
      continue;
    if (line->step != STEP_NONE) {
      append(out, "iteration ");
      append_count(out, own->iteration);
    }
    size_t start = out->length;
    append(out, line->step != STEP_NONE ? " " : "");
    append(out, line->step != STEP_NONE ? step_name(line->step) : "");
    append_spaces(out, 2 + (line->step != STEP_NONE ? 7 - strlen(step_name(line->step)) : 0) +
                           (line->indent > 14 ? 2 : 0));
    append_line(out, batch, line, true);
    uint64_t key = mix_bytes(0, out->data + start, out->length - start);
    const struct code *place = line->type == LINE_CALLBACK ? line->function : line->site;
    if (place && place->file) {
      pad_to(out, 0, PLACE_COLUMN);
      append_place(out, place);
    }
    store(rows, own, key, 0);
  }
}

static void on_fold(void *context, struct thread_lines *source, const struct fold *fold) {
  struct rows *rows = context;
  struct thread_rows *own = thread_rows_of(rows, source);
  append_fold(buffer_clear(&rows->line), fold);
  if (own)
    store(rows, own, fold->period, fold->count);
}

static void on_end(void *context, struct thread_lines *source) {
  struct thread_rows *own = source->data;
  if (own) {
    spill(context, own);
    buffer_free(&own->pending);
  }
}

void rows_read(struct rows *rows, const char *path, unsigned how) {
  *rows = (struct rows){.fd = scratch_fd()};
  struct model *model = model_new();
  struct lines *lines = lines_new(model, (struct line_options){.timeless = true},
                                  (struct line_sink){on_lines, on_fold, NULL, on_end, rows});
  read_recording(path, model, how);
  lines_free(lines);
  model_free(model);
}

bool rows_next(struct rows *rows, struct thread_rows *own, struct row *row) {
  struct buffer *chunk = own ? &own->reading : NULL;
  if (!own || (own->at == chunk->length && own->next_chunk == own->chunk_count))
    return false;
  if (own->at == chunk->length) {
    const uint64_t *extent = &own->chunks[own->next_chunk];
    if (pread(rows->fd, buffer_room(buffer_clear(chunk), extent[1]), extent[1], (off_t)extent[0]) !=
        (ssize_t)extent[1])
      fail("cannot read a scratch file back: %m");
    chunk->length = extent[1];
    own->next_chunk += 2;
    own->at = 0;
  }
  struct stored_row stored;
  memcpy(&stored, chunk->data + own->at, sizeof stored);
  row->key = stored.key;
  row->repeats = stored.repeats;
  append_bytes(buffer_clear(&row->text), chunk->data + own->at + sizeof stored, stored.length);
  own->at += sizeof stored + stored.length;
  return true;
}

static void free_thread(struct thread_rows *own) {
  buffer_free(&own->name);
  buffer_free(&own->reading);
  free(own->chunks);
  free(own);
}

void rows_free(struct rows *rows) {
  TABLE_DESTROY(rows->threads, free_thread);
  buffer_free(&rows->libuv);
  buffer_free(&rows->line);
  close(rows->fd);
}
