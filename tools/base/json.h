/* A streaming JSON writer.
 *
 * It keeps no state: a value gets a comma before it unless the buffer's last byte opens an object,
 * an array or a line. Inside an object a value needs a `key`, which must need no escaping; anywhere
 * else the key is NULL. All is inline, so that keys are copied as constants. */
#pragma once

#include "base/buffer.h"

#define JSON_INLINE static inline __attribute__((always_inline))

/* A quoted string. Invalid UTF-8 becomes U+FFFD, and nothing in it can end an HTML script or steer
 * a terminal. */
void json_quote(struct buffer *out, const char *text, size_t length);

/* Writes what comes before a value. */
JSON_INLINE void json_key(struct buffer *out, const char *key) {
  size_t length = key ? strlen(key) : 0;
  char *at = buffer_room(out, length + 4);
  char last = out->length ? at[-1] : '\n';
  *at = ',';
  at += last != '{' && last != '[' && last != '\n';
  if (key) {
    *at++ = '"';
    at = mempcpy(at, key, length);
    at = mempcpy(at, "\":", 2);
  }
  out->length = (size_t)(at - out->data);
}

/* A value that is JSON already. With a NULL key, it can also be whole members of an object. */
JSON_INLINE void json_raw(struct buffer *out, const char *key, const char *json) {
  json_key(out, key);
  append(out, json);
}

JSON_INLINE void json_begin_object(struct buffer *out, const char *key) {
  json_raw(out, key, "{");
}

JSON_INLINE void json_end_object(struct buffer *out) {
  append(out, "}");
}

JSON_INLINE void json_begin_array(struct buffer *out, const char *key) {
  json_raw(out, key, "[");
}

JSON_INLINE void json_end_array(struct buffer *out) {
  append(out, "]");
}

/* Puts the next item of an array on a line of its own. */
JSON_INLINE void json_new_line(struct buffer *out) {
  json_raw(out, NULL, "\n");
}

JSON_INLINE void json_null(struct buffer *out, const char *key) {
  json_raw(out, key, "null");
}

JSON_INLINE void json_boolean(struct buffer *out, const char *key, bool value) {
  json_raw(out, key, value ? "true" : "false");
}

/* A member that is there only when it is true. */
JSON_INLINE void json_flag(struct buffer *out, const char *key, bool value) {
  if (value)
    json_raw(out, key, "true");
}

JSON_INLINE void json_int(struct buffer *out, const char *key, int64_t value) {
  json_key(out, key);
  append_signed(out, value);
}

JSON_INLINE void json_uint(struct buffer *out, const char *key, uint64_t value) {
  json_key(out, key);
  append_unsigned(out, value);
}

JSON_INLINE void json_bytes(struct buffer *out, const char *key, const char *bytes, size_t length) {
  json_key(out, key);
  json_quote(out, bytes, length);
}

JSON_INLINE void json_buffer(struct buffer *out, const char *key, const struct buffer *text) {
  json_bytes(out, key, text->data, text->length);
}

/* NULL is written as null. */
JSON_INLINE void json_string(struct buffer *out, const char *key, const char *text) {
  if (text)
    json_bytes(out, key, text, strlen(text));
  else
    json_null(out, key);
}

/* A string of uvtrace's own, which needs no escaping. */
JSON_INLINE void json_word(struct buffer *out, const char *key, const char *word) {
  json_raw(out, key, "\"");
  append(out, word);
  append(out, "\"");
}
