/* Gives each watched loop a model of its own, fed straight from the probe. */
#include "library/watch.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

enum { SEND_FREE, SEND_WRITING, SEND_READY };

static struct watch *_Atomic watches;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER; /* never held while hooks run */
static unsigned watch_count;
static struct name {
  uint64_t key;
  char text[LABEL_MAX + 1];
  UT_hash_handle hh;
} * names; /* given so far, for watches that begin later */

static _Thread_local int own_tid __attribute__((tls_model("initial-exec")));
static _Thread_local bool in_hook __attribute__((tls_model("initial-exec")));

static int thread_id(void) {
  return own_tid ? own_tid : (own_tid = gettid());
}

static void feed(struct watch *watch, int tid, struct record *record, const char *text) {
  if (watch->tid != tid) {
    watch->tid = tid;
    model_add_record(
        watch->model,
        &(struct record){.type = RECORD_THREAD, .thread = {(uint64_t)watch->pid, (uint64_t)tid}},
        NULL);
  }
  namer_add_record(watch->namer, record, text);
}

static void keep_send(struct watch *watch, const struct record *record) {
  for (struct send *send = watch->sends; send < watch->sends + SENDS_KEPT; send++) {
    int expected = SEND_FREE;
    if (atomic_compare_exchange_strong(&send->state, &expected, SEND_WRITING)) {
      memcpy(&send->record, record, record_size(RECORD_CALL, 0));
      send->record.time = monotonic_ns();
      send->tid = thread_id();
      send->state = SEND_READY;
      break;
    }
  }
  watch->send_count++;
}

static void feed_sends(struct watch *watch) {
  if (!watch->send_count)
    return;
  atomic_exchange(&watch->send_count, 0);
  for (struct send *send = watch->sends; send < watch->sends + SENDS_KEPT; send++) {
    if (send->state != SEND_READY)
      continue;
    send->record.depth = UINT16_MAX; /* inside whatever that thread has open by now */
    feed(watch, send->tid, &send->record, NULL);
    feed(watch, send->tid, &(struct record){.type = RECORD_RETURN, .depth = UINT16_MAX}, NULL);
    send->state = SEND_FREE;
  }
}

static void feed_locked(struct watch *watch, const struct record *original, const char *text,
                        uint64_t time) {
  struct record record;
  memcpy(&record, original, record_size(original->type, 0));
  record.time = time;
  in_hook = watch->is_busy = true;
  feed_sends(watch);
  feed(watch, thread_id(), &record, text);
  in_hook = watch->is_busy = false;
}

static bool is_send(const struct record *record) {
  return record->type == RECORD_CALL
             ? (record->flags & CALL_API_MASK) == API_uv_async_send
             : record->type == RECORD_RETURN && record->flags & RETURN_OF_SEND;
}

static void hand_out(const uv_loop_t *loop, const struct record *record, const char *text,
                     uint64_t time) {
  bool is_for_all = record->type == RECORD_LABEL || record->type == RECORD_NOTICE ||
                    (record->type == RECORD_MARK && !loop);
  if ((is_send(record) ? record->type == RECORD_RETURN : in_hook) || (!loop && !is_for_all))
    return;

  for (struct watch *watch = watches; watch; watch = watch->next) {
    const uv_loop_t *watched = watch->loop;
    if (!watched || (watched != loop && !is_for_all))
      continue;
    if (is_send(record)) {
      keep_send(watch, record);
      continue;
    }
    pthread_mutex_lock(&watch->lock);
    if (watch->loop == watched)
      feed_locked(watch, record, text, time);
    watch_unlock(watch);
  }
}

extern void __tsan_init(void) __attribute__((weak));

/* ThreadSanitizer sees no locks inside its own epoll_wait, which is where a wait is recorded, and
 * would report races in every hook. Under it, waits are handed out with the thread's next record.
 */
