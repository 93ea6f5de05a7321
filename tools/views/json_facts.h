/* The model's facts as JSON, for every view that writes some. */
#pragma once

#include "base/json.h"
#include "model/model.h"

/* The object's name, or null. */
void append_json_name(struct buffer *out, const struct object *object);

JSON_INLINE void json_name(struct buffer *out, const char *key, const struct object *object) {
  json_key(out, key);
  append_json_name(out, object);
}

/* `error`: the name of a negative result. */
void json_error(struct buffer *out, int64_t error);

/* A cache of the strings of each place in the code, so that they are escaped once. */
struct json_codes {
  struct json_code {
    char *function; /* "name", or null */
    char *place;    /* "file":...,"line":... */
  } * codes;
  size_t capacity;
};

const struct json_code *json_code(struct json_codes *codes, const struct code *code);
void json_codes_free(struct json_codes *codes);

/* `file` and `line`. */
static inline void json_place(struct buffer *out, struct json_codes *codes,
                              const struct code *code) {
  json_raw(out, NULL, json_code(codes, code)->place);
}

/* `function`, `file` and `line`. */
static inline void json_function(struct buffer *out, struct json_codes *codes,
                                 const struct code *code) {
  json_raw(out, "function", json_code(codes, code)->function);
  json_place(out, codes, code);
}

/* `stack`, unless it has no frames. */
void json_stack(struct buffer *out, struct json_codes *codes, const struct stack *stack);
