/* Folds runs of like lines inside one batch: the first stays, and a LINE_REPEAT counts the rest. */
#include "text/like_lines.h"
#include "text/shapes.h"

/* Shorter runs are easier to read as they are. */
enum { COPIES_MIN = 3, LINES_SAVED_MIN = 12 };

struct folding {
  struct batch *batch;
  uint64_t *shapes; /* of the lines as they were */
  uint64_t stall_ns;
  size_t from, to; /* the next line to read, and where it goes */
};

bool can_repeat(const struct line *line) {
  return line->type != LINE_RUN && line->type != LINE_RUN_END && line->type != LINE_ITERATION &&
         line->type != LINE_PHASE && line->type != LINE_REPEAT && line->type != LINE_BANNER &&
         line->progress == PROGRESS_FINISHED;
}

bool stands_out(const struct line *copy, const struct line *first, size_t length,
                uint64_t stall_ns) {
  for (size_t i = 0; i < length; i++)
    if (copy[i].type != LINE_WORK &&
        (copy[i].duration >= stall_ns || is_much_slower(copy[i].duration, first[i].duration)))
      return true;
  return false;
}

/* Whether a later LINE_REPEAT stands for more of this line, which therefore has to stay. */
static bool is_referred_to(const struct batch *batch, size_t index) {
  for (size_t at = index + 1; at < batch->count && at <= index + REPEAT_LINES_MAX; at++)
    if (batch->lines[at].type == LINE_REPEAT)
      return at - batch->lines[at].repeat.lines <= index;
  return false;
}

/* Whether the lines from `at` are like the `length` at `block`, and hold whole callbacks. */
static bool is_copy(const struct folding *folding, size_t block, const uint64_t *shapes, size_t at,
                    size_t length) {
  const struct batch *batch = folding->batch;
  const struct line *first = &batch->lines[block];
  if (at + length > batch->count ||
      memcmp(shapes, &folding->shapes[at], length * sizeof *shapes) != 0)
    return false;
  for (const struct line *line = &batch->lines[at]; line < &batch->lines[at + length]; line++)
    if (!can_repeat(line) || line->indent < first->indent)
      return false;
  return !stands_out(&batch->lines[at], first, length, folding->stall_ns) &&
         (at + length == batch->count || batch->lines[at + length].indent <= first->indent) &&
         !is_referred_to(batch, at + length - 1);
}

/* The length of the shortest block at `from` that is followed by enough copies of itself, or 0. */
static size_t find_block(const struct folding *folding) {
  size_t from = folding->from, left = folding->batch->count - from;
  const uint64_t *shapes = &folding->shapes[from];
  for (size_t length = 1; length <= REPEAT_LINES_MAX && length * (COPIES_MIN + 1) <= left;
       length++) {
    if (shapes[0] != shapes[length])
      continue;
    size_t copies = 0, wanted = MAX(COPIES_MIN, (LINES_SAVED_MIN + length - 1) / length);
    while (copies < wanted && is_copy(folding, from, shapes, from + (copies + 1) * length, length))
      copies++;
    if (copies == wanted)
      return length;
  }
  return 0;
}

struct line repeat_of(const struct line *first, size_t length) {
  return (struct line){.type = LINE_REPEAT,
                       .step = first->step,
                       .indent = first->indent,
                       .is_outside = first->is_outside,
                       .time = first->time,
                       .repeat.lines = (unsigned)length};
}

void repeat_count_copy(struct line *repeat, const struct line *copy) {
  if (!repeat->repeat.times++)
    repeat->object = copy->object;
  repeat->repeat.last_object = copy->object;
  for (size_t i = 0; i < repeat->repeat.lines; i++) {
    if ((copy[i].type == LINE_CALLBACK || copy[i].type == LINE_TASK) &&
        copy[i].indent == repeat->indent)
      repeat->duration += copy[i].duration;
  }
}

/* Takes in the copies that follow the last line kept, which is a LINE_REPEAT. */
static void absorb_copies(struct folding *folding) {
  struct batch *batch = folding->batch;
  struct line *repeat = &batch->lines[folding->to - 1];
  size_t length = repeat->repeat.lines;
  uint64_t shapes[REPEAT_LINES_MAX];
  struct line *block = repeat - length;
  for (size_t i = 0; i < length; i++)
    shapes[i] = line_shape(batch, &block[i]);
  for (; is_copy(folding, folding->to - 1 - length, shapes, folding->from, length);
       folding->from += length)
    repeat_count_copy(repeat, &batch->lines[folding->from]);
}

static void begin_repeat(struct folding *folding, size_t length) {
  struct line *lines = folding->batch->lines;
  memmove(&lines[folding->to], &lines[folding->from], length * sizeof *lines);
  folding->to += length;
  folding->from += length;
  /* The repeat takes the place of the first copy's first line, so that copy is counted here. */
  struct line *copy = &lines[folding->from];
  struct line repeat = repeat_of(copy, length);
  repeat_count_copy(&repeat, copy);
  folding->from += length;
  lines[folding->to++] = repeat;
}

/* Each open span's view data is the position of its line, which may have moved. */
static void find_open_lines(const struct lines *lines, const struct thread_lines *own) {
  const struct batch *batch = own->batch;
  size_t position = batch->count;
  for (const struct span *span = own->thread->top; span; span = span->parent) {
    if (span->type == SPAN_CALL || span->type == SPAN_RUN ||
        (uintptr_t)VIEW_DATA(span, lines->slot) <= batch->sent)
      continue;
    while (position > batch->sent && (batch->lines[position - 1].progress != PROGRESS_OPEN ||
                                      batch->lines[position - 1].type == LINE_CALL))
      position--;
    VIEW_DATA(span, lines->slot) = (void *)(uintptr_t)position;
    position -= position > batch->sent;
  }
}

void fold_like_lines(struct lines *lines, struct thread_lines *own) {
  struct batch *batch = own->batch;
  if (batch->count - batch->sent <= LINES_SAVED_MIN || lines->options.unfolded ||
      lines->options.timeless)
    return;
  uint64_t hash = batch->lines[batch->count - 1].hash;
  fold_scattered_callbacks(lines, batch);
  struct folding folding = {batch,
                            (uint64_t *)(void *)buffer_room(buffer_clear(&lines->workspace),
                                                            batch->count * sizeof(uint64_t)),
                            lines->model->stall_ns, batch->sent, batch->sent};
  for (size_t i = batch->sent; i < batch->count; i++)
    folding.shapes[i] = line_shape(batch, &batch->lines[i]);
  while (folding.from < batch->count) {
    size_t length = find_block(&folding);
    if (length)
      begin_repeat(&folding, length);
    else
      batch->lines[folding.to++] = batch->lines[folding.from++];
    if (batch->lines[folding.to - 1].type == LINE_REPEAT)
      absorb_copies(&folding);
  }
  batch->count = folding.to;
  batch->lines[batch->count - 1].hash = hash;
  find_open_lines(lines, own);
}
