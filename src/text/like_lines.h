/* What the two ways of folding lines inside a batch share. */
#pragma once

#include "text/fold.h"

enum { REPEAT_LINES_MAX = 32 };

bool can_repeat(const struct line *line);

/* Whether any of a copy's lines is a stall, or took much longer than in the first. */
bool stands_out(const struct line *copy, const struct line *first, size_t length,
                uint64_t stall_ns);

/* A LINE_REPEAT for these lines, which counts no copy yet. */
struct line repeat_of(const struct line *first, size_t length);
void repeat_count_copy(struct line *repeat, const struct line *copy);

/* scattered.c */
void fold_scattered_callbacks(struct lines *lines, struct batch *batch);
