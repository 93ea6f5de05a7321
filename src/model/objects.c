/* The lives and names of loops, handles and requests. */
#include "model/internal.h"

/* A program that never cleans up must not make the model grow without end. */
enum { UNCLEANED_MAX = 1 << 16 };

static bool take_label(struct process *process, uint64_t address, char name[LABEL_MAX + 1]) {
  struct label *label;
  KEY_FIND(process->labels, address, label);
  if (label) {
    memcpy(name, label->text, sizeof label->text);
    KEY_REMOVE(process->labels, label);
    free(label);
    return true;
  }
  return false;
}

struct loop *loop_new(struct model *model, uint64_t address, bool is_default) {
  struct process *process = model->thread->process;
  struct loop *loop;
  KEY_FIND(process->loops, address, loop);
  if (loop)
    loop_end(model, loop);
  loop = NEW(struct loop);
  loop->key = address;
  loop->references = 1;
  loop->number = ++process->loop_count;
  loop->is_default = is_default;
  if (!take_label(process, address, loop->name))
    snprintf(loop->name, sizeof loop->name, "%sloop#%u", is_default ? "default " : "",
             loop->number);
  if (is_default && !process->default_loop_count++)
    loop->name[strcspn(loop->name, "#")] = '\0';
  KEY_ADD(process->loops, loop);
  return loop;
}

struct loop *loop_at(struct model *model, uint64_t address) {
  const struct run_span *run = model->thread->run;
  if (run && run->loop->key == address && !run->loop->is_closed)
    return run->loop;
  struct loop *loop;
  struct process *process = model->thread->process;
  KEY_FIND(process->loops, address, loop);
  if (!loop && process->closed_loop && process->closed_loop->key == address &&
      saw_everything(model))
    return process->closed_loop;
  return loop || !address ? loop : loop_new(model, address, false);
}

void loop_end(struct model *model, struct loop *loop) {
  if (loop->is_closed)
    return;
  while (loop->objects)
    object_remove(model, loop->objects);
  loop->is_closed = true;
  KEY_REMOVE(model->thread->process->loops, loop);
  EMIT(model, EVENT_LOOP_END, .loop = loop);
  loop_release(loop);
}

static size_t *open_count(struct process *process, enum object_type type) {
  return is_request(type) ? &process->open_requests : &process->open_handles;
}

static inline void free_parts(struct object *object) {
  object_release(object->handle);
  loop_release(object->loop);
  void *const parts[] = {object->stack, object->label, object->text, object->peer,
                         object->waiting_peer};
  for (size_t i = 0; i < COUNT_OF(parts); i++)
    if (parts[i]) /* most objects have none, and the calls would show in a profile */
      free(parts[i]);
}

/* A program tends to use the same memory again and again, and the model then does so too. `object`
 * is the one that last ended at that address, or NULL. */
static struct object *object_allocate(const struct model *model, struct object *object) {
  if (object && object->references == 1 && object->slot_count == model->slots_used) {
    free_parts(object);
  } else {
    object_release(object);
    object = resize(NULL, offsetof(struct object, view_data) + model->slots_used * sizeof(void *));
  }
  memset(object, 0, offsetof(struct object, view_data));
  if (model->slots_used)
    memset(&object->view_data, 0, model->slots_used * sizeof(void *));
  object->slot_count = (uint8_t)model->slots_used;
  return object;
}

