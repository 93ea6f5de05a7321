/* What changed among the live objects since the last step that the page keeps. */
#include "page/page.h"
#include "text/words.h"
#include "views/json.h"

struct shown_object {
  uint64_t key;
  int pid;
  struct tag tag;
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

void changes_note(struct changes *changes, int pid, const struct batch *batch,
                  const struct line *line) {
  struct tag tag = line->object;
  if (!tag.number || (line->type != LINE_CALL && line->type != LINE_CALLBACK) ||
      (line->type == LINE_CALLBACK && line->kind == KIND_WORK))
    return;
  struct shown_object *object;
  uint64_t key = mix(mix((uint64_t)pid, tag.type), tag.number),
           due = tag.type == OBJECT_TIMER ? line->due : 0;
  KEY_FIND(changes->objects, key, object);
  if (tag.state & TAG_ENDED && (!object || !object->is_known)) {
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
  } else if (object->tag.state == tag.state && object->due == due &&
             !object->tag.label == !tag.label) {
    return;
  }
  object->tag = tag;
  object->due = due;
  append_tag(buffer_clear(&object->name), batch, tag);
  if (!object->is_changed)
    DL_APPEND(changes->changed, object);
  object->is_changed = true;
}

static const char *state_of(struct tag tag) {
  return tag.state & TAG_ENDED       ? "ended"
         : is_request(tag.type)      ? "in flight"
         : tag.state & TAG_CLOSING   ? "closing"
         : !(tag.state & TAG_ACTIVE) ? "not active"
         : tag.state & TAG_REF       ? "active"
                                     : "active, unreferenced";
}

void append_changes(struct buffer *out, struct changes *changes) {
  for (const char *opening = ",\"changes\":["; changes->changed; opening = ",") {
    struct shown_object *object = changes->changed;
    struct tag tag = object->tag;
    append_format(
        out,
        "%s{\"id\":\"%d.%u.%llu\",\"pid\":%d,\"loop\":%u,\"state\":\"%s\",\"holds\":%s,\"name\":",
        opening, object->pid, tag.type, (unsigned long long)tag.number, object->pid, tag.loop,
        state_of(tag), tag.state & TAG_HOLDS_LOOP ? "true" : "false");
    append_json_buffer(out, &object->name);
    if (object->due && tag.state & TAG_ACTIVE)
      append_format(out, ",\"due\":%.0f", (double)object->due * 1e6 - (double)changes->origin);
    append(out, object->next ? "}" : "}]");
    DL_DELETE(changes->changed, object);
    object->is_changed = false;
    object->is_known = true;
    if (tag.state & TAG_ENDED)
      forget(changes, object);
  }
}

void changes_free(struct changes *changes) {
  TABLE_DESTROY(changes->objects, free_object);
}
