/* Works out in which phase and callback a look found a loop.
 *
 * The function that uv_run has called gives the phase. The callback is the outermost function
 * inside that which a handle has as its callback, or which is not libuv's own. */
#include "inspect/internal.h"

/* The handles that have one callback, or that have any callback in one phase. */
struct callback_use {
  uint64_t key;
  UT_hash_handle hh;
  const struct found_handle *first;
  bool has_others, has_other_callbacks;
};

static uint64_t use_key(uint64_t callback, enum step step) {
  return callback << 8 | step;
}

static void add_use(struct found_loop *loop, uint64_t callback, const struct found_handle *handle) {
  struct callback_use *use;
  KEY_FIND_OR_ADD(loop->callbacks, use_key(callback, kinds[handle->kind].step), use);
  use->has_others |= use->first != NULL;
  use->first = use->first ? use->first : handle;
  use->has_other_callbacks |= use->first->callback != handle->callback;
}

void positions_prepare(struct found_loop *loop) {
  for (const struct found_handle *handle = loop->handles; handle; handle = handle->hh.next) {
    if (handle->callback && !(handle->flags & SEEN_INTERNAL)) {
      add_use(loop, handle->callback, handle);
      add_use(loop, 0, handle);
    }
  }
}

void positions_free(struct found_loop *loop) {
  TABLE_DESTROY(loop->callbacks, free);
}

/* With no phase known, the callback must belong to just one. */
static const struct callback_use *find_use(const struct found_loop *loop, uint64_t callback,
                                           enum step known) {
  struct callback_use *found = NULL, *use;
  for (enum step step = 0; step < STEP_NONE; step++) {
    KEY_FIND(loop->callbacks, use_key(callback, step), use);
    if (use && step == known)
      return use;
    if (use && found)
      return NULL;
    found = known == STEP_NONE && use ? use : found;
  }
  return found;
}

/* Of several with this callback, the one to which the stack points, if that is just one. */
static uint64_t find_handle(const struct found_loop *loop, const struct look *look,
                            const struct callback_use *use) {
  const uint64_t *words;
  uint64_t found = 0;
  size_t count = look_words(look, &words);
  if (!use->has_others)
    return use->first->key;
  for (size_t i = 0; i < count + ARCH_REGISTER_COUNT; i++) {
    struct found_handle *handle;
    KEY_FIND(loop->handles, i < count ? words[i] : look->sample->registers[i - count], handle);
    if (!handle || handle->callback != use->first->callback || handle->key == found)
      continue;
    if (found)
      return 0;
    found = handle->key;
  }
  return found;
}

/* Returns whether the function is known to be none of libuv's, the probe's or the C library's. */
static bool is_foreign(const struct function *function, const struct function *run) {
  return !function->is_libuvs && !function->is_probes && !function->is_systems &&
         (function->has_name || function->module != run->module);
}

static void find_phase(struct inspection *inspection, const struct look *look, size_t run,
                       struct position *position) {
  const struct function *called = function_of_frame(inspection, look, run - 1);
  const struct function *caller = function_of_frame(inspection, look, run);
  /* The function that works out poll's timeout reads the timers too, but calls nothing. */
  if (called->step != STEP_NONE && called->module == caller->module &&
      (run > 1 || !called->is_step_inferred || called->step != STEP_TIMERS)) {
    position->step = called->step;
    position->is_step_inferred = called->is_step_inferred;
    return;
  }
  /* The compiler merges the closing phase into uv_run, which then calls close callbacks itself. */
  size_t inner = run - 1;
  while (inner && function_of_frame(inspection, look, inner)->is_probes)
    inner--;
  position->is_step_inferred = true;
  if (is_foreign(function_of_frame(inspection, look, inner), caller))
    position->step = STEP_CLOSING;
}

/* These phases call nothing but their handles' callbacks. */
static bool is_simple_phase(enum step step) {
  return step == STEP_TIMERS || step == STEP_IDLE || step == STEP_PREPARE || step == STEP_CHECK;
}

static void find_callback(struct inspection *inspection, const struct found_loop *loop,
                          const struct look *look, size_t run, bool is_current,
                          struct position *position) {
  const struct function *caller = function_of_frame(inspection, look, run);
  for (size_t frame = run; frame-- > 0;) {
    const struct function *function = function_of_frame(inspection, look, frame);
    bool is_outside = is_foreign(function, caller);
    const struct callback_use *use =
        function->key ? find_use(loop, function->key,
                                 position->is_step_inferred && position->step == STEP_CLOSING
                                     ? STEP_NONE
                                     : position->step)
                      : NULL;
    /* A callback that ends in a jump leaves no frame. It is known if its phase has no other. */
    if (!use && is_current && is_simple_phase(position->step) &&
        (is_outside || function->is_systems || frame + 3 < run)) {
      use = find_use(loop, 0, position->step);
      use = use && !use->has_other_callbacks ? use : NULL;
    }
    if (use) {
      position->callback = use->first->callback;
      position->handle = find_handle(loop, look, use);
      position->step = kinds[use->first->kind].step;
      return;
    }
    if (is_outside) {
      position->callback = function->key;
      return;
    }
  }
}

struct position position_of(struct inspection *inspection, const struct found_loop *loop,
                            const struct look *look, bool is_current) {
  struct position position = {ACTIVITY_OUTSIDE, STEP_NONE};
  const struct look *whole = look->same_as ? look->same_as : look;
  size_t index = whole->run_count;
  while (index && whole->runs[index - 1].loop != loop)
    index--;
  if (index && index == whole->run_count && is_in_epoll(look) &&
      loop->copy.backend_fd == (int)look->call.arguments[0])
    return (struct position){ACTIVITY_WAITING, STEP_POLL};
  if (!index) {
    position.activity = look_is_whole(inspection, whole) ? ACTIVITY_OUTSIDE : ACTIVITY_UNKNOWN;
    return position;
  }
  position.activity = ACTIVITY_WORKING;
  size_t run = whole->runs[index - 1].frame;
  if (run) {
    find_phase(inspection, whole, run, &position);
    find_callback(inspection, loop, whole, run, is_current, &position);
  }
  return position;
}
