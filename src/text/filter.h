/* The filters of `show` and `export`. */
#pragma once

#include "model/model.h"

struct filter {
  bool is_set;
  unsigned phases; /* a bit for each uvtrace_phase; 0 for all */
  const char *object;
  bool has_range;
  uint64_t first, last;
  uint64_t min_duration;
  int pid;
};

/* Whether the thread is in a process, an iteration and a phase that are asked for. */
bool filter_admits_place(const struct filter *filter, const struct thread *thread);

/* Whether something that the thread does now is asked for. What happens in an object's callback
 * counts as that object's, and so do the requests on a stream. */
bool filter_admits_slowly(const struct filter *filter, const struct thread *thread,
                          const struct object *object, uint64_t duration);

static inline bool filter_admits(const struct filter *filter, const struct thread *thread,
                                 const struct object *object, uint64_t duration) {
  return !filter->is_set || filter_admits_slowly(filter, thread, object, duration);
}
