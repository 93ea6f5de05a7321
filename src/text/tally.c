/* Counts what a fold of like iterations covers. */
#include "text/tally.h"

#include "text/lines.h"
#include "text/shapes.h"
#include "text/words.h"

enum { OUTPUT_LINES_MAX = 3 };

static bool is_printed_text(const struct line *line) {
  return line->type == LINE_OUTPUT || line->type == LINE_MARK;
}

static uint64_t key_of(const struct batch *batch, const struct line *line) {
  if (is_printed_text(line))
    return mix_bytes(line->type, line_text(batch, line), line->length);
  if (line->type == LINE_CALL)
    return mix(mix(mix(1, line->call.api), (uintptr_t)line->site), (uint64_t)line->call.result);
  if (line->type == LINE_CALLBACK)
    return mix(mix(mix(line->object.type, line->callback.kind), (uintptr_t)line->function),
               (uint64_t)MIN(line->callback.status, 0));
  return line_shape(batch, line);
}

bool tally_has_room(struct tally *tallies, const struct batch *batch) {
  unsigned count = 0;
  for (const struct line *line = batch->lines; line < batch->lines + batch->count; line++) {
    struct tally *tally;
    if (!is_printed_text(line))
      continue;
    KEY_FIND(tallies, key_of(batch, line), tally);
    count += !tally;
  }
  for (const struct tally *tally = count ? tallies : NULL; tally; tally = tally->hh.next)
    count += tally->is_output;
  return count <= OUTPUT_LINES_MAX;
}

static void describe(struct tally *tally, const struct batch *batch, const struct line *line) {
  struct buffer *out = &tally->words;
  int64_t result = 0;
  tally->is_error = line->is_error;
  tally->is_output = is_printed_text(line);
  if (line->type == LINE_CALL) {
    append_format(out, "%s at ", apis[line->call.api].name);
    append_place(out, line->site);
    result = line->call.result;
  } else if (line->type == LINE_CALLBACK) {
    append_function_of(out, line->function, line->object.type);
    append_format(out, " (%s)", kinds[line->callback.kind].name);
    result = line->callback.status;
  } else {
    append_line(out, batch, line, true);
  }
  if (result < 0) {
    append(out, ": ");
    append_error(out, result);
  }
}

static void add_line(struct tally **tallies, const struct batch *batch, const struct line *line,
                     uint64_t count) {
  struct tally *tally;
  if (!line->is_error && !is_printed_text(line) && !(line->type == LINE_CALLBACK && line->function))
    return;
  uint64_t key = key_of(batch, line);
  KEY_FIND_OR_ADD(*tallies, key, tally);
  if (!tally->count)
    describe(tally, batch, line);
  tally->count += count;
}

void tally_add(struct tally **tallies, const struct batch *batch) {
  for (const struct line *line = batch->lines; line < batch->lines + batch->count; line++) {
    add_line(tallies, batch, line, 1);
    for (unsigned back = line->type == LINE_REPEAT ? line->repeat.lines : 0; back > 0; back--)
      add_line(tallies, batch, line - back, line->repeat.times);
  }
}

static int by_importance(const struct tally *a, const struct tally *b) {
  int rank = (2 * b->is_error + b->is_output) - (2 * a->is_error + a->is_output);
  return rank ? rank : (a->count < b->count) - (a->count > b->count);
}

void tally_sort(struct tally **tallies) {
  HASH_SORT(*tallies, by_importance);
}

static void free_tally(struct tally *tally) {
  buffer_free(&tally->words);
  free(tally);
}

void tally_free(struct tally **tallies) {
  TABLE_DESTROY(*tallies, free_tally);
}
