/* A line's shape: what it has in common with its like. That is its callback or call, the places
 * where its objects were made, and its outcome; not their numbers, nor sizes, times or paths. */
#pragma once

#include "text/line.h"

uint64_t line_shape(const struct batch *batch, const struct line *line);

enum { SHAPES_KEPT = 4096 };

/* The shapes that a trace has had. It may forget one, which then only counts as new again. */
struct known_shapes {
  struct known_shape {
    uint64_t shape;
    unsigned count;
  } shapes[SHAPES_KEPT];
};

/* Adds the batch's shapes. Returns whether all were known: each line, what each callback did as a
 * whole, and each error several times over. */
bool shapes_learn(struct known_shapes *known, const struct batch *batch);

/* Whether a line of this shape would leave a batch familiar. */
bool shape_is_known(struct known_shapes *known, const struct batch *batch, const struct line *line);
