/* Finds the objects that a HAZARD record speaks of. */
#include "model/internal.h"

void hazard_add(struct model *model, const struct record *record) {
  struct thread *thread = model->thread;
  struct hazard hazard = {.type = record->flags & HAZARD_TYPE_MASK,
                          .flags = record->flags & ~HAZARD_TYPE_MASK,
                          .site = code_of(model, record->hazard.site),
                          .other = record->hazard.other,
                          .value = record->hazard.value};
  if (hazard.flags & HAZARD_OF_LOOP) {
    struct loop *loop;
    KEY_FIND(thread->process->loops, record->hazard.object, loop);
    hazard.loop = loop;
  } else {
    hazard.object = object_find(model, record->hazard.object);
    if (!hazard.object)
      hazard.object = ended_find(model, record->hazard.object);
    hazard.loop = hazard.object ? hazard.object->loop : NULL;
  }
  if (hazard.type < HAZARD_TYPE_COUNT)
    EMIT(model, EVENT_HAZARD, .hazard = &hazard);
  stack_attach(thread, NULL);
}
