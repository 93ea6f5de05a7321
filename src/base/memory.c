/* Allocation and hash tables for everything outside the probe. */
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

static void *checked(void *memory) {
  if (!memory)
    out_of_memory();
  return memory;
}

void *allocate(size_t size) {
  return checked(calloc(1, size ? size : 1));
}

void *resize(void *memory, size_t size) {
  return checked(realloc(memory, size));
}

char *copy_text(const char *text, size_t length) {
  char *copy = resize(NULL, length + 1);
  if (length)
    memcpy(copy, text, length);
  copy[length] = '\0';
  return copy;
}

char *format_text(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return checked(length < 0 ? NULL : text);
}

void *grow_to(void *items, size_t *count, size_t index, size_t item_size) {
  size_t wanted = MAX(index + 1, 2 * *count);
  items = resize(items, wanted * item_size);
  memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
  *count = wanted;
  return items;
}

uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t length) {
  const unsigned char *at = bytes;
  size_t left = length;
  uint64_t word;
  for (; left >= sizeof word; left -= sizeof word, at += sizeof word) {
    memcpy(&word, at, sizeof word);
    hash = mix(hash, word);
  }
  if (left) {
    for (word = 0; left > 0; left--)
      word = word << 8 | at[left - 1];
    hash = mix(hash, word);
  }
  return mix(hash, length);
}
