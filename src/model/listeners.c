/* Keeps the list of views that want each type of event. */
#include "model/internal.h"

void model_listen(struct model *model, const event_handler handlers[EVENT_COUNT], void *view) {
  for (int type = 0; type < EVENT_COUNT; type++) {
    if (!handlers[type])
      continue;
    struct listener *listener = NEW(struct listener);
    *listener = (struct listener){handlers[type], view};
    LL_APPEND(model->listeners[type], listener);
  }
}

unsigned model_add_view(struct model *model, const event_handler handlers[EVENT_COUNT],
                        void *view) {
  unsigned slot = 0;
  while (slot < MODEL_VIEWS && model->views[slot])
    slot++;
  if (slot == MODEL_VIEWS) {
    fputs("uvtrace: this model has more views than MODEL_VIEWS allows\n", stderr);
    abort();
  }
  model->views[slot] = view;
  model->slots_used = MAX(model->slots_used, slot + 1);
  model_listen(model, handlers, view);
  return slot;
}

void model_narrow_calls(struct model *model, enum event_type type, const void *view,
                        unsigned roles) {
  for (struct listener *listener = model->listeners[type]; listener; listener = listener->next)
    if (listener->view == view)
      listener->skipped_roles = ~roles;
}

void listeners_remove(struct model *model, const void *view) {
  for (int type = 0; type < EVENT_COUNT; type++) {
    struct listener *listener, *next;
    LL_FOREACH_SAFE (model->listeners[type], listener, next) {
      if (!view || listener->view == view) {
        LL_DELETE(model->listeners[type], listener);
        free(listener);
      }
    }
  }
}

void model_remove_view(struct model *model, unsigned slot) {
  listeners_remove(model, model->views[slot]);
  model->views[slot] = NULL;
}
