/* Hash tables whose keys are numbers. */
#include "base/memory.h"

typedef struct keyed *__attribute__((may_alias)) any_table;

/* One round leaves evenly spaced addresses in clumps. uthash then stops growing its table for good,
 * and every look-up takes time in proportion to the number of items. */
static inline unsigned hash_of_key(uint64_t key) {
  return (unsigned)mix(mix(0, key), 0);
}

void *table_find(const void *table, uint64_t key) {
  struct keyed *found;
  HASH_FIND_BYHASHVALUE(hh, (struct keyed *)table, &key, sizeof key, hash_of_key(key), found);
  return found;
}

void table_add(void *table_address, void *item) {
  any_table *table = (any_table *)table_address;
  struct keyed *added = item;
  unsigned hash = hash_of_key(added->key);
  HASH_ADD_BYHASHVALUE(hh, *table, key, sizeof(uint64_t), hash, added);
}

void table_remove(void *table_address, void *item) {
  any_table *table = (any_table *)table_address;
  struct keyed *removed = item;
  HASH_DEL(*table, removed);
}