static void tap_under_tsan(const uv_loop_t *loop, const struct record *record, const char *text) {
  static _Thread_local struct {
    const uv_loop_t *loop;
    struct record *records;
    size_t count, capacity;
  } waits;
  if (record->type == RECORD_WAIT || record->type == RECORD_WAKE) {
    struct record *kept = ITEM_AT(waits.records, waits.capacity, waits.count);
    memcpy(kept, record, record_size(record->type, 0));
    kept->time = monotonic_ns();
    waits.loop = loop;
    waits.count++;
    return;
  }
  if (waits.count && !is_send(record)) {
    __typeof__(waits) taken = waits;
    memset(&waits, 0, sizeof waits);
    for (size_t i = 0; i < taken.count; i++)
      hand_out(taken.loop, &taken.records[i], NULL, taken.records[i].time);
    free(taken.records);
  }
  hand_out(loop, record, text, monotonic_ns());
}

static void tap(const uv_loop_t *loop, const struct record *record, const char *text) {
  hand_out(loop, record, text, monotonic_ns());
}

static bool find_module(void *context, int pid, uint64_t address, struct place *place) {
  struct watch *watch = context;
  struct dl_find_object found;
  if (_dl_find_object((void *)address, &found) == 0)
    namer_add_module(watch->namer, (uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end,
                     found.dlfo_link_map->l_addr, found.dlfo_link_map->l_name);
  return false;
}

static void seed(struct watch *watch, struct record record, const char *text) {
  record.length = text ? (uint16_t)strlen(text) : 0;
  feed_locked(watch, &record, text, monotonic_ns());
}

static void seed_handle(uv_handle_t *handle, void *context) {
  bool is_timer = handle->type == UV_TIMER;
  seed(context,
       (struct record){.type = RECORD_SAVED_OBJECT,
                       .flags = (handle->flags & HANDLE_ACTIVE ? SAVED_ACTIVE : 0) |
                                (handle->flags & HANDLE_REF ? SAVED_REF : 0) |
                                (handle->flags & HANDLE_CLOSING ? SAVED_CLOSING : 0),
                       .saved_object = {.address = (uintptr_t)handle,
                                        .loop = (uintptr_t)handle->loop,
                                        .type = handle->type,
                                        .due = is_timer ? ((uv_timer_t *)handle)->timeout : 0,
                                        .repeat = is_timer ? ((uv_timer_t *)handle)->repeat : 0}},
       NULL);
}

/* Tells the new model what there is already. uv_walk would show up in a recording. */
static void seed_loop(struct watch *watch, const uv_loop_t *loop) {
  seed(watch, (struct record){.type = RECORD_LIBUV, .libuv.version = probe_link->libuv_version()},
       NULL);
  seed(watch,
       (struct record){.type = RECORD_SAVED_LOOP,
                       .flags = probe_link->is_default_loop(loop) ? SAVED_DEFAULT : 0,
                       .saved_loop = {(uintptr_t)loop, 1}},
       NULL);
  for (char *node = *(char *const *)&loop->handle_queue;
       node && node != (char *)&loop->handle_queue; node = *(char **)node) {
    uv_handle_t *handle = (uv_handle_t *)(node - offsetof(uv_handle_t, handle_queue));
    if (!(handle->flags & HANDLE_INTERNAL))
      seed_handle(handle, watch);
  }
  for (const struct name *name = names; name; name = name->hh.next)
    seed(watch, (struct record){.type = RECORD_LABEL, .label.object = name->key}, name->text);

  const struct run *run = probe_link->find_run(loop);
  if (run) {
    int cursor = order_find(order_of_libuv(probe_link->libuv_version(), run->mode), 0, run->step);
    seed(watch,
         (struct record){.type = RECORD_SAVED_RUN,
                         .depth = run->depth,
                         .flags = SAVED_IN_ITERATION,
                         .saved_run = {(uintptr_t)loop, run->mode, 0, 1, (uint64_t)cursor}},
         NULL);
  }
}

static struct watch *find_watch(const uv_loop_t *loop) {
  struct watch *watch = watches;
  while (watch && watch->loop != loop)
    watch = watch->next;
  return watch;
}

static void end_all(void);

static void forget_thread_id(void) {
  own_tid = 0;
}

static struct watch *add_watch(void) {
  struct watch *watch = NEW(struct watch);
  watch->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  watch->next = watches;
  if (!watches) {
    atexit(end_all);
    pthread_atfork(NULL, NULL, forget_thread_id);
  }
  watches = watch;
  return watch;
}

static void begin_watch(struct watch *watch, const uv_loop_t *loop) {
  bool was_in_hook = in_hook;
  watch->model = model_new();
  watch->namer = namer_new((struct record_sink){model_add_record, watch->model},
                           (struct namer_hooks){find_module, NULL, watch});
  watch->pid = getpid();
  watch->tid = 0;
  watch->is_closed = false;
  namer_select(watch->namer, 0);
  seed_loop(watch, loop);
  in_hook = was_in_hook;
  model_listen(watch->model, hook_handlers, watch);
  watch->loop = loop;
  if (watch_count++ == 0)
    probe_link->set_tap(__tsan_init ? tap_under_tsan : tap);
}

struct watch *watch_lock(const uv_loop_t *loop, bool create) {
  for (;;) {
    pthread_mutex_lock(&table_lock);
    struct watch *watch = find_watch(loop);
    if (!watch && create) {
      watch = find_watch(NULL);
      begin_watch(watch = watch ? watch : add_watch(), loop);
    }
    pthread_mutex_unlock(&table_lock);
    if (!watch)
      return NULL;
    pthread_mutex_lock(&watch->lock);
    if (watch->loop == loop)
      return watch;
    pthread_mutex_unlock(&watch->lock);
  }
}

static void end_watch(struct watch *watch) {
  watch->hook_count = 0;
  watch_print(watch, NULL);
  model_free(watch->model);
  namer_free(watch->namer);
  pthread_mutex_lock(&table_lock);
  watch->loop = NULL;
  if (--watch_count == 0)
    probe_link->set_tap(NULL);
  pthread_mutex_unlock(&table_lock);
}

void watch_unlock(struct watch *watch) {
  if (watch->loop && !watch->is_busy) {
    size_t kept = 0;
    for (size_t i = 0; i < watch->hook_count; i++)
      if (watch->hooks[i].cb)
        watch->hooks[kept++] = watch->hooks[i];
    watch->hook_count = kept;
    watch_print(watch, watch->wanted_out);
    if (watch->is_closed || (!kept && !watch->out))
      end_watch(watch);
  }
  pthread_mutex_unlock(&watch->lock);
}

/* Not while the model is at work: a hook's uvtrace_print takes effect once the hook returns. */
void watch_print(struct watch *watch, FILE *out) {
  watch->wanted_out = out;
  if (watch->is_busy || watch->out == out)
    return;
  if (watch->text) {
    text_free(watch->text);
    fflush(watch->out);
  }
  struct text_options options = {.lines.eager = true, .colour = out && wants_colour(out)};
  watch->text = out ? text_new(watch->model, out, options) : NULL;
  watch->out = out;
}

static void end_all(void) {
  for (struct watch *watch = watches; watch; watch = watch->next) {
    if (pthread_mutex_trylock(&watch->lock) != 0)
      continue;
    watch_print(watch, NULL);
    pthread_mutex_unlock(&watch->lock);
  }
}

void watch_remember_label(const void *object, const char *text) {
  enum { NAMES_KEPT = 4096 };
  struct name *name;
  pthread_mutex_lock(&table_lock);
  KEY_FIND(names, (uintptr_t)object, name);
  if (!name && HASH_COUNT(names) == NAMES_KEPT)
    name = names; /* the oldest */
  if (name)
    HASH_DEL(names, name);
  else
    name = NEW(struct name);
  name->key = (uintptr_t)object;
  snprintf(name->text, sizeof name->text, "%s", text);
  KEY_ADD(names, name);
  pthread_mutex_unlock(&table_lock);
}
