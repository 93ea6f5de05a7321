/* Puts the program's output in its place among the records, on their way to the recording. */
#pragma once

#include "event/record.h"

struct placer_options {
  bool has_pipes; /* the program's streams lead to the recorder */
  int root;       /* the process that gets output of unknown origin */
};

struct placer *placer_new(struct record_sink sink, struct placer_options options);
void placer_free(struct placer *placer); /* passes on all that it holds */

/* A `record_sink`. */
void placer_add_record(void *placer, const struct record *record, const char *text);

/* While the placer holds nothing back, common records may go straight to its sink. It is then told
 * the time of the last, and whether a wait was among them. */
bool placer_holds_nothing(const struct placer *placer);
void placer_note_bypass(struct placer *placer, uint64_t time, bool has_wait);

/* Takes bytes from the pipe of stdout (0) or stderr (1), before the records of their writes. */
void placer_add_piped(struct placer *placer, int stream, const char *bytes, size_t size);

/* Call it when every record up to `now` has been added. Returns the time up to which they have
 * been passed on. */
uint64_t placer_catch_up(struct placer *placer, uint64_t now);

/* Whether the program asked if its output is a terminal, and then never ran a loop. */
bool placer_missed_terminal(const struct placer *placer);
