/* JSON strings, for the views that stream their output. */
#include "views/json.h"

#include "text/words.h"

#include <json.h>

static void append_escaped(struct buffer *out, const char *text, size_t length) {
  struct buffer valid = {0};
  for (size_t i = 0, size; i < length; i += MAX(size, 1)) {
    size = utf8_length(text + i, length - i);
    append_bytes(&valid, size ? text + i : "\xef\xbf\xbd", size ? size : 3);
  }
  json_object *string = json_object_new_string_len(valid.data, (int)valid.length);
  const char *quoted = json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE);
  for (; *quoted; quoted++) {
    if (*quoted == '<' || *quoted == 0x7f)
      append_format(out, "\\u%04x", *quoted);
    else if (quoted[0] == '\xc2' && (unsigned char)quoted[1] < 0xa0) /* a terminal's C1 controls */
      append_format(out, "\\u%04x", (unsigned char)*++quoted);
    else
      append_bytes(out, quoted, 1);
  }
  json_object_put(string);
  buffer_free(&valid);
}

void append_json(struct buffer *out, const char *text, size_t length) {
  for (size_t i = 0; i < length; i++) {
    unsigned char c = (unsigned char)text[i];
    if (c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<') {
      append_escaped(out, text, length);
      return;
    }
  }
  append(out, "\"");
  append_bytes(out, text, length);
  append(out, "\"");
}

void append_json_object(struct buffer *out, const struct object *object) {
  if (!object) {
    append(out, "null");
  } else if (object->label) {
    append_json_text(out, object->label);
  } else {
    append(out, "\"");
    append_object(out, object);
    append(out, "\"");
  }
}

const struct json_code *json_code(struct json_codes *codes, const struct code *code) {
  struct json_code *escaped = ITEM_AT(codes->codes, codes->capacity, code ? code->id : 0);
  if (escaped->function)
    return escaped;
  struct buffer function = {0}, place = {0};
  if (code)
    append_json_text(&function, code->function);
  else
    append(&function, "null");
  append(&place, "\"file\":");
  if (code && code->file) {
    append_json_text(&place, code->file);
    append_format(&place, ",\"line\":%d%s", code->line,
                  code->flags & NAME_LINE_INFERRED ? ",\"line_inferred\":true" : "");
  } else {
    append(&place, "null,\"line\":null");
  }
  *escaped = (struct json_code){(char *)buffer_text(&function), (char *)buffer_text(&place)};
  return escaped;
}

void json_codes_free(struct json_codes *codes) {
  for (size_t i = 0; i < codes->capacity; i++) {
    free(codes->codes[i].function);
    free(codes->codes[i].place);
  }
  free(codes->codes);
}
