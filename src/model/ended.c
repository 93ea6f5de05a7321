/* Remembers the objects that ended last. A program that goes on using one is then shown using that
 * object, and not a new one that it never made. None is kept while another lives at its address. */
#include "model/internal.h"

enum { ENDED_KEPT = 512 };

static struct object **place_of(const struct process *process, uint64_t address) {
  return &process->ended[mix(0, address) % ENDED_KEPT];
}

void ended_keep(struct process *process, struct object *object) {
  if (!process->ended)
    process->ended = (struct object **)allocate(ENDED_KEPT * sizeof(struct object *));
  struct object **place = place_of(process, object->key);
  object_release(*place);
  *place = object;
}

struct object *ended_take(struct process *process, uint64_t address) {
  struct object **place = process->ended ? place_of(process, address) : NULL;
  struct object *object = place && *place && (*place)->key == address ? *place : NULL;
  if (object)
    *place = NULL;
  return object;
}

struct object *ended_find(const struct model *model, uint64_t address) {
  const struct process *process = model->thread->process;
  struct object *object = process->ended ? *place_of(process, address) : NULL;
  return object && object->key == address ? object : NULL;
}

void ended_free(struct process *process) {
  for (size_t i = 0; process->ended && i < ENDED_KEPT; i++)
    object_release(process->ended[i]);
  free((void *)process->ended);
  loop_release(process->closed_loop);
}
