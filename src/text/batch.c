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
  line->text = (uint32_t)batch->text.length;
  line->length = (uint32_t)length;
  line->hash = mix_bytes(line->hash, text, length);
  append_bytes(&batch->text, text, length);
}

struct object_snapshot take_snapshot(struct batch *batch, struct line *line,
                                     const struct object *object) {
  if (!object)
    return (struct object_snapshot){0};
  struct object_snapshot snapshot = {.number = object->number,
                                     .created = object->created ? object->created->id : 0,
                                     .type = object->type,
                                     .active = object->active,
                                     .referenced = object->referenced};
  if (object->label) {
    snapshot.label = (uint32_t)batch->text.length + 1;
    append_bytes(&batch->text, object->label, strlen(object->label) + 1);
    line->hash = mix_bytes(line->hash, object->label, strlen(object->label));
  }
  batch->has_requests |= is_request(object->type);
  line->hash = mix(line->hash,
                   is_request(object->type) ? snapshot.type : snapshot.number << 8 | snapshot.type);
  return snapshot;
}

void end_line(struct lines *lines, struct thread_lines *own, struct line *line, uint64_t facts) {
  line->hash = mix(line->hash, facts ^ (uint64_t)line->type << 56 ^ (uint64_t)line->step << 48 ^
                                   (uint64_t)line->progress << 40);
  own->batch->count++;
  if (line->type == LINE_PHASE || line->type == LINE_ITERATION)
    return;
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
