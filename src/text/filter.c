/* The filters of `show` and `export`. */
#include "text/filter.h"

bool filter_admits_place(const struct filter *filter, const struct thread *thread) {
  const struct run_span *run = thread->run;
  if (filter->pid && filter->pid != thread->process->pid)
    return false;
  if (!run || !run->in_iteration)
    return !filter->has_range && !filter->phases;
  return (!filter->has_range ||
          (run->iteration >= filter->first && run->iteration <= filter->last)) &&
         (!filter->phases || filter->phases >> step_phase(run->step) & 1);
}

static bool is_named(const struct object *object, const char *name) {
  for (; object; object = object->handle) {
    const char *type = object_type_names[object->type];
    size_t length = strlen(type);
    if (object->label && strcmp(object->label, name) == 0)
      return true;
    if (strncmp(name, type, length) == 0 &&
        (!name[length] ||
         (name[length] == '#' && strtoull(name + length + 1, NULL, 10) == object->number)))
      return true;
  }
  return false;
}

bool filter_admits_slowly(const struct filter *filter, const struct thread *thread,
                          const struct object *object, uint64_t duration) {
  const struct callback_span *callback = current_callback(thread);
  return duration >= filter->min_duration && filter_admits_place(filter, thread) &&
         (!filter->object || is_named(object, filter->object) ||
          (callback && is_named(callback->object, filter->object)));
}
