/* Passes on what `uvtrace inspect` saw from outside, with its addresses looked up. */
#include "model/internal.h"

void seen_add(struct model *model, const struct record *record, const char *text) {
  struct thread *thread = model->thread;
  /* All of these records begin with the same three fields. */
  struct seen seen = {.record = record,
                      .loop = loop_at(model, record->seen_loop.loop),
                      .object = object_find(model, record->seen_loop.object),
                      .function = code_of(model, record->seen_loop.function),
                      .stack = thread->stack,
                      .text = {record->length ? text : "", record->length}};
  enum event_type event = EVENT_SEEN_HANDLE + (record->type - RECORD_SEEN_HANDLE);
  thread->progressed_at = 0; /* its calls are not recorded, so its silence means nothing */
  EMIT(model, event, .seen = &seen);
  free(thread->stack);
  thread->stack = NULL;
}
