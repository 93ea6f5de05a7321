/* Folds a long phase in which a few kinds of callback come in no fixed order, as a server's do.
 * The first of each kind stays, and a LINE_REPEAT after it counts the later ones. */
#include "text/like_lines.h"
#include "text/shapes.h"

enum { LONG_PHASE_LINES = 32, KINDS_MAX = 32 };

struct gathering {
  const struct batch *batch;
  uint64_t stall_ns;
  struct line *kept;
  size_t count;
  struct first {
    uint64_t shape;
    size_t repeat; /* where its LINE_REPEAT is in `kept` */
  } firsts[KINDS_MAX];
  size_t first_count;
  const struct first *latest;
};

/* A callback with all that is inside it. An alloc callback goes with the read that follows. */
static size_t callback_length(const struct line *line, const struct line *end) {
  const struct line *next = line + 1;
  while (next < end && next->indent > line->indent)
    next++;
  if (line->callback.kind == KIND_ALLOC && next < end && next->type == LINE_CALLBACK &&
      next->callback.kind != KIND_ALLOC)
    return (size_t)(next - line) + callback_length(next, end);
  return (size_t)(next - line);
}

/* 0 for a callback that must stay in its place, as one that prints must. */
static uint64_t shape_of_callback(const struct batch *batch, const struct line *line,
                                  size_t length) {
  uint64_t shape = 0;
  for (const struct line *end = line + length; line < end; line++) {
    if (!can_repeat(line) || line->type == LINE_OUTPUT || line->type == LINE_MARK)
      return 0;
    shape = mix(shape, line_shape(batch, line));
  }
  return shape;
}

static void keep(struct gathering *gathering, const struct line *lines, size_t length) {
  memcpy(&gathering->kept[gathering->count], lines, length * sizeof *lines);
  gathering->count += length;
}

/* An earlier pass may have left a LINE_REPEAT that refers to these lines. */
static const struct line *repeat_covering(const struct line *line, const struct line *end) {
  for (const struct line *at = line + 1; at < end && at <= line + REPEAT_LINES_MAX; at++)
    if (at->type == LINE_REPEAT && at->indent == line->indent)
      return at - at->repeat.lines <= line ? at : NULL;
  return NULL;
}

/* Returns how many lines it has dealt with. */
static size_t take_callback(struct gathering *gathering, const struct line *line,
                            const struct line *end) {
  size_t length = callback_length(line, end);
  const struct line *old_repeat = repeat_covering(line, end);
  if (old_repeat && (old_repeat != line + length || old_repeat->repeat.lines != length)) {
    keep(gathering, line, (size_t)(old_repeat + 1 - line));
    return (size_t)(old_repeat + 1 - line);
  }
  uint64_t shape =
      length <= REPEAT_LINES_MAX ? shape_of_callback(gathering->batch, line, length) : 0;
  struct first *first = gathering->firsts, *no_first = first + gathering->first_count;
  while (first < no_first && first->shape != shape)
    first++;

  struct line *repeat = first < no_first ? &gathering->kept[first->repeat] : NULL;
  if (repeat && !old_repeat && !stands_out(line, repeat - length, length, gathering->stall_ns)) {
    repeat->repeat.is_scattered |= gathering->latest != first;
    repeat_count_copy(repeat, line);
    gathering->latest = first;
    return length;
  }
  keep(gathering, line, length);
  struct line new_repeat = old_repeat ? *old_repeat : repeat_of(line, length);
  gathering->latest = NULL;
  if (shape && !repeat && gathering->first_count < KINDS_MAX) {
    gathering->firsts[gathering->first_count++] = (struct first){shape, gathering->count};
    gathering->latest = first;
  }
  keep(gathering, &new_repeat, 1);
  return length + (old_repeat != NULL);
}

static void take_phase(struct gathering *gathering, const struct line *line,
                       const struct line *end) {
  unsigned indent = UINT8_MAX;
  if (end - line <= LONG_PHASE_LINES) {
    keep(gathering, line, (size_t)(end - line));
    return;
  }
  for (const struct line *at = line; at < end; at++)
    indent = at->type == LINE_CALLBACK ? MIN(indent, at->indent) : indent;
  gathering->first_count = 0;
  while (line < end) {
    if (line->type == LINE_CALLBACK && line->indent == indent)
      line += take_callback(gathering, line, end);
    else
      keep(gathering, line++, 1);
  }
}

void fold_scattered_callbacks(struct lines *lines, struct batch *batch) {
  const struct line *line = batch->lines + batch->sent, *end = batch->lines + batch->count;
  if (end - line <= LONG_PHASE_LINES)
    return;
  struct gathering gathering = {batch, lines->model->stall_ns};
  gathering.kept = (struct line *)(void *)buffer_room(buffer_clear(&lines->workspace),
                                                      2 * (size_t)(end - line) * sizeof *line);
  for (const struct line *next; line < end; line = next) {
    for (next = line + 1; next < end && next->type != LINE_PHASE && next->type != LINE_ITERATION;)
      next++;
    take_phase(&gathering, line, next);
  }
  batch->count = batch->sent;
  for (line = gathering.kept; line < gathering.kept + gathering.count; line++)
    if (line->type != LINE_REPEAT || line->repeat.times)
      batch->lines[batch->count++] = *line;
}
