/* The list of watches: finding, locking, beginning and ending one. */
#include "library/watch.h"

struct watch *_Atomic watches;

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER; /* never held while hooks run */

void listener_count_user(int change) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static int users;
  pthread_mutex_lock(&lock);
  if (users == 0 || users + change == 0)
    probe_link->set_listener(change > 0 ? listen_to_probe : NULL);
  users += change;
  pthread_mutex_unlock(&lock);
}

struct watch *watch_find(const uv_loop_t *loop) {
  struct watch *watch = watches;
  while (watch && watch->loop != loop)
    watch = watch->next;
  return watch;
}

static void finish_printing(void) {
  for (struct watch *watch = watches; watch; watch = watch->next) {
    if (pthread_mutex_trylock(&watch->lock) != 0)
      continue;
    watch_set_stream(watch, NULL);
    pthread_mutex_unlock(&watch->lock);
  }
}

static struct watch *add_watch(void) {
  struct watch *watch = calloc(1, sizeof *watch);
  if (!watch || (!watches && (pthread_atfork(NULL, NULL, forget_thread_id) != 0 ||
                              atexit(finish_printing) != 0))) {
    free(watch);
    return NULL;
  }
  watch->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  watch->next = watches;
  watches = watch;
  return watch;
}

static struct watch *begin_watch(const uv_loop_t *loop) {
  struct watch *watch = watch_find(NULL);
  if (!watch && !(watch = add_watch()))
    return NULL;
  memset(&watch->carried, 0, sizeof watch->carried);
  watch->is_closed = false;
  hooks_prepare(watch, loop);
  sends_take(&watch->sends); /* any that came too late for the last loop */
  if (!watch_begin_model(watch, loop))
    return NULL;
  watch->loop = loop;
  listener_count_user(+1);
  return watch;
}

static void end_watch(struct watch *watch) {
  watch->hook_count = 0;
  watch_set_stream(watch, NULL);
  watch_end_model(watch);
  pthread_mutex_lock(&list_lock);
  watch->loop = NULL;
  listener_count_user(-1);
  pthread_mutex_unlock(&list_lock);
}

struct watch *watch_lock(const uv_loop_t *loop, bool create) {
  if (feeder.busy_watch && feeder.busy_watch->loop == loop)
    return feeder.busy_watch;
  for (;;) {
    pthread_mutex_lock(&list_lock);
    struct watch *watch = watch_find(loop);
    if (!watch && create)
      watch = begin_watch(loop);
    pthread_mutex_unlock(&list_lock);
    if (!watch)
      return NULL;
    pthread_mutex_lock(&watch->lock);
    watch->turn++;
    if (watch->loop == loop)
      return watch;
    pthread_mutex_unlock(&watch->lock);
  }
}

void watch_tidy(struct watch *watch) {
  size_t kept = 0;
  for (size_t i = 0; i < watch->hook_count; i++)
    if (watch->hooks[i].cb)
      watch->hooks[kept++] = watch->hooks[i];
  watch->hook_count = kept;
  watch->needs_tidying = false;
  watch->turn++;
  if (watch->out != watch->wanted_out)
    watch_set_stream(watch, watch->wanted_out);
  if (watch->is_closed || (!kept && !watch->out))
    end_watch(watch);
}
