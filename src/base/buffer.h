/* A growing string, and the ways in which uvtrace writes numbers and untrusted text into one. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdio.h>

/* Inline, a constant text is copied with no call at all. A build for size does without that. */
#ifdef __OPTIMIZE_SIZE__
#define APPEND_INLINE static inline
#else
#define APPEND_INLINE static inline __attribute__((always_inline))
#endif

struct buffer {
  char *data;
  size_t length, capacity;
};

void buffer_grow(struct buffer *buffer, size_t more);
void buffer_free(struct buffer *buffer);

/* Makes room for `more` bytes and a terminator, and returns where they go. */
APPEND_INLINE char *buffer_room(struct buffer *buffer, size_t more) {
  if (__builtin_expect(buffer->capacity - buffer->length <= more, 0))
    buffer_grow(buffer, more);
  return buffer->data + buffer->length;
}

APPEND_INLINE void append_bytes(struct buffer *buffer, const void *bytes, size_t length) {
  char *at = buffer_room(buffer, length);
  buffer->length += length;
  if (length)
    memcpy(at, bytes, length);
}

APPEND_INLINE void append(struct buffer *buffer, const char *text) {
  append_bytes(buffer, text, strlen(text));
}

static inline const char *buffer_text(struct buffer *buffer) {
  *buffer_room(buffer, 0) = '\0';
  return buffer->data;
}

static inline struct buffer *buffer_clear(struct buffer *buffer) {
  buffer->length = 0;
  return buffer;
}

APPEND_INLINE void append_spaces(struct buffer *buffer, size_t count) {
  enum { STEP = 16 }; /* constant sizes need no call */
  char *at = buffer_room(buffer, count + STEP);
  buffer->length += count;
  for (size_t i = 0; i < count; i += STEP)
    memcpy(at + i, "                ", STEP);
}

/* A short text is copied with what follows it, since a copy of constant size needs no call. */
APPEND_INLINE void append_buffer(struct buffer *buffer, const struct buffer *text) {
  enum { SHORT_TEXT = 32 };
  if (text->length > SHORT_TEXT || text->capacity < SHORT_TEXT) {
    append_bytes(buffer, text->data, text->length);
    return;
  }
  char *at = buffer_room(buffer, SHORT_TEXT);
  buffer->length += text->length;
  memcpy(at, text->data, SHORT_TEXT);
}

void buffer_write(struct buffer *buffer, FILE *out); /* and clears it */

void append_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void append_unsigned(struct buffer *buffer, uint64_t number);
void append_signed(struct buffer *buffer, int64_t number);
void append_count(struct buffer *buffer, uint64_t number);                    /* 1,234,567 */
void append_plural(struct buffer *buffer, uint64_t number, const char *noun); /* 2 events */
void append_duration(struct buffer *buffer, uint64_t ns);                     /* 40 ns, 2.3 s */

/* Control characters and invalid UTF-8 become \xNN, so the text cannot steer a terminal. */
void append_visible(struct buffer *buffer, const char *text, size_t length);

__attribute__((nonnull)) static inline void append_safe(struct buffer *buffer, const char *text) {
  append_visible(buffer, text, strlen(text));
}

static inline bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t utf8_length(const char *text, size_t available);

/* Whether each byte takes one column: there is no escape, and nothing but ASCII. It may say no to
 * other control characters too. */
bool is_one_byte_a_column(const char *text, size_t length);

/* Pads the line that began at `start` to `column` characters, with at least two spaces. */
void pad_to(struct buffer *buffer, size_t start, size_t column);
