/* Adds lines to a thread's current batch. */
#include "text/batch.h"

void detach_callbacks(const struct lines *lines, struct track *track) {
  for (struct span *span = track->thread->top; span; span = span->parent) {
    if (span->type == SPAN_CALLBACK && span->view[lines->slot]) {
      span->view[lines->slot] = NULL;
      track->batch->is_foldable = false;
    }
  }
}

void end_batch(struct lines *lines, struct track *track) {
  detach_callbacks(lines, track);
  track_cut(lines, track);
}

void set_text(struct batch *batch, struct line *line, const char *text, size_t length) {
  line->text = (uint32_t)batch->text.length;
  line->length = (uint32_t)length;
  line->hash = mix_bytes(line->hash, text, length);
  append_bytes(&batch->text, text, length);
}

struct tag tag_of(struct batch *batch, struct line *line, const struct object *object) {
  if (!object)
    return (struct tag){0};
  struct tag tag = {object->number, 0, (uint16_t)(object->loop ? object->loop->number : 0),
                    object->type,
                    (object->active ? TAG_ACTIVE : 0) | (object->referenced ? TAG_REF : 0) |
                        (object->closing ? TAG_CLOSING : 0) | (object->ended ? TAG_ENDED : 0) |
                        (keeps_loop_alive(object) ? TAG_HOLDS_LOOP : 0)};
  if (object->label) {
    tag.label = (uint32_t)batch->text.length + 1;
    append_bytes(&batch->text, object->label, strlen(object->label) + 1);
    line->hash = mix_bytes(line->hash, object->label, strlen(object->label));
  }
  if (object->type == OBJECT_TIMER)
    line->due = object->timer.due;
  batch->has_requests |= is_request(object->type);
  line->hash = mix(line->hash, is_request(object->type) ? tag.type : tag.number << 8 | tag.type);
  return tag;
}

void end_line(struct lines *lines, struct track *track, struct line *line, uint64_t facts) {
  line->hash = mix(line->hash, facts ^ (uint64_t)line->type << 56 ^ (uint64_t)line->step << 48 ^
                                   (uint64_t)line->flags << 32);
  track->batch->count++;
  if (line->type == LINE_PHASE || line->type == LINE_ITERATION)
    return;
  track_mark_unsent(lines, track);
  if (lines->options.eager && !track_may_repeat(track))
    track_flush(lines, track);
}

struct line *add_text(struct lines *lines, struct track *track, enum line_type type,
                      unsigned indent, unsigned flags, struct buffer *text) {
  struct line *line = begin_line(lines, track, type, indent);
  line->flags |= (uint16_t)flags;
  set_text(track->batch, line, text->data, text->length);
  end_line(lines, track, line, 0);
  return line;
}
