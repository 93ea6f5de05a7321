/* Begins and ends a watch's model. A new one is told what the loop holds already. */
#include "library/guard.h"
#include "library/labels.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <unistd.h>

static bool find_module(void *context, int pid, uint64_t address, struct place *place) {
  struct watch *watch = context;
  struct dl_find_object found;
  if (_dl_find_object((void *)address, &found) == 0)
    namer_add_module(watch->namer, (uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end,
                     found.dlfo_link_map->l_addr, found.dlfo_link_map->l_name);
  return false;
}

static void seed(struct watch *watch, struct record record) {
  record.time = monotonic_ns();
  feed_record(watch, thread_id(), record, NULL);
}

static void seed_handle(struct watch *watch, const uv_handle_t *handle) {
  const uv_timer_t *timer = handle->type == UV_TIMER ? (const uv_timer_t *)handle : NULL;
  seed(watch, (struct record){.type = RECORD_SAVED_OBJECT,
                              .flags = (handle->flags & HANDLE_ACTIVE ? SAVED_ACTIVE : 0) |
                                       (handle->flags & HANDLE_REF ? SAVED_REF : 0) |
                                       (handle->flags & HANDLE_CLOSING ? SAVED_CLOSING : 0),
                              .saved_object = {.address = (uintptr_t)handle,
                                               .loop = (uintptr_t)handle->loop,
                                               .type = handle->type,
                                               .due = timer ? timer->timeout : 0,
                                               .repeat = timer ? timer->repeat : 0}});
}

/* The list is read directly, because a uv_walk would show up in a recording. */
static void seed_loop(struct watch *watch, const uv_loop_t *loop) {
  unsigned version = probe_link->libuv_version();
  const struct run *run = probe_link->find_run(loop);
  seed(watch, (struct record){.type = RECORD_LIBUV, .libuv.version = version});
  seed(watch, (struct record){.type = RECORD_SAVED_LOOP,
                              .flags = probe_link->is_default_loop(loop) ? SAVED_DEFAULT : 0,
                              .saved_loop = {(uintptr_t)loop, 1, watch->carried.iterations}});
  for (int type = 0; type < OBJECT_COUNT; type++)
    seed(watch, (struct record){.type = RECORD_SAVED_COUNT,
                                .flags = (uint16_t)type,
                                .saved_count.count = watch->carried.counts[type]});
  const char *first;
  memcpy((void *)&first, (const void *)&loop->handle_queue, sizeof first);
  for (const char *node = first; node && node != (const char *)&loop->handle_queue;
       node = *(const char *const *)node) {
    const uv_handle_t *handle = (const uv_handle_t *)(node - offsetof(uv_handle_t, handle_queue));
    if (!(handle->flags & HANDLE_INTERNAL))
      seed_handle(watch, handle);
  }
  labels_apply(watch);
  if (run) {
    int cursor = order_find(order_of_libuv(version, run->mode), 0, run->step);
    seed(watch, (struct record){.type = RECORD_SAVED_RUN,
                                .depth = run->depth,
                                .flags = SAVED_IN_ITERATION,
                                .saved_run = {(uintptr_t)loop, run->mode, 0,
                                              watch->carried.iterations + 1, (uint64_t)cursor}});
  }
}

static void begin_text(struct watch *watch) {
  struct text_options options = {.lines.eager = true, .colour = wants_colour(watch->out)};
  watch->text = text_new(watch->model, watch->out, options);
}

static void end_text(struct watch *watch) {
  if (!watch->text)
    return;
  struct text *text = watch->text;
  watch->text = NULL;
  text_free(text);
  fflush(watch->out);
}

static void begin_model(struct watch *watch, const uv_loop_t *loop) {
  watch->pid = getpid();
  watch->tid = 0;
  watch->names_serial = 0;
  watch->model = model_new();
  watch->namer = namer_new((struct record_sink){model_add_record, watch->model},
                           (struct namer_hooks){find_module, NULL, watch});
  namer_select(watch->namer, 0);
  seed_loop(watch, loop);
  model_listen(watch->model, hook_handlers, watch);
  if (watch->out)
    begin_text(watch);
}

bool watch_begin_model(struct watch *watch, const uv_loop_t *loop) {
  bool has_memory;
  GUARD_MEMORY(has_memory, begin_model(watch, loop));
  if (!has_memory)
    watch_end_model(watch);
  else if (watch->out && watch->carried.lost)
    fprintf(watch->out, "uvtrace ran out of memory, and lost %llu events here\n",
            (unsigned long long)watch->carried.lost);
  if (has_memory)
    watch->carried.lost = watch->carried.retry_at = 0;
  return has_memory;
}

static void change_stream(struct watch *watch, FILE *out) {
  end_text(watch);
  watch->out = out;
  if (out && watch->model)
    begin_text(watch);
}

bool watch_set_stream(struct watch *watch, FILE *out) {
  bool has_memory;
  struct watch *outer = feeder.busy_watch;
  feeder.busy_watch = watch;
  GUARD_MEMORY(has_memory, change_stream(watch, out));
  feeder.busy_watch = outer;
  watch->out = watch->wanted_out = out;
  if (!has_memory)
    watch_abandon_model(watch);
  return has_memory;
}

/* It does not wait for the lock: the caller may hold the stream's, which the lock's owner needs. */
void watch_flush_before(struct watch *watch, const FILE *file) {
  bool has_memory = true;
  if (feeder.busy_watch || pthread_mutex_trylock(&watch->lock) != 0)
    return;
  int error = errno;
  feeder.busy_watch = watch;
  if (watch->text && (file == watch->out || file == stdout || file == stderr))
    GUARD_MEMORY(has_memory, text_flush(watch->text));
  if (!has_memory)
    watch_abandon_model(watch);
  feeder.busy_watch = NULL;
  errno = error;
  pthread_mutex_unlock(&watch->lock);
}

void watch_abandon_model(struct watch *watch) {
  const struct process *process = watch->model ? watch->model->processes : NULL;
  if (process)
    memcpy(watch->carried.counts, process->counts, sizeof process->counts);
  if (process && process->loops)
    watch->carried.iterations = process->loops->iterations;
  watch_end_model(watch);
}

/* Freeing can need memory too. What cannot be freed then is left. */
void watch_end_model(struct watch *watch) {
  __attribute__((unused)) bool is_freed;
  GUARD_MEMORY(is_freed, end_text(watch));
  if (watch->model)
    GUARD_MEMORY(is_freed, model_free(watch->model));
  if (watch->namer)
    namer_free(watch->namer);
  watch->model = NULL;
  watch->namer = NULL;
}
