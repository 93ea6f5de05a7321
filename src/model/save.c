/* The model's state as records: for the child of a fork, and for a recording that keeps only its
 * end. */
#include "model/internal.h"

struct saver {
  struct record_sink sink;
  uint64_t time;
  struct buffer text;
};

static uint64_t id_of(const struct code *code) {
  return code ? code->id : 0;
}

static void save(struct saver *saver, struct record record, const char *text, size_t length) {
  record.time = saver->time;
  record.length = (uint16_t)MIN(length, RECORD_MAX_TEXT);
  saver->sink.add(saver->sink.context, &record, text);
}

static void save_object(struct saver *saver, const struct object *object) {
  bool is_timer = object->type == OBJECT_TIMER;
  struct record record = {
      .type = RECORD_SAVED_OBJECT,
      .flags = (object->active ? SAVED_ACTIVE : 0) | (object->referenced ? SAVED_REF : 0) |
               (object->closing ? SAVED_CLOSING : 0) | (object->uring ? SAVED_URING : 0),
      .saved_object = {
          object->key, object->loop ? object->loop->key : 0,
          object->handle ? object->handle->key : 0, object->number, object->type, object->api,
          id_of(object->created), id_of(object->asked), id_of(object->callback), object->created_at,
          is_timer ? object->timer.due : 0, is_timer ? object->timer.repeat : 0, object->bytes}};
  append_format(buffer_clear(&saver->text), "%s%c%s", object->label ? object->label : "", 0,
                object->text ? object->text : "");
  if (object->stack) {
    uint32_t ids[STACK_MAX];
    for (unsigned i = 0; i < object->stack->count; i++)
      ids[i] = htole32(object->stack->frames[i]->id);
    save(saver, (struct record){.type = RECORD_STACK}, (const char *)ids,
         object->stack->count * sizeof *ids);
  }
  save(saver, record, saver->text.data, saver->text.length);
  if (object->origin)
    save(saver,
         (struct record){.type = RECORD_ORIGIN,
                         .origin = {object->key, object->origin->id, id_of(object->dependency)}},
         NULL, 0);
}

static void save_tasks(struct saver *saver, const struct thread *thread) {
  for (const struct scheduled_task *entry = thread->tasks; entry; entry = entry->hh.next) {
    const struct task *task = &entry->task;
    save(saver,
         (struct record){
             .type = RECORD_SCHEDULE,
             .flags = (uint16_t)(task->kind | task->state << TASK_STATE_SHIFT |
                                 (task->referenced ? 0 : TASK_UNREFERENCED)),
             .schedule = {task->key, id_of(task->site), id_of(task->function), task->delay_ms}},
         NULL, 0);
  }
}

/* The outermost first. */
static void save_runs(struct saver *saver, const struct thread *thread) {
  for (const struct span *span = thread->top ? thread->first_level : NULL; span;
       span = span == thread->top ? NULL : span->next_level) {
    const struct run_span *run = as_run(span);
    if (run)
      save(saver,
           (struct record){.type = RECORD_SAVED_RUN,
                           .depth = span->depth,
                           .flags = (run->is_lead ? SAVED_LEAD : 0) |
                                    (run->in_iteration ? SAVED_IN_ITERATION : 0),
                           .saved_run = {run->loop->key, run->mode, id_of(run->site),
                                         run->iteration, (uint64_t)(int64_t)run->cursor}},
           NULL, 0);
  }
}

static void save_thread_switch(struct saver *saver, int pid, int tid) {
  save(saver, (struct record){.type = RECORD_THREAD, .thread = {(uint64_t)pid, (uint64_t)tid}},
       NULL, 0);
}