struct object *object_new(struct model *model, uint64_t address, enum object_type type,
                          struct loop *loop) {
  struct process *process = model->thread->process;
  struct object *ended = ended_take(process, address);
  struct object *object = ended ? NULL : object_find(model, address);
  if (object) {
    EMIT(model, object->ended ? EVENT_UNCLEANED : EVENT_REPLACED, .object = object);
    object_remove(model, object);
    ended = ended_take(process, address);
  }
  object = object_allocate(model, ended);
  object->key = address;
  object->number = ++process->counts[type];
  object->references = 1;
  object->type = (uint8_t)type;
  object->referenced = true;
  object->loop = loop && !loop->is_closed ? HOLD(loop) : NULL;
  object->created_at = model->time;
  char name[LABEL_MAX + 1];
  if (process->labels && take_label(process, address, name))
    object->label = copy_text(name, strlen(name));
  struct object **place = &process->recent[recent_object_place(address)];
  if (*place)
    KEY_ADD(process->older, *place);
  *place = object;
  DL_APPEND2(process->objects, object, prev_in_process, next_in_process);
  ++*open_count(process, type);
  if (object->loop)
    DL_APPEND(loop->objects, object);
  return object;
}

static bool fits(const struct object *object, enum object_type type) {
  return object && (is_request(type) ? object->type == type : !is_request(object->type));
}

/* Also for objects that were made before uvtrace was looking, and for those that have ended. */
struct object *object_at(struct model *model, uint64_t address, enum object_type type,
                         struct loop *loop) {
  struct object *object = object_find(model, address);
  if (fits(object, type) && (!object->ended || saw_everything(model)))
    return object;
  object = object || !saw_everything(model) ? NULL : ended_find(model, address);
  return fits(object, type) ? object : object_new(model, address, type, loop);
}

static void close_object(struct process *process, struct object *object) {
  if (object->loop)
    DL_DELETE(object->loop->objects, object);
  --*open_count(process, object->type);
  object->ended = true;
  object->active = false;
}

/* libuv no longer holds the object. Only a file request stays on, until its uv_fs_req_cleanup. */
void object_end(struct model *model, struct object *object) {
  struct process *process = model->thread->process;
  if (object->ended)
    return;
  if (object->type != OBJECT_FS) {
    object_remove(model, object);
    return;
  }
  close_object(process, object);
  DL_APPEND(process->uncleaned, object);
  if (++process->uncleaned_count > UNCLEANED_MAX) {
    EMIT(model, EVENT_UNCLEANED, .object = process->uncleaned);
    object_remove(model, process->uncleaned);
  }
}

void object_remove(struct model *model, struct object *object) {
  struct process *process = model->thread->process;
  if (object->removed)
    return;
  if (object->ended) {
    DL_DELETE(process->uncleaned, object);
    process->uncleaned_count--;
  } else {
    close_object(process, object);
  }
  object->removed = true;
  struct object **place = &process->recent[recent_object_place(object->key)];
  if (*place == object)
    *place = NULL;
  else
    KEY_REMOVE(process->older, object);
  DL_DELETE2(process->objects, object, prev_in_process, next_in_process);
  ended_keep(process, object);
}

__attribute__((noinline)) void object_free(struct object *object) {
  free_parts(object);
  free(object);
}

static bool rename_live(struct process *process, uint64_t address, const char *name) {
  struct loop *loop;
  struct object *object = process_find_object(process, address);
  KEY_FIND(process->loops, address, loop);
  if (object && !object->ended) {
    char *label = copy_text(name, strlen(name));
    free(object->label);
    object->label = label;
    return true;
  }
  if (loop)
    snprintf(loop->name, sizeof loop->name, "%s", name);
  return loop;
}

bool model_rename(struct model *model, int pid, uint64_t address, const char *name) {
  struct process *process;
  KEY_FIND(model->processes, (uint64_t)pid, process);
  return process && rename_live(process, address, name);
}

void object_label(struct model *model, uint64_t address, const char *text, size_t length) {
  struct process *process = model->thread->process;
  struct label *label;
  char name[LABEL_MAX + 1];
  snprintf(name, sizeof name, "%.*s", (int)MIN(length, LABEL_MAX), length ? text : "");
  if (rename_live(process, address, name))
    return;
  KEY_FIND_OR_ADD(process->labels, address, label);
  memcpy(label->text, name, sizeof name);
}
