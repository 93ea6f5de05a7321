/* The text trace. */
#pragma once

#include "text/lines.h"

struct text_options {
  struct line_options lines;
  bool colour;
};

struct text *text_new(struct model *model, FILE *out, struct text_options options);
void text_free(struct text *text); /* prints what it still holds */

void text_flush(struct text *text); /* the same, and goes on */

/* For a live trace: prints what has waited for long. On a terminal, a passing line counts the
 * iterations of a fold that is still growing. */
void text_catch_up(struct text *text, uint64_t now);

/* Colour is for a terminal, unless NO_COLOR is set. */
bool wants_colour(FILE *out);

#define COLOUR_BOLD "\033[1m"
#define COLOUR_DIM "\033[2m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_CYAN "\033[36m"
#define COLOUR_OFF "\033[0m"
