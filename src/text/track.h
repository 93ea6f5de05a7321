/* What lines.c, which makes lines, needs from track.c, which holds them back and folds them. */
#pragma once

#include "text/lines.h"

struct lines {
  struct model *model;
  struct line_options options;
  struct line_sink sink;
  unsigned slot;
  struct track *tracks;
  struct track *unsent; /* those that may have lines which are not held as repeats */
  struct buffer scratch;
};

struct track *track_new(struct lines *lines, struct thread *thread);
void track_end(struct lines *lines, struct track *track);

/* Sends the fold, and the current batch as far as it has come. */
void track_flush(struct lines *lines, struct track *track);

/* Ends the current batch, which is then sent or held as a repeat. */
void track_cut(struct lines *lines, struct track *track);

/* Whether the current batch, so far, repeats a recent one. */
bool track_may_repeat(const struct track *track);

/* Notes that the track has lines, which go out ahead of any later lines from other threads. */
void track_mark_unsent(struct lines *lines, struct track *track);
