/* A recording as rows of text without times, addresses or pids, thread by thread, for `diff`. */
#include "views/diff_rows.h"

#include "base/errors.h"
#include "base/files.h"
#include "recording/reader.h"
#include "text/lines.h"
#include "text/words.h"

#include <unistd.h>

enum { CHUNK_SIZE = 64 << 10, PLACE_COLUMN = 84 };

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

/* A row is its facts, and then the text that is appended until end_row. */
static size_t begin_row(struct thread_rows *own) {
  buffer_room(&own->pending, sizeof(struct row_facts));
  return own->pending.length += sizeof(struct row_facts);
}

static void end_row(struct rows *rows, struct thread_rows *own, size_t start,
                    const struct row_facts *facts) {
  memcpy(own->pending.data + start - sizeof *facts, facts, sizeof *facts);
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

static void add_line(struct rows *rows, struct thread_rows *own, const struct batch *batch,
                     const struct line *line) {
  struct buffer *out = &own->pending;
  size_t start = begin_row(own);
  struct row_facts facts = {
      .iteration = own->iteration, .step = line->step, .is_nested = line->indent > 14};
  append_line(out, batch, line, true);
  facts.words_length = (uint32_t)(out->length - start);
  facts.key = mix_bytes(
      mix(facts.is_nested, facts.step == STEP_NONE ? 0 : (step_phase(facts.step) + 1U) << 1),
      out->data + start, facts.words_length);
  const struct code *place = line->type == LINE_CALLBACK ? line->function : line->site;
  if (place && place->file)
    append_place(out, place);
  facts.place_length = (uint32_t)(out->length - start) - facts.words_length;
  end_row(rows, own, start, &facts);
}

static void on_lines(void *context, struct thread_lines *source, const struct batch *batch) {
  struct rows *rows = context;
  struct thread_rows *own = thread_rows_of(rows, source);
  for (size_t i = batch->sent; own && i < batch->count; i++) {
    const struct line *line = &batch->lines[i];
    if (line->type == LINE_ITERATION)
      own->iteration = line->iteration.number;
    if (is_banner(line, BANNER_VERSION) && !rows->libuv.length)
      append_line(&rows->libuv, batch, line, true);
    if (says_something(line))
      add_line(rows, own, batch, line);
  }
}

static void on_fold(void *context, struct thread_lines *source, const struct fold *fold) {
  struct rows *rows = context;
  struct thread_rows *own = thread_rows_of(rows, source);
  if (!own)
    return;
  size_t start = begin_row(own);
  append_fold(&own->pending, fold);
  end_row(rows, own, start,
          &(struct row_facts){.key = fold->period,
                              .repeats = fold->count,
                              .words_length = (uint32_t)(own->pending.length - start),
                              .is_fold = true});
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
  memcpy(&row->facts, chunk->data + own->at, sizeof row->facts);
  size_t length = (size_t)row->facts.words_length + row->facts.place_length;
  append_bytes(buffer_clear(&row->text), chunk->data + own->at + sizeof row->facts, length);
  own->at += sizeof row->facts + length;
  return true;
}

void append_row(struct buffer *out, const struct row *row) {
  const struct row_facts *facts = &row->facts;
  size_t start = out->length;
  if (!facts->is_fold && facts->step != STEP_NONE) {
    append(out, "iteration ");
    append_count(out, facts->iteration);
    append_format(out, " %-7s", step_name(facts->step));
  }
  append_spaces(out, facts->is_fold ? 0 : facts->is_nested ? 4 : 2);
  append_bytes(out, row->text.data, facts->words_length);
  if (facts->place_length) {
    pad_to(out, start, PLACE_COLUMN);
    append_bytes(out, row->text.data + facts->words_length, facts->place_length);
  }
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
  close(rows->fd);
}
