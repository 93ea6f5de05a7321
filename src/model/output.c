/* Cuts each thread's output into lines. */
#include "model/output.h"

#include "model/internal.h"

enum { OUTPUT_LINE_MAX = 64 << 10, PARTS_MAX = 64 << 10 };

/* The PRINTED records of one serial, for which the reader could not get the text in time. */
struct waiting_text {
  uint64_t key; /* the serial */
  UT_hash_handle hh;
  struct waiting_part {
    uint64_t start, end;
    uint64_t progressed_at; /* of its thread; what is printed without progress is one part */
    struct print_origin origin;
  } * parts;
  size_t count, capacity, next;
};

static void emit_line(struct model *model, unsigned stream, bool is_whole) {
  struct buffer *line = &model->thread->output[stream];
  bool has_return = is_whole && line->length && line->data[line->length - 1] == '\r';
  unsigned flags = (OUTPUT_STDOUT + stream) | (model->thread->tid ? 0 : OUTPUT_UNPLACED) |
                   (model->output.is_late ? OUTPUT_LATE : 0);
  flags |= has_return ? OUTPUT_ENDS_IN_CRLF : is_whole ? 0 : OUTPUT_UNFINISHED;
  EMIT(model, EVENT_OUTPUT,
       .message = {{line->data, line->length - has_return}, flags, model->output.origin});
  line->length = 0;
  model->output.unfinished[stream] = NULL;
}

static unsigned stream_index(unsigned flags) {
  return flags & OUTPUT_STDERR ? 1 : 0;
}

void output_end_lines(struct model *model) {
  for (unsigned stream = 0; stream < 2; stream++)
    if (model->thread->output[stream].length)
      emit_line(model, stream, false);
}

void output_cut(struct model *model, unsigned flags) {
  struct thread *current = model->thread;
  model->thread = model->output.unfinished[stream_index(flags)];
  if (model->thread)
    emit_line(model, stream_index(flags), false);
  model->thread = current;
}

void output_add(struct model *model, unsigned flags, const char *text, size_t length) {
  unsigned stream = stream_index(flags);
  struct buffer *line = &model->thread->output[stream];
  if (model->output.unfinished[stream] != model->thread) /* or the lines would change places */
    output_cut(model, flags);
  while (length) {
    const char *newline = memchr(text, '\n', length);
    size_t size = newline ? (size_t)(newline - text) : length;
    append_bytes(line, text, size);
    model->output.unfinished[stream] = model->thread;
    if (newline || line->length >= OUTPUT_LINE_MAX)
      emit_line(model, stream, newline);
    text += size + (newline != NULL);
    length -= size + (newline != NULL);
  }
}

void output_note_printed(struct model *model, const struct record *record) {
  const struct thread *thread = model->thread;
  const struct callback_span *callback = current_callback(thread);
  struct waiting_text *waiting;
  KEY_FIND_OR_ADD(model->output.waiting, record->printed.serial, waiting);
  struct waiting_part *last = waiting->count ? &waiting->parts[waiting->count - 1] : NULL;
  uint64_t end = record->printed.offset + record->printed.size;
  if (last && last->progressed_at == thread->progressed_at) {
    last->end = end;
  } else if (waiting->count < PARTS_MAX) {
    struct print_origin origin = {model->time, callback ? callback->function : NULL};
    if (thread->run)
      origin = (struct print_origin){origin.time, origin.callback, thread->run->iteration,
                                     thread->run->step, true};
    *ITEM_AT(waiting->parts, waiting->capacity, waiting->count) =
        (struct waiting_part){record->printed.offset, end, thread->progressed_at, origin};
    waiting->count++;
  }
}

static void free_waiting(struct waiting_text *waiting) {
  free(waiting->parts);
  free(waiting);
}

/* Returns the origin of the byte at `offset`, if it is known, and cuts `*length` to match. */
static const struct print_origin *find_origin(struct waiting_text *waiting, uint64_t offset,
                                              size_t *length) {
  while (waiting && waiting->next < waiting->count && waiting->parts[waiting->next].end <= offset)
    waiting->next++;
  if (!waiting || waiting->next == waiting->count)
    return NULL;
  const struct waiting_part *part = &waiting->parts[waiting->next];
  *length = MIN(*length, (offset < part->start ? part->start : part->end) - offset);
  return offset < part->start ? NULL : &part->origin;
}

void output_add_flushed(struct model *model, const struct record *record, const char *text) {
  struct waiting_text *waiting;
  KEY_FIND(model->output.waiting, record->flushed.serial, waiting);
  if (record->length)
    output_cut(model, record->flags);
  for (size_t at = 0, length; (length = record->length - at); at += length) {
    model->output.is_late = true;
    model->output.origin = find_origin(waiting, record->flushed.offset + at, &length);
    output_add(model, record->flags, text + at, length);
    output_cut(model, record->flags);
  }
  model->output.is_late = false;
  model->output.origin = NULL;
  if (waiting && !(record->flags & FLUSHED_CONTINUES)) {
    KEY_REMOVE(model->output.waiting, waiting);
    free_waiting(waiting);
  }
}

void output_free(struct model *model) {
  TABLE_DESTROY(model->output.waiting, free_waiting);
}
