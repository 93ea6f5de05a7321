/* Adds lines to a thread's current batch: begin_line, then its facts, then end_line. */
#pragma once

#include "text/track.h"

enum { PHASE_INDENT = 4, CONTENT_INDENT = 14, INDENT_MAX = 96 };
enum { BATCH_LINES_MAX = 1024, BATCH_TEXT_MAX = 128 << 10 };

/* Of the lines directly inside `span`. A top-level uv_run's own line starts in column 0. */
static inline unsigned indent_in(const struct span *span) {
  unsigned indent = 2;
  for (; span; span = span->parent)
    indent += span->type == SPAN_RUN ? CONTENT_INDENT - (span->parent ? 0 : 2)
              : span->type == SPAN_CALLBACK || span->api == API_uv_walk ? 2
                                                                        : 0;
  return MIN(indent, INDENT_MAX);
}

/* Forgets where the lines of open callbacks are. Their ends then get lines of their own. */
void detach_callbacks(const struct lines *lines, struct track *track);

void end_batch(struct lines *lines, struct track *track);

static inline struct line *begin_line(struct lines *lines, struct track *track, enum line_type type,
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

void set_text(struct batch *batch, struct line *line, const char *text, size_t length);

struct tag tag_of(struct batch *batch, struct line *line, const struct object *object);

/* `facts` is whatever else must be equal in a repeat. */
void end_line(struct lines *lines, struct track *track, struct line *line, uint64_t facts);

struct line *add_text(struct lines *lines, struct track *track, enum line_type type,
                      unsigned indent, unsigned flags, struct buffer *text);
