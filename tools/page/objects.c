/* What changed among the live objects since the last step that the page keeps. */
#include "page/page.h"
#include "text/words.h"
#include "views/json_facts.h"

struct shown_object {
  uint64_t key;
  int pid;
  struct object_snapshot snapshot;
  uint64_t due;
  bool is_changed, is_known; /* to the page */
  struct buffer name;
  struct shown_object *prev, *next;
  UT_hash_handle hh;
};

static void free_object(struct shown_object *object) {
  buffer_free(&object->name);
  free(object);
}

static void forget(struct changes *changes, struct shown_object *object) {
  if (object->is_changed)
    DL_DELETE(changes->changed, object);
  HASH_DEL(changes->objects, object);
  free_object(object);
}

static bool is_same_state(struct object_snapshot a, struct object_snapshot b) {
  return a.active == b.active && a.referenced == b.referenced && a.closing == b.closing &&
         a.ended == b.ended;
}

void changes_note(struct changes *changes, int pid, const struct batch *batch,
                  const struct line *line) {
  struct object_snapshot snapshot = line->object;
  if (!snapshot.number || (line->type != LINE_CALL && line->type != LINE_CALLBACK) ||
      (line->type == LINE_CALLBACK && line->callback.kind == KIND_WORK))
    return;
  struct shown_object *object;
  uint64_t key = mix(mix((uint64_t)pid, snapshot.type), snapshot.number),
           due = snapshot.type == OBJECT_TIMER ? line->timer_due_ms : 0;
  KEY_FIND(changes->objects, key, object);
  if (snapshot.ended && (!object || !object->is_known)) {
    if (object)
      forget(changes, object);
    return;
  }
  if (!object && HASH_COUNT(changes->objects) >= OBJECTS_SHOWN) {
    changes->has_overflowed = true;
    return;
  }
  if (!object) {
    object = NEW(struct shown_object);
    *object = (struct shown_object){.key = key, .pid = pid};
    KEY_ADD(changes->objects, object);
  } else if (is_same_state(object->snapshot, snapshot) && object->due == due &&
             !object->snapshot.label == !snapshot.label) {
    return;
  }
  object->snapshot = snapshot;
  object->due = due;
  append_snapshot(buffer_clear(&object->name), batch, snapshot);
  if (!object->is_changed)
    DL_APPEND(changes->changed, object);
  object->is_changed = true;
}

static const char *state_of(struct object_snapshot snapshot) {
  return snapshot.ended              ? "ended"
         : is_request(snapshot.type) ? "in flight"
         : snapshot.closing          ? "closing"
         : !snapshot.active          ? "not active"
         : snapshot.referenced       ? "active"
                                     : "active, unreferenced";
}

void append_changes(struct buffer *out, struct changes *changes) {
  if (!changes->changed)
    return;
  json_begin_array(out, "changes");
  while (changes->changed) {
    struct shown_object *object = changes->changed;
    struct object_snapshot snapshot = object->snapshot;
    char id[64];
    snprintf(id, sizeof id, "%d.%u.%llu", object->pid, snapshot.type,
             (unsigned long long)snapshot.number);
    json_begin_object(out, NULL);
    json_word(out, "id", id);
    json_int(out, "pid", object->pid);
    json_uint(out, "loop", snapshot.loop);
    json_word(out, "state", state_of(snapshot));
    json_boolean(out, "holds", snapshot.holds_loop);
    json_buffer(out, "name", &object->name);
    if (object->due && snapshot.active)
      json_int(out, "due",
               (int64_t)(MIN(object->due, INT64_MAX / 1000000) * 1000000 - changes->origin));
    json_end_object(out);
    DL_DELETE(changes->changed, object);
    object->is_changed = false;
    object->is_known = true;
    if (snapshot.ended)
      forget(changes, object);
  }
  json_end_array(out);
}

void changes_free(struct changes *changes) {
  TABLE_DESTROY(changes->objects, free_object);
}
