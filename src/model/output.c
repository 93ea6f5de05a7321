/* Cuts each thread's output into lines. */
#include "model/internal.h"

enum { OUTPUT_LINE_MAX = 64 << 10 };

static void emit_line(struct model *model, unsigned flags, const char *text, size_t length) {
  length -= length && text[length - 1] == '\r';
  EMIT(model, EVENT_OUTPUT, .message = {{text, length}, flags});
}

/* An unfinished line still belongs to the callback that wrote it. */
void output_flush(struct model *model) {
  for (unsigned i = 0; i < 2; i++) {
    struct buffer *line = &model->thread->output[i];
    if (line->length)
      emit_line(model, (OUTPUT_STDOUT + i) | (model->thread->tid ? 0 : OUTPUT_UNPLACED), line->data,
                line->length);
    line->length = 0;
  }
}

void output_add(struct model *model, unsigned flags, const char *text, size_t length) {
  struct buffer *line = &model->thread->output[flags & OUTPUT_STDERR ? 1 : 0];
  while (length) {
    const char *newline = memchr(text, '\n', length);
    size_t size = newline ? (size_t)(newline - text) : length;
    append_bytes(line, text, size);
    if (newline || line->length >= OUTPUT_LINE_MAX) {
      emit_line(model, flags, line->data, line->length);
      line->length = 0;
    }
    text += size + (newline != NULL);
    length -= size + (newline != NULL);
  }
}
