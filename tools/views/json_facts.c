/* The model's facts as JSON, for every view that writes some. */
#include "views/json_facts.h"

#include "text/words.h"

void append_json_name(struct buffer *out, const struct object *object) {
  if (!object) {
    append(out, "null");
  } else if (object->label) {
    json_quote(out, object->label, strlen(object->label));
  } else {
    append(out, "\"");
    append_object(out, object);
    append(out, "\"");
  }
}

void json_error(struct buffer *out, int64_t error) {
  char name[64];
  json_string(out, "error", uv_err_name_r((int)error, name, sizeof name));
}

const struct json_code *json_code(struct json_codes *codes, const struct code *code) {
  struct json_code *escaped = ITEM_AT(codes->codes, codes->capacity, code ? code->id + 1 : 0);
  if (escaped->function && (!code || code->id))
    return escaped;
  free(escaped->function); /* all places that have no id share one entry */
  free(escaped->place);
  struct buffer function = {0}, place = {0};
  json_string(&function, NULL, code ? code->function : NULL);
  json_string(&place, "file", code ? code->file : NULL);
  if (code && code->file) {
    json_int(&place, "line", code->line);
    json_flag(&place, "line_inferred", code->flags & NAME_LINE_INFERRED);
  } else {
    json_null(&place, "line");
  }
  *escaped = (struct json_code){(char *)buffer_text(&function), (char *)buffer_text(&place)};
  return escaped;
}

void json_stack(struct buffer *out, struct json_codes *codes, const struct stack *stack) {
  if (!stack || !stack->count)
    return;
  json_begin_array(out, "stack");
  for (unsigned i = 0; i < stack->count; i++) {
    json_begin_object(out, NULL);
    json_function(out, codes, stack->frames[i]);
    json_end_object(out);
  }
  json_end_array(out);
}

void json_codes_free(struct json_codes *codes) {
  for (size_t i = 0; i < codes->capacity; i++) {
    free(codes->codes[i].function);
    free(codes->codes[i].place);
  }
  free(codes->codes);
}
