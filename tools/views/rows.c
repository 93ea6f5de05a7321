/* A recording as rows of text without times, addresses or pids, thread by thread, for `diff`. */
#include "views/rows.h"

#include "cli/cli.h"
#include "recording/reader.h"
#include "text/lines.h"
#include "text/words.h"

#include <unistd.h>

enum { CHUNK_SIZE = 64 << 10, PLACE_COLUMN = 84 };

struct stored_row {
  uint64_t key, repeats, length;
};

static void spill(struct rows *rows, struct strand *strand) {
  uint64_t length = strand->pending.length;
  if (!length)
    return;
  if (write(rows->fd, strand->pending.data, length) != (ssize_t)length)
    fail("cannot write a scratch file in %s: %m", temporary_directory());
  ITEM_AT(strand->chunks, strand->chunk_capacity, strand->chunk_count + 1)[0] = length;
  strand->chunks[strand->chunk_count] = rows->size;
  strand->chunk_count += 2;
  rows->size += length;
  strand->pending.length = 0;
}

static void store(struct rows *rows, struct strand *strand, uint64_t key, uint64_t repeats) {
  struct stored_row row = {key, repeats, rows->line.length};
  put_bytes(&strand->pending, &row, sizeof row);
  put_bytes(&strand->pending, rows->line.data, rows->line.length);
  if (strand->pending.length >= CHUNK_SIZE)
    spill(rows, strand);
}

/* NULL for a pool worker: which of them gets a job is chance, and its loop reports the job anyway.
 */
static struct strand *strand_of(struct rows *rows, struct track *track) {
  const struct thread *thread = track->thread;
  if (track->data || thread->worker)
    return track->data;
  struct strand *strand, *last = NULL;
  for (strand = rows->strands; strand; strand = strand->next)
    last = strand->process == thread->process->number ? strand : last;
  strand = track->data = NEW(struct strand);
  strand->process = thread->process->number;
  strand->thread = last ? last->thread + 1 : 1;
  put_format(&strand->name, "process %u, thread %u", strand->process, strand->thread);
  DL_APPEND(rows->strands, strand);
  return strand;
}

static bool says_something(const struct line *line) {
  return line->type != LINE_PHASE && line->type != LINE_NOTE && line->type != LINE_ITERATION &&
         line->type != LINE_WORK && !(line->flags & LINE_VERSION);
}

static void on_lines(void *context, struct track *track, const struct batch *batch) {
  struct rows *rows = context;
  struct strand *strand = strand_of(rows, track);
  for (size_t i = batch->sent; strand && i < batch->count; i++) {
    struct line line = batch->lines[i];
    struct buffer *out = buffer_clear(&rows->line);
    if (line.type == LINE_ITERATION)
      strand->iteration = line.a;
    if (line.flags & LINE_VERSION && !rows->libuv.length)
      put_line(&rows->libuv, batch, &line, true);
    if (!says_something(&line))
      continue;
    if (line.step != STEP_NONE) {
      put(out, "iteration ");
      put_count(out, strand->iteration);
    }
    size_t start = out->length;
    put(out, line.step != STEP_NONE ? " " : "");
    put(out, line.step != STEP_NONE ? step_name(line.step) : "");
    put_spaces(out, 2 + (line.step != STEP_NONE ? 7 - strlen(step_name(line.step)) : 0) +
                        (line.indent > 14 ? 2 : 0));
    put_line(out, batch, &line, true);
    uint64_t key = mix_bytes(0, out->data + start, out->length - start);
    const struct code *place = line.type == LINE_CALLBACK ? line.callback : line.site;
    if (place && place->file) {
      pad_to(out, 0, PLACE_COLUMN);
      put_place(out, place);
    }
    store(rows, strand, key, 0);
  }
}

static void on_fold(void *context, struct track *track, const struct fold *fold) {
  struct rows *rows = context;
  struct strand *strand = strand_of(rows, track);
  put_fold(buffer_clear(&rows->line), fold);
  if (strand)
    store(rows, strand, fold->period, fold->count);
}

static void on_end(void *context, struct track *track) {
  struct strand *strand = track->data;
  if (strand) {
    spill(context, strand);
    buffer_free(&strand->pending);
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

bool rows_next(struct rows *rows, struct strand *strand, struct row *row) {
  struct buffer *chunk = strand ? &strand->reading : NULL;
  if (!strand || (strand->at == chunk->length && strand->next_chunk == strand->chunk_count))
    return false;
  if (strand->at == chunk->length) {
    const uint64_t *extent = &strand->chunks[strand->next_chunk];
    if (pread(rows->fd, buffer_room(buffer_clear(chunk), extent[1]), extent[1], (off_t)extent[0]) !=
        (ssize_t)extent[1])
      fail("cannot read a scratch file back: %m");
    chunk->length = extent[1];
    strand->next_chunk += 2;
    strand->at = 0;
  }
  struct stored_row stored;
  memcpy(&stored, chunk->data + strand->at, sizeof stored);
  row->key = stored.key;
  row->repeats = stored.repeats;
  put_bytes(buffer_clear(&row->text), chunk->data + strand->at + sizeof stored, stored.length);
  strand->at += sizeof stored + stored.length;
  return true;
}

void rows_free(struct rows *rows) {
  for (struct strand *strand = rows->strands, *next; strand; strand = next) {
    next = strand->next;
    buffer_free(&strand->name);
    buffer_free(&strand->reading);
    free(strand->chunks);
    free(strand);
  }
  buffer_free(&rows->libuv);
  buffer_free(&rows->line);
  close(rows->fd);
}
