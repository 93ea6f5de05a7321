/* Allocation and hash tables for everything outside the probe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Called when an allocation fails. The tools stop there, and the library jumps back to its entry.
 */
_Noreturn void out_of_memory(void);

void *allocate(size_t size); /* zeroed */
void *resize(void *memory, size_t size);
char *copy_text(const char *text, size_t length);
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Grows a zero-filled array of `*count` items until it has one at `index`. */
void *grow_to(void *items, size_t *count, size_t index, size_t item_size);

#define NEW(type) ((type *)allocate(sizeof(type)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define ITEM_AT(items, count, index) \
  (&((index) < (count) ? (items) \
                       : ((items) = grow_to(items, &(count), index, sizeof *(items))))[index])

static inline uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ hash >> 29;
}

uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t length);

/* uthash then leaves its table whole, so that it can still be freed. */
#define HASH_NONFATAL_OOM 1
#define uthash_nonfatal_oom(item) out_of_memory()

#include <sys/param.h>
#include <uthash.h>
#include <utlist.h>

/* The items of a table begin with these two members. Functions then serve all types of item, where
 * uthash's own macros would put a kilobyte of code wherever they are used. */
struct __attribute__((may_alias)) keyed {
  uint64_t key;
  UT_hash_handle hh;
};

void *table_find(const void *table, uint64_t key);
void table_add(void *table_address, void *item);
void table_remove(void *table_address, void *item);

#define ASSERT_KEYED(table) \
  _Static_assert(offsetof(__typeof__(*(table)), key) == offsetof(struct keyed, key) && \
                     offsetof(__typeof__(*(table)), hh) == offsetof(struct keyed, hh), \
                 "an item must begin like a struct keyed")

#define KEY_FIND(table, value, found) ((found) = (__typeof__(table))table_find(table, value))
#define KEY_ADD(table, item) \
  do { \
    ASSERT_KEYED(table); \
    table_add((void *)&(table), item); \
  } while (0)
#define KEY_REMOVE(table, item) table_remove((void *)&(table), item)

/* A new item is zero but for its key. */
#define KEY_FIND_OR_ADD(table, value, item) \
  do { \
    KEY_FIND(table, value, item); \
    if (!(item)) { \
      (item) = allocate(sizeof *(item)); \
      (item)->key = (value); \
      KEY_ADD(table, item); \
    } \
  } while (0)

/* Empties a table, and passes each item to `destroy`. */
#define TABLE_DESTROY(table, destroy) \
  do { \
    __typeof__(table) item_ = (table), next_; \
    HASH_CLEAR(hh, table); \
    for (; item_; item_ = next_) { \
      next_ = item_->hh.next; \
      destroy(item_); \
    } \
  } while (0)
