/* Small collections of bounded size, for the page's data. */
#include "page/list.h"

#include "base/json.h"

struct list_entry {
  uint64_t key;
  UT_hash_handle hh;
  unsigned index;
};

unsigned list_add(struct list *list, const struct buffer *value) {
  struct list_entry *entry;
  uint64_t key = mix_bytes(0, value->data, value->length);
  KEY_FIND(list->entries, key, entry);
  if (!entry) {
    entry = NEW(struct list_entry);
    *entry = (struct list_entry){.key = key, .index = HASH_COUNT(list->entries)};
    KEY_ADD(list->entries, entry);
    json_key(&list->json, NULL);
    append_bytes(&list->json, value->data, value->length);
  }
  return entry->index;
}

void list_finish(struct list *list, struct buffer *out, const char *key) {
  move_to_array(out, key, &list->json);
  TABLE_DESTROY(list->entries, free);
}

void move_to_array(struct buffer *out, const char *key, struct buffer *values) {
  json_begin_array(out, key);
  append_bytes(out, values->data, values->length);
  json_end_array(out);
  buffer_free(values);
}

void json_shortened(struct buffer *out, const char *key, const struct buffer *text, size_t most) {
  size_t length = MIN(text->length, most);
  while (length && length < text->length && (text->data[length] & 0xc0) == 0x80)
    length--; /* to the start of a UTF-8 character */
  json_bytes(out, key, text->data, length);
  if (length < text->length) {
    out->length--;
    append(out, "...\"");
  }
}

static uint64_t rank_of(const void *item) {
  return *(const uint64_t *)item;
}

bool keep_highest(void *items, size_t *count, size_t most, size_t size, void *item) {
  char *bytes = items;
  size_t place = *count;
  while (place && rank_of(item) > rank_of(bytes + (place - 1) * size))
    place--;
  if (place == most)
    return true;
  bool is_full = *count == most;
  *count += !is_full;
  char *last = memcpy(allocate(size), bytes + (*count - 1) * size, size);
  memmove(bytes + (place + 1) * size, bytes + place * size, (*count - 1 - place) * size);
  memcpy(bytes + place * size, item, size);
  memcpy(item, last, size);
  free(last);
  return is_full;
}
