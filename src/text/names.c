/* The name of a handle or request, such as timer#2. Nearly every line and event has one. */
#include "text/words.h"

void append_name(struct buffer *out, enum object_type type, uint64_t number, const char *label) {
#define X(id, name) {name "#", sizeof(name)},
  static const struct {
    char text[15];
    uint8_t length;
  } beginnings[OBJECT_COUNT] = {OBJECT_MAP(X)};
#undef X
  if (label) {
    append_safe(out, label);
    return;
  }
  memcpy(buffer_room(out, sizeof *beginnings), &beginnings[type],
         sizeof *beginnings); /* needs no call */
  out->length += beginnings[type].length;
  append_unsigned(out, number);
}

void append_object(struct buffer *out, const struct object *object) {
  append_name(out, object->type, object->number, object->label);
}
