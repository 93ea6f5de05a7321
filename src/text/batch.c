/* Adds lines to a thread's current batch. */
#include "text/batch.h"

enum { INDENT_MAX = 96, BATCH_LINES_MAX = 1024, BATCH_TEXT_MAX = 128 << 10 };

unsigned indent_in(const struct span *span) {
  unsigned indent = 2;
  for (; span; span = span->parent)
    indent += span->type == SPAN_RUN ? CONTENT_INDENT - (span->parent ? 0 : 2)
              : span->type == SPAN_CALLBACK || span->api == API_uv_walk ? 2
                                                                        : 0;
  return MIN(indent, INDENT_MAX);
}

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

struct line *begin_line(struct lines *lines, struct track *track, enum line_type type,
                        unsigned indent) {
  if (track->batch->count >= BATCH_LINES_MAX || track->batch->text.length >= BATCH_TEXT_MAX) {
    track->batch->is_foldable = false;
    end_batch(lines, track);
    track->batch->is_foldable = false;
  }
  struct batch *batch = track->batch;
  const struct span *run = track->thread->run;
  struct line *line = ITEM_AT(batch->lines, batch->capacity, batch->count);
  static const struct line empty;
  *line = empty;
  line->type = (uint8_t)type;
  line->indent = (uint8_t)indent;
  line->step = (uint8_t)(run ? run->step : STEP_NONE);
  line->flags = run ? 0 : LINE_OUTSIDE;
  line->time = track->quiet_since = lines->model->time;
  line->hash = batch->count ? line[-1].hash : 0;
  return line;
}

void set_text(struct batch *batch, struct line *line, const char *text, size_t length) {
  line->text = (uint32_t)batch->text.length;
  line->length = (uint32_t)length;
  line->hash = mix_bytes(line->hash, text, length);
  put_bytes(&batch->text, text, length);
}

struct tag tag_of(struct batch *batch, struct line *line, const struct object *object) {
  if (!object)
    return (struct tag){0};
  struct tag tag = {object->number, 0, (uint16_t)(object->loop ? object->loop->number : 0),
                    object->type,
                    (object->active ? TAG_ACTIVE : 0) | (object->referenced ? TAG_REF : 0) |
                        (object->closing ? TAG_CLOSING : 0) | (object->ended ? TAG_ENDED : 0)};
  if (object->label) {
    tag.label = (uint32_t)batch->text.length + 1;
    put_bytes(&batch->text, object->label, strlen(object->label) + 1);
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
