/* Small collections of bounded size, for the page's data. */
#pragma once

#include "base/buffer.h"

/* A JSON array in which each value stands once, so that others can refer to it by its place. */
struct list {
  struct list_entry *entries;
  struct buffer json;
};

unsigned list_add(struct list *list, const struct buffer *value);
void list_finish(struct list *list, struct buffer *out, const char *key); /* and frees it */

/* Appends values that are JSON already as an array, and frees them. */
void move_to_array(struct buffer *out, const char *key, struct buffer *values);

/* A string member, cut short with "..." if it is longer than `most` bytes. */
void json_shortened(struct buffer *out, const char *key, const struct buffer *text, size_t most);

/* Keeps the items with the highest rank in an array, the highest first. Each must begin with its
 * rank, a uint64_t. Afterwards `*item` is whichever did not fit, if this returns true. */
#define KEEP_HIGHEST(items, count, item) \
  keep_highest(items, count, COUNT_OF(items), sizeof *(items), item)
bool keep_highest(void *items, size_t *count, size_t most, size_t size, void *item);