/* With `only`, the records suit the one thread of a forked child. */
void save_process(const struct process *process, const struct thread *only, uint64_t time,
                  struct record_sink sink) {
  struct saver saver = {sink, time, {0}};
  if (!only)
    save_thread_switch(&saver, process->pid, process->pid);
  save(&saver,
       (struct record){.type = RECORD_PROCESS,
                       .flags = (uint16_t)process->flags,
                       .process.parent = (uint64_t)process->parent},
       process->identity.data, process->identity.length);
  if (process->version)
    save(&saver,
         (struct record){.type = RECORD_LIBUV,
                         .flags = (uint16_t)process->libuv_flags,
                         .libuv.version = process->version},
         NULL, 0);
  for (const struct loop *loop = process->loops; loop; loop = loop->hh.next)
    save(&saver,
         (struct record){
             .type = RECORD_SAVED_LOOP,
             .flags = (loop->is_default ? SAVED_DEFAULT : 0) |
                      (loop->is_inherited ? SAVED_INHERITED : 0),
             .saved_loop = {loop->key, loop->number, loop->iterations, id_of(loop->created)}},
         loop->name, strlen(loop->name));
  for (const struct object *object = process->objects; object; object = object->hh.next)
    if (!object->ended)
      save_object(&saver, object);
  for (int type = 0; type <= OBJECT_COUNT; type++) /* the last one counts loops */
    save(&saver,
         (struct record){.type = RECORD_SAVED_COUNT,
                         .flags = (uint16_t)type,
                         .saved_count.count =
                             type < OBJECT_COUNT ? process->counts[type] : process->loop_count},
         NULL, 0);
  for (const struct thread *thread = process->threads; thread; thread = thread->hh.next) {
    if (!only)
      save_thread_switch(&saver, process->pid, thread->tid);
    if (!only || thread == only) {
      save_runs(&saver, thread);
      save_tasks(&saver, thread);
    }
  }
  buffer_free(&saver.text);
}

void model_save(const struct model *model, struct record_sink sink) {
  struct saver saver = {sink, model->origin, {0}};
  save(&saver, (struct record){.type = RECORD_START, .flags = 1, .start.stall_ns = model->stall_ns},
       model->command.data, model->command.length);
  saver.time = model->time;
  for (size_t i = 0; i < model->code_count; i++) {
    const struct code *code = model->codes[i];
    save(&saver,
         (struct record){.type = RECORD_NAME,
                         .flags = (uint16_t)code->flags,
                         .name = {code->id, (uint64_t)code->line}},
         code->text, code->length);
  }
  for (const struct process *process = model->processes; process; process = process->hh.next) {
    if (model->lost && process == model->processes) {
      save_thread_switch(&saver, process->pid, process->pid);
      save(&saver, (struct record){.type = RECORD_LOST, .lost.count = model->lost}, NULL, 0);
    }
    save_process(process, NULL, model->time, sink);
  }
}

static void restore_loop(struct model *model, const struct record *record, const char *text) {
  struct loop *loop = loop_new(model, record->saved_loop.address, record->flags & SAVED_DEFAULT);
  loop->is_inherited = record->flags & SAVED_INHERITED;
  loop->number = (unsigned)record->saved_loop.number;
  loop->iterations = record->saved_loop.iterations;
  loop->created = code_of(model, record->saved_loop.site);
  if (record->length)
    snprintf(loop->name, sizeof loop->name, "%.*s", (int)record->length, text);
}

static void restore_object(struct model *model, const struct record *record, const char *text) {
  const __typeof__(record->saved_object) *saved = &record->saved_object;
  if (saved->type >= OBJECT_COUNT || saved->api >= API_COUNT)
    return;
  struct object *object =
      object_new(model, saved->address, (enum object_type)saved->type, loop_at(model, saved->loop));
  struct object *handle = is_request(object->type) ? object_find(model, saved->handle) : NULL;
  object->handle = handle && !is_request(handle->type) ? HOLD(handle) : NULL;
  object->number = saved->number ? saved->number : object->number;
  object->api = (uint16_t)saved->api;
  object->created = code_of(model, saved->created);
  object->asked = code_of(model, saved->asked);
  object->callback = code_of(model, saved->callback);
  object->created_at = MIN(saved->created_at, model->time);
  object->bytes = saved->bytes;
  object->active = record->flags & SAVED_ACTIVE;
  object->referenced = record->flags & SAVED_REF;
  object->closing = record->flags & SAVED_CLOSING;
  object->uring = record->flags & SAVED_URING;
  if (object->type == OBJECT_TIMER) {
    object->timer.due = saved->due;
    object->timer.repeat = saved->repeat;
  }
  size_t label = record->length ? strnlen(text, record->length) : 0;
  if (label)
    object_label(model, object->key, text, label);
  if (label + 1 < record->length)
    object->text = copy_text(text + label + 1, record->length - label - 1);
  stack_attach(model->thread, object);
}

void restore(struct model *model, const struct record *record, const char *text) {
  struct process *process = model->thread->process;
  if (record->type == RECORD_SAVED_LOOP)
    restore_loop(model, record, text);
  else if (record->type == RECORD_SAVED_OBJECT)
    restore_object(model, record, text);
  else if (record->type == RECORD_SAVED_RUN)
    run_restore(model, record);
  else if (record->type == RECORD_SAVED_COUNT && record->flags < OBJECT_COUNT)
    process->counts[record->flags] = record->saved_count.count;
  else if (record->type == RECORD_SAVED_COUNT)
    process->loop_count = (unsigned)record->saved_count.count;
}
