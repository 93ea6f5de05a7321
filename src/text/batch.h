/* Adds lines to a thread's current batch: begin_line, then its facts, then end_line. */
#pragma once

#include "text/track.h"

enum { PHASE_INDENT = 4, CONTENT_INDENT = 14 };

/* Of the lines directly inside `span`. A top-level uv_run's own line starts in column 0. */
unsigned indent_in(const struct span *span);

/* Forgets where the lines of open callbacks are. Their ends then get lines of their own. */
void detach_callbacks(const struct lines *lines, struct track *track);

void end_batch(struct lines *lines, struct track *track);

struct line *begin_line(struct lines *lines, struct track *track, enum line_type type,
                        unsigned indent);

void set_text(struct batch *batch, struct line *line, const char *text, size_t length);

struct tag tag_of(struct batch *batch, struct line *line, const struct object *object);

/* `facts` is whatever else must be equal in a repeat. */
void end_line(struct lines *lines, struct track *track, struct line *line, uint64_t facts);

struct line *add_text(struct lines *lines, struct track *track, enum line_type type,
                      unsigned indent, unsigned flags, struct buffer *text);
