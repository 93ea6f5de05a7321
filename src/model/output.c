/* Cuts each thread's output into lines. */
#include "model/output.h"

#include "model/internal.h"

enum { OUTPUT_LINE_MAX = 64 << 10 };

static void emit_line(struct model *model, struct buffer *line, unsigned flags, bool is_whole) {
  bool has_return = is_whole && line->length && line->data[line->length - 1] == '\r';
  flags |= has_return ? OUTPUT_ENDS_IN_CRLF : is_whole ? 0 : OUTPUT_UNFINISHED;
  EMIT(model, EVENT_OUTPUT, .message = {{line->data, line->length - has_return}, flags});
  line->length = 0;
}

/* An unfinished line still belongs to the callback that wrote it. */
void output_flush(struct model *model) {
  for (unsigned i = 0; i < 2; i++) {
    struct buffer *line = &model->thread->output[i];
    if (line->length)
      emit_line(model, line, (OUTPUT_STDOUT + i) | (model->thread->tid ? 0 : OUTPUT_UNPLACED),
                false);
  }
}

void output_add(struct model *model, unsigned flags, const char *text, size_t length) {
  struct buffer *line = &model->thread->output[flags & OUTPUT_STDERR ? 1 : 0];
  flags &= OUTPUT_STDOUT | OUTPUT_STDERR | OUTPUT_UNPLACED;
  if (!length) /* the recorder has waited for the rest of the line in vain */
    output_flush(model);
  while (length) {
    const char *newline = memchr(text, '\n', length);
    size_t size = newline ? (size_t)(newline - text) : length;
    append_bytes(line, text, size);
    if (newline || line->length >= OUTPUT_LINE_MAX)
      emit_line(model, line, flags, newline);
    text += size + (newline != NULL);
    length -= size + (newline != NULL);
  }
}
