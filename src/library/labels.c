/* Keeps each name from uvtrace_name for as long as its object lives. */
#include "library/labels.h"

#include "library/guard.h"

struct name {
  uint64_t key; /* the address */
  UT_hash_handle hh;
  uint64_t serial;
  bool is_in_use; /* an object was seen to bear it, so the next one there does not */
  char text[LABEL_MAX + 1];
};

_Atomic uint64_t labels_serial;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* nothing else is locked inside it */
static struct name *names;                               /* in order of serial */

static void forget(uint64_t address) {
  struct name *name;
  KEY_FIND(names, address, name);
  if (!name)
    return;
  KEY_REMOVE(names, name);
  free(name);
  if (!names) {
    labels_serial = 0;
    listener_count_user(-1);
  }
}

void labels_set(const void *address, const char *text) {
  static uint64_t last_serial;
  struct name *name = calloc(1, sizeof *name);
  bool is_added;
  if (!name)
    return;
  name->key = (uintptr_t)address;
  snprintf(name->text, sizeof name->text, "%s", text);
  pthread_mutex_lock(&lock);
  forget(name->key);
  GUARD_MEMORY(is_added, KEY_ADD(names, name));
  /* The listener runs even with no watch, to see the named objects end. */
  if (is_added && !labels_serial)
    listener_count_user(+1);
  if (is_added)
    labels_serial = name->serial = ++last_serial;
  else
    free(name);
  pthread_mutex_unlock(&lock);
}

static void apply_new(struct watch *watch) {
  struct name *name = names ? ELMT_FROM_HH(names->hh.tbl, names->hh.tbl->tail) : NULL;
  for (; name && name->serial > watch->names_serial; name = name->hh.prev)
    name->is_in_use |= model_rename(watch->model, watch->pid, name->key, name->text);
  watch->names_serial = labels_serial;
}

void labels_apply(struct watch *watch) {
  bool has_memory;
  pthread_mutex_lock(&lock);
  GUARD_MEMORY(has_memory, apply_new(watch));
  pthread_mutex_unlock(&lock);
  if (!has_memory)
    out_of_memory();
}

static uint64_t address_made_by(const struct record *record) {
  enum role role = apis[record->flags & CALL_API_MASK].role;
  return role == ROLE_INIT        ? record->call.handle
         : role == ROLE_REQUEST   ? record->call.request
         : role == ROLE_LOOP_INIT ? record->call.loop
                                  : 0;
}

void labels_before_record(struct watch *watch, const struct record *record) {
  uint64_t address = record->type == RECORD_CALL ? address_made_by(record) : 0;
  char text[LABEL_MAX + 1] = "";
  struct name *name;
  if (!address)
    return;
  pthread_mutex_lock(&lock);
  KEY_FIND(names, address, name);
  if (name && name->is_in_use) {
    forget(address);
  } else if (name) {
    memcpy(text, name->text, sizeof text);
    name->is_in_use = true;
  }
  pthread_mutex_unlock(&lock);
  if (*text && watch)
    feed_record(watch, thread_id(),
                (struct record){.type = RECORD_LABEL,
                                .length = (uint16_t)strlen(text),
                                .label.object = address},
                text);
}

void labels_after_record(const struct record *record) {
  enum kind kind = record->flags & ENTER_KIND_MASK;
  if (record->type != RECORD_ENTER || runs_on_worker(kind) ||
      (kind != KIND_CLOSE && !is_request(kinds[kind].object)))
    return;
  pthread_mutex_lock(&lock);
  forget(record->enter.object);
  pthread_mutex_unlock(&lock);
}
