/* Where views keep their own data about a thing in the model. */
#pragma once

enum { MODEL_VIEWS = 24 };

/* One pointer for each view, at the slot that model_add_view gave it. The model never reads them.
 */
struct view_data {
  void *slots[MODEL_VIEWS];
};

/* Takes const data, because a view's own pointer is no part of what the model says. */
static inline void **view_slot(const struct view_data *data, unsigned slot) {
  return (void **)&data->slots[slot];
}

/* A view's pointer in a process, thread, loop, object or span. It can be assigned to. */
#define VIEW_DATA(thing, slot) (*view_slot(&(thing)->view_data, slot))
