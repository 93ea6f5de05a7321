/* Adds lines to a thread's current batch: begin_line, then its facts, then end_line. */
#pragma once

#include "text/fold.h"

enum { PHASE_INDENT = 4, CONTENT_INDENT = 14, INDENT_MAX = 96 };
enum { BATCH_LINES_MAX = 1024, BATCH_TEXT_MAX = 128 << 10 };

/* Of the lines directly inside `span`. A top-level uv_run's own line starts in column 0. */
static inline unsigned indent_in(const struct span *span) {
  unsigned indent = 2;
  for (; span; span = span->parent) {
    if (span->type == SPAN_RUN)
      indent += CONTENT_INDENT - (span->parent ? 0 : 2);
    else if (span->type != SPAN_CALL || as_call(span)->api == API_uv_walk)
      indent += 2;
  }
  return MIN(indent, INDENT_MAX);
}

/* Forgets where the lines of open callbacks are. Their ends then get lines of their own. */
void detach_callbacks(const struct lines *lines, struct thread_lines *own);

void end_batch(struct lines *lines, struct thread_lines *own);

/* For a batch that is full: folds its like lines, or else ends it. */
void make_room(struct lines *lines, struct thread_lines *own);

static inline struct line *begin_line(struct lines *lines, struct thread_lines *own,
                                      enum line_type type, unsigned indent) {
  if (own->batch->count >= BATCH_LINES_MAX || own->batch->text.length >= BATCH_TEXT_MAX)
    make_room(lines, own);
  struct batch *batch = own->batch;
  const struct run_span *run = own->thread->run;
  struct line *line = ITEM_AT(batch->lines, batch->capacity, batch->count);
  static const struct line empty;
  *line = empty;
  line->type = (uint8_t)type;
  line->indent = (uint8_t)indent;
  line->step = (uint8_t)(run ? run->step : STEP_NONE);
  line->is_outside = !run;
  line->time = own->quiet_since = lines->model->time;
  line->hash = batch->count ? line[-1].hash : 0;
  return line;
}

void set_text(struct batch *batch, struct line *line, const char *text, size_t length);

uint32_t keep_label(struct batch *batch, struct line *line, const char *label);

static inline void take_snapshot(struct batch *batch, struct line *line,
                                 struct object_snapshot *snapshot, const struct object *object) {
  if (!object)
    return;
  snapshot->number = object->number;
  snapshot->created = object->created ? object->created->id : 0;
  snapshot->type = object->type;
  snapshot->active = object->active;
  snapshot->referenced = object->referenced;
  snapshot->label = object->label ? keep_label(batch, line, object->label) : 0;
  batch->has_requests |= is_request(object->type);
  line->hash =
      mix(line->hash, is_request(object->type) ? object->type : object->number << 8 | object->type);
}

/* `facts` is whatever else must be equal in a repeat. */
void end_line(struct lines *lines, struct thread_lines *own, struct line *line, uint64_t facts);

void add_note(struct lines *lines, struct thread_lines *own, unsigned indent,
              const struct buffer *text);
