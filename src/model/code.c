/* Keeps the places that NAME records give. */
#include "model/internal.h"

struct stack *stack_of(const struct model *model, const char *text, size_t length) {
  size_t count = MIN(length / sizeof(uint32_t), STACK_MAX);
  struct stack *stack = allocate(sizeof *stack + count * sizeof(struct code *));
  for (size_t i = 0; i < count; i++) {
    uint32_t id;
    memcpy(&id, text + i * sizeof id, sizeof id);
    const struct code *code = code_of(model, le32toh(id));
    if (code)
      stack->frames[stack->count++] = code;
  }
  return stack;
}

static void prepare_for_showing(struct code *code) {
  struct buffer *place = &code->shown_place;
  append_safe(&code->shown_function, code->words ? code->words : code->function);
  code->is_ascii = is_one_byte_a_column(code->shown_function.data, code->shown_function.length);
  if (!code->file || code->words)
    return;
  bool is_built_in = code->flags & NAME_SCRIPT && *code->file != '/'; /* a runtime's own module */
  append_safe(place, is_built_in ? code->file : basename(code->file));
  append_format(place, ":%d%s", code->line, code->flags & NAME_LINE_INFERRED ? " or after" : "");
  if (is_in_package(code)) {
    append(place, " in ");
    append_safe(place, code->module);
  }
}

void code_free(struct code *code) {
  buffer_free(&code->shown_function);
  buffer_free(&code->shown_place);
  free(code);
}

struct code *code_new(const struct record *record, const char *text) {
  struct code *code = allocate(sizeof *code + record->length + 3);
  if (record->length)
    memcpy(code->text, text, record->length);
  code->id = (uint32_t)record->name.id;
  code->line = (int)(record->name.line & INT32_MAX);
  code->flags = record->flags;
  code->length = record->length;
  code->function = code->text;
  code->file = strchr(code->function, '\0') + 1;
  code->module = strchr(code->file, '\0') + 1;
  code->file = *code->file ? code->file : NULL;
  for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
    (*runtime)->explain_code(code);
  prepare_for_showing(code);
  return code;
}

void code_add(struct model *model, const struct record *record, const char *text) {
  if (record->name.id != model->code_count + 1)
    return;
  struct code **place = ITEM_AT(model->codes, model->code_capacity, model->code_count);
  *place = code_new(record, text);
  model->code_count++;
}
