/* Tells lines that are new to a trace from those that are like earlier ones. */
#include "text/shapes.h"

enum { ERRORS_PRINTED = 3, PLACES_TRIED = 4 };

static uint64_t mix_object(uint64_t shape, const struct batch *batch,
                           struct object_snapshot object) {
  const char *label = object.label ? batch->text.data + object.label - 1 : NULL;
  shape = mix(shape, (uint64_t)object.created << 8 | object.type);
  return label ? mix_bytes(shape, label, strlen(label)) : shape;
}

/* An error is itself; any count of bytes is as good as another. */
static uint64_t outcome_of(int64_t result) {
  return (uint64_t)MIN(result, 1);
}

static uint64_t own_facts(const struct batch *batch, const struct line *line) {
  switch (line->type) {
  case LINE_ITERATION:
    return line->iteration.is_lead;
  case LINE_PHASE:
    return 0;
  case LINE_CALLBACK:
  case LINE_RETURNED: {
    enum status_form form = kinds[line->callback.kind].status;
    bool is_count = form == STATUS_BYTES || form == STATUS_RESULT;
    return mix(line->callback.kind,
               is_count ? outcome_of(line->callback.status) : (uint64_t)line->callback.status);
  }
  case LINE_TASK:
  case LINE_TASK_ENDED:
    return mix_bytes(line->task.kind, line_text(batch, line), line->length);
  case LINE_CALL:
    return mix(line->call.api, outcome_of(line->call.result));
  case LINE_WAITING:
  case LINE_POLL:
    return mix(line->poll.reason, outcome_of(line->poll.events));
  case LINE_WORK:
    return mix(line->work.api, line->work.cancelled);
  case LINE_REPEAT:
    return line->repeat.lines;
  default:
    return mix_bytes(line->type == LINE_OUTPUT && line->output.is_stderr, line_text(batch, line),
                     line->length);
  }
}

uint64_t line_shape(const struct batch *batch, const struct line *line) {
  uint64_t shape = mix(0, (uint64_t)line->type << 24 | (uint64_t)line->step << 16 |
                              (uint64_t)line->progress << 8 | line->indent);
  shape = mix(mix(shape, (uintptr_t)line->site), (uintptr_t)line->function);
  if (line->object.number)
    shape = mix_object(mix_object(shape, batch, line->object), batch, line->handle);
  return mix(shape, own_facts(batch, line));
}

/* The shape's place, or else the least used one that it could take. */
static struct known_shape *find_place(struct known_shapes *known, uint64_t shape) {
  struct known_shape *weakest = NULL;
  for (size_t i = 0; i < PLACES_TRIED; i++) {
    struct known_shape *place = &known->shapes[(shape + i) % SHAPES_KEPT];
    if (place->shape == shape)
      return place;
    weakest = !weakest || place->count < weakest->count ? place : weakest;
  }
  return weakest;
}

static bool is_familiar(const struct known_shape *place, uint64_t shape, bool is_error) {
  return place->shape == shape && (!is_error || place->count >= ERRORS_PRINTED);
}

static bool learn(struct known_shapes *known, uint64_t shape, bool is_error) {
  struct known_shape *place = find_place(known, shape);
  bool was_known = is_familiar(place, shape, is_error);
  if (place->shape != shape)
    *place = (struct known_shape){shape, 0};
  place->count += place->count < ERRORS_PRINTED;
  return was_known;
}

bool shape_is_known(struct known_shapes *known, const struct batch *batch,
                    const struct line *line) {
  uint64_t shape = line_shape(batch, line);
  return is_familiar(find_place(known, shape), shape, line->is_error);
}

bool shapes_learn(struct known_shapes *known, const struct batch *batch) {
  const struct line *end = batch->lines + batch->count, *callback = NULL;
  /* The shapes inside the outermost callback, as bits, so that neither order nor number counts. */
  uint64_t contents = 0, callback_shape = 0;
  bool is_known = true;
  for (const struct line *line = batch->lines; line <= end; line++) {
    if (callback && (line == end || line->indent <= callback->indent)) {
      is_known &= learn(known, mix(callback_shape, contents), false);
      callback = NULL;
    }
    if (line == end || line->type == LINE_PHASE || line->type == LINE_REPEAT)
      continue;
    uint64_t shape = line_shape(batch, line);
    is_known &= learn(known, shape, line->is_error);
    contents |= UINT64_C(1) << (shape >> 58) | UINT64_C(1) << (shape >> 52 & 63);
    if (!callback && line->type == LINE_CALLBACK) {
      callback = line;
      callback_shape = shape;
      contents = 0;
    }
  }
  return is_known;
}
