/* JSON strings, for the views that stream their output. */
#pragma once

#include "model/model.h"

/* A quoted string. Invalid UTF-8 becomes U+FFFD, and nothing in it can end an HTML script. */
void append_json(struct buffer *out, const char *text, size_t length);

static inline void append_json_text(struct buffer *out, const char *text) {
  append_json(out, text, strlen(text));
}

static inline void append_json_buffer(struct buffer *out, const struct buffer *text) {
  append_json(out, text->data, text->length);
}

void append_json_object(struct buffer *out, const struct object *object); /* its name, or null */

/* The strings of each place in the code, escaped once. */
struct json_codes {
  struct json_code {
    char *function; /* "name" */
    char *place;    /* "file":...,"line":... */
  } * codes;
  size_t capacity;
};

const struct json_code *json_code(struct json_codes *codes, const struct code *code);
void json_codes_free(struct json_codes *codes);
