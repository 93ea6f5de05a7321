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

static void spill(struct rows *rows, struct thread_rows *thread_rows) {
  uint64_t length = thread_rows->pending.length;
  if (!length)
    return;
  if (write(rows->fd, thread_rows->pending.data, length) != (ssize_t)length)
    fail("cannot write a scratch file in %s: %m", temporary_directory());
  ITEM_AT(thread_rows->chunks, thread_rows->chunk_capacity, thread_rows->chunk_count + 1)
  [0] = length;
  thread_rows->chunks[thread_rows->chunk_count] = rows->size;
  thread_rows->chunk_count += 2;
  rows->size += length;
  thread_rows->pending.length = 0;
}

static void store(struct rows *rows, struct thread_rows *thread_rows, uint64_t key,
                  uint64_t repeats) {
  struct stored_row row = {key, repeats, rows->line.length};
  append_bytes(&thread_rows->pending, &row, sizeof row);
  append_bytes(&thread_rows->pending, rows->line.data, rows->line.length);
  if (thread_rows->pending.length >= CHUNK_SIZE)
    spill(rows, thread_rows);
}

/* NULL for a pool worker: which of them gets a job is chance, and its loop reports the job anyway.
 */
static struct thread_rows *thread_rows_of(struct rows *rows, struct thread_lines *source) {
  const struct thread *thread = source->thread;
  if (source->data || thread->worker)
    return source->data;
  struct thread_rows *thread_rows, *last = NULL;
  for (thread_rows = rows->threads; thread_rows; thread_rows = thread_rows->next)
    last = thread_rows->process == thread->process->number ? thread_rows : last;
  thread_rows = source->data = NEW(struct thread_rows);
  thread_rows->process = thread->process->number;
  thread_rows->thread = last ? last->thread + 1 : 1;
  append_format(&thread_rows->name, "process %u, thread %u", thread_rows->process,
                thread_rows->thread);
  DL_APPEND(rows->threads, thread_rows);
  return thread_rows;
}

static bool says_something(const struct line *line) {
  return line->type != LINE_PHASE && line->type != LINE_NOTE && line->type != LINE_ITERATION &&
         line->type != LINE_WORK && !is_banner(line, BANNER_VERSION);
}

static void on_lines(void *context, struct thread_lines *source, const struct batch *batch) {
  struct rows *rows = context;
  struct thread_rows *thread_rows = thread_rows_of(rows, source);
  for (size_t i = batch->sent; thread_rows && i < batch->count; i++) {
    struct line line = batch->lines[i];
    struct buffer *out = buffer_clear(&rows->line);
    if (line.type == LINE_ITERATION)
      thread_rows->iteration = line.iteration.number;
    if (is_banner(&line, BANNER_VERSION) && !rows->libuv.length)
      append_line(&rows->libuv, batch, &line, true);
    if (!says_something(&line))
      continue;
    if (line.step != STEP_NONE) {
      append(out, "iteration ");
      append_count(out, thread_rows->iteration);
    }
    size_t start = out->length;
    append(out, line.step != STEP_NONE ? " " : "");
    append(out, line.step != STEP_NONE ? step_name(line.step) : "");
    append_spaces(out, 2 + (line.step != STEP_NONE ? 7 - strlen(step_name(line.step)) : 0) +
                           (line.indent > 14 ? 2 : 0));
    append_line(out, batch, &line, true);
    uint64_t key = mix_bytes(0, out->data + start, out->length - start);
    const struct code *place = line.type == LINE_CALLBACK ? line.function : line.site;
    if (place && place->file) {
      pad_to(out, 0, PLACE_COLUMN);
      append_place(out, place);
    }
    store(rows, thread_rows, key, 0);
  }
}

static void on_fold(void *context, struct thread_lines *source, const struct fold *fold) {
  struct rows *rows = context;
  struct thread_rows *thread_rows = thread_rows_of(rows, source);
  append_fold(buffer_clear(&rows->line), fold);
  if (thread_rows)
    store(rows, thread_rows, fold->period, fold->count);
}

static void on_end(void *context, struct thread_lines *source) {
  struct thread_rows *thread_rows = source->data;
  if (thread_rows) {
    spill(context, thread_rows);
    buffer_free(&thread_rows->pending);
  }
}

void rows_read(struct rows *rows, const char *path) {
  *rows = (struct rows){.fd = scratch_fd()};
  struct model *model = model_new();
  struct lines *lines = lines_new(model, (struct line_options){.timeless = true},
                                  (struct line_sink){on_lines, on_fold, NULL, on_end, rows});
  read_recording(path, model, READ_WITH_PROGRESS);
  lines_free(lines);
  model_free(model);
}

bool rows_next(struct rows *rows, struct thread_rows *thread_rows, struct row *row) {
  struct buffer *chunk = thread_rows ? &thread_rows->reading : NULL;
  if (!thread_rows ||
      (thread_rows->at == chunk->length && thread_rows->next_chunk == thread_rows->chunk_count))
    return false;
  if (thread_rows->at == chunk->length) {
    const uint64_t *extent = &thread_rows->chunks[thread_rows->next_chunk];
    if (pread(rows->fd, buffer_room(buffer_clear(chunk), extent[1]), extent[1], (off_t)extent[0]) !=
        (ssize_t)extent[1])
      fail("cannot read a scratch file back: %m");
    chunk->length = extent[1];
    thread_rows->next_chunk += 2;
    thread_rows->at = 0;
  }
  struct stored_row stored;
  memcpy(&stored, chunk->data + thread_rows->at, sizeof stored);
  row->key = stored.key;
  row->repeats = stored.repeats;
  append_bytes(buffer_clear(&row->text), chunk->data + thread_rows->at + sizeof stored,
               stored.length);
  thread_rows->at += sizeof stored + stored.length;
  return true;
}

void rows_free(struct rows *rows) {
  for (struct thread_rows *thread_rows = rows->threads, *next; thread_rows; thread_rows = next) {
    next = thread_rows->next;
    buffer_free(&thread_rows->name);
    buffer_free(&thread_rows->reading);
    free(thread_rows->chunks);
    free(thread_rows);
  }
  buffer_free(&rows->libuv);
  buffer_free(&rows->line);
  close(rows->fd);
}
