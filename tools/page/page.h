/* The page: one HTML file that steps through a recording. */
#pragma once

#include "text/lines.h"

/* Both passes over the recording must cut it into the same batches. */
#define PAGE_LINES ((struct line_options){.timeless = true, .marks_hidden = true})

void page_write(const char *recording, FILE *out, bool with_source);

/* narrate.c: one sentence on what the loop is doing at this line, and why. */
void append_narration(struct buffer *out, const struct batch *batch, const struct line *line);

/* selection.c: which batches a long recording keeps. */
enum { SLOWEST_KEPT = 40, MOMENTS_KEPT = 40 };

struct selection {
  uint64_t slowest[SLOWEST_KEPT]; /* times worked, the longest first */
  uint64_t moments[MOMENTS_KEPT]; /* of the findings */
  uint64_t last_starts[4], batches;
  struct buffer findings; /* as JSON */
};

/* Reads the recording once, to see what matters in it. */
void selection_make(struct selection *selection, const char *recording);

enum worth { WORTH_LITTLE, WORTH_KEEPING, WORTH_ANY_ROOM };
enum worth selection_worth(const struct selection *selection, const struct batch *batch);

/* objects.c: what changed among the live objects since the last step that was kept. */
struct changes {
  struct shown_object *objects, *changed;
  bool has_overflowed;
  uint64_t origin;
};

enum { OBJECTS_SHOWN = 500 };

void changes_note(struct changes *changes, int pid, const struct batch *batch,
                  const struct line *line);
void append_changes(struct buffer *out, struct changes *changes); /* a member of a step, if any */
void changes_free(struct changes *changes);
