/* Adds lines to a thread's current batch. */
#include "text/batch.h"

void detach_callbacks(const struct lines *lines, struct thread_lines *own) {
  for (const struct span *span = own->thread->top; span; span = span->parent) {
    if ((as_callback(span) || as_task(span)) && VIEW_DATA(span, lines->slot)) {
      VIEW_DATA(span, lines->slot) = NULL;
      own->batch->is_foldable = false;
    }
  }
}

void end_batch(struct lines *lines, struct thread_lines *own) {
  detach_callbacks(lines, own);
  batch_finish(lines, own);
}

void make_room(struct lines *lines, struct thread_lines *own) {
  struct batch *batch = own->batch;
  if (batch->text.length < BATCH_TEXT_MAX)
    fold_like_lines(lines, own);
  if (batch->count < BATCH_LINES_MAX / 2 && batch->text.length < BATCH_TEXT_MAX)
    return;
  batch->is_foldable = false;
  end_batch(lines, own);
  own->batch->is_foldable = false;
}

void set_text(struct batch *batch, struct line *line, const char *text, size_t length) {
  if (!length)
    return;
  line->text = (uint32_t)batch->text.length;
  line->length = (uint32_t)length;
  line->hash = mix_bytes(line->hash, text, length);
  append_bytes(&batch->text, text, length);
}

uint32_t keep_label(struct batch *batch, struct line *line, const char *label) {
  uint32_t position = (uint32_t)batch->text.length + 1;
  append_bytes(&batch->text, label, strlen(label) + 1);
  line->hash = mix_bytes(line->hash, label, strlen(label));
  return position;
}

void end_line(struct lines *lines, struct thread_lines *own, struct line *line, uint64_t facts) {
  line->hash = mix(line->hash, facts ^ (uint64_t)line->type << 56 ^ (uint64_t)line->step << 48 ^
                                   (uint64_t)line->progress << 40);
  own->batch->count++;
  if (line->type == LINE_PHASE || line->type == LINE_ITERATION)
    return;
  if (!own->prev_unsent)
    thread_lines_mark_unsent(lines, own);
  if (lines->options.eager && !batch_may_fold(lines, own))
    thread_lines_flush(lines, own);
}

void add_note(struct lines *lines, struct thread_lines *own, unsigned indent,
              const struct buffer *text) {
  struct line *line = begin_line(lines, own, LINE_NOTE, indent);
  set_text(own->batch, line, text->data, text->length);
  end_line(lines, own, line, 0);
}
