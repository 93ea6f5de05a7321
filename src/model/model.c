/* Takes each record to the part of the model that understands it. */
#include "model/internal.h"

struct model *model_new(void) {
  struct model *model = NEW(struct model);
  model->stall_ns = STALL_NS;
  return model;
}

static void free_fork(struct fork *fork) {
  buffer_free(&fork->records);
  free(fork);
}

void model_free(struct model *model) {
  listeners_remove(model, NULL);
  model_finish(model, 0);
  TABLE_DESTROY(model->forks, free_fork);
  output_free(model);
  for (size_t i = 0; i < model->code_count; i++)
    code_free(model->codes[i]);
  free((void *)model->codes);
  buffer_free(&model->command);
  free(model);
}

void model_finish(struct model *model, uint64_t time) {
  model->time = MAX(model->time, time);
  while (model->processes)
    process_end(model, model->processes, ENDING_UNSEEN);
}

static void add_loss(struct model *model, const struct record *record) {
  model->lost += record->lost.count;
  /* The ends of the open spans may be among the lost records, so they close as unseen. */
  model->thread->process->ending = ENDING_UNSEEN;
  poll_flush(model);
  spans_close(model, 0, false);
  model->thread->process->ending = ENDING_NONE;
  tasks_forget(model->thread); /* and so may the ends of these */
  EMIT(model, EVENT_LOST, .lost = record->lost.count);
  if (record->lost.loop)
    run_resume(model, record->depth, record->lost.loop, record->lost.mode);
}

static void add_sample(struct model *model, const struct record *record, const char *text) {
  struct stack *stack = stack_of(model, text, record->length);
  struct script_sample sample = {stack, record->sample.ns,
                                 (enum task_kind)(record->sample.queue % TASK_KIND_COUNT),
                                 record->sample.progress};
  EMIT(model, EVENT_SAMPLE, .sample = &sample);
  free(stack);
}

static void add_rare_record(struct model *model, const struct record *record, const char *text) {
  struct thread *thread = model->thread;
  struct process *process = thread->process;
  switch (record->type) {
  case RECORD_FORK:
    process_fork(model, record->fork.serial);
    break;
  case RECORD_LIBUV:
    process->version = (unsigned)record->libuv.version & 0xffffff;
    process->libuv_flags = record->flags;
    EMIT(model, EVENT_LIBUV, .span = NULL);
    break;
  case RECORD_UNWIND:
    spans_close(model, record->depth, false);
    break;
  case RECORD_OUTPUT:
    output_add(model, record->flags, text, record->length);
    break;
  case RECORD_PRINTED:
    output_note_printed(model, record);
    break;
  case RECORD_FLUSHED:
    output_add_flushed(model, record, text);
    break;
  case RECORD_MARK:
    EMIT(model, EVENT_MARK, .message.text = {text, record->length});
    break;
  case RECORD_NOTICE:
    EMIT(model, EVENT_NOTICE, .message = {{text, record->length}, record->flags});
    break;
  case RECORD_PEER:
    peer_add(model, record, text);
    break;
  case RECORD_LABEL:
    object_label(model, record->label.object, text, record->length);
    break;
  case RECORD_SCHEDULE:
    task_schedule(model, record);
    break;
  case RECORD_TASK_CHANGE:
    task_change(model, record);
    break;
  case RECORD_TASK:
    task_open(model, record);
    break;
  case RECORD_ORIGIN:
    origin_set(model, record);
    break;
  case RECORD_STACK:
    free(thread->stack);
    thread->stack = stack_of(model, text, record->length);
    break;
  case RECORD_HAZARD:
    hazard_add(model, record);
    break;
  case RECORD_SNAPSHOT:
    snapshot_add(model, record, text);
    break;
  case RECORD_CRASH:
    crash_add(model, record, text);
    break;
  case RECORD_SEEN_HANDLE:
  case RECORD_SEEN_SAMPLE:
  case RECORD_SEEN_WORKER:
  case RECORD_SEEN_LOOP:
    seen_add(model, record, text);
    break;
  case RECORD_STALL:
    stall_sample(model, record, text);
    break;
  case RECORD_SAMPLE:
    add_sample(model, record, text);
    break;
  case RECORD_GC:
    EMIT(model, EVENT_GC, .gc = {MIN(record->gc.ns, model->time), record->flags & GC_MAJOR});
    break;
  case RECORD_LOST:
    add_loss(model, record);
    break;
  case RECORD_PAUSE:
    if (thread->top)
      thread->top->paused += record->pause.ns;
    break;
  case RECORD_EXIT:
    process->status = (int)record->exit.status;
    process->was_interrupted = record->flags & EXIT_INTERRUPTED;
    process_end(model, process, ENDING_STATUS);
    break;
  default:
    restore(model, record, text);
  }
}

/* The text is the path, a NUL, and a part of the file. */
static void add_source(struct model *model, const struct record *record, const char *text) {
  size_t path = record->length ? strnlen(text, record->length) : 0;
  if (path == record->length)
    return;
  struct source_part part = {
      {text, path}, {text + path + 1, record->length - path - 1}, record->source.offset};
  EMIT(model, EVENT_SOURCE, .source = &part);
}

/* Records that need no thread, or that must not bring an ended one back. */
static bool add_global_record(struct model *model, const struct record *record, const char *text) {
  struct process *process;
  struct thread *thread = NULL;
  switch (record->type) {
  case RECORD_THREAD:
    model->pid = (int)(record->thread.pid & INT32_MAX);
    model->tid = (int)(record->thread.tid & INT32_MAX);
    model->thread = NULL;
    return true;
  case RECORD_START:
    model->origin = record->time;
    model->stall_ns = record->start.stall_ns;
    model->is_window = record->flags;
    append_bytes(buffer_clear(&model->command), text, record->length);
    return true;
  case RECORD_NAME:
    code_add(model, record, text);
    return true;
  case RECORD_SOURCE:
    add_source(model, record, text);
    return true;
  case RECORD_PROCESS:
    process_begin(model, record, text);
    return true;
  case RECORD_OUTPUT:
    if (!record->length)
      output_cut(model, record->flags);
    return !record->length;
  case RECORD_FLUSHED:
    if (!record->length)
      output_add_flushed(model, record, text);
    return !record->length;
  case RECORD_GONE:
    KEY_FIND(model->processes, (uint64_t)model->pid, process);
    if (process)
      KEY_FIND(process->threads, (uint64_t)model->tid, thread);
    if (process && record->flags & GONE_PROCESS)
      process_end(model, process, ENDING_GONE);
    else if (thread)
      thread_end(model, thread);
    return true;
  default:
    return false;
  }
}

/* A poll phase goes on until a record comes that is not part of a wait. But a signal handler can
 * call libuv, or print, in the middle of one. */
static inline bool ends_poll(const struct poll *poll, unsigned type) {
  return poll->is_open && !poll->is_waiting && type != RECORD_WAIT && type != RECORD_PAUSE;
}

static inline void add_common_record(struct model *model, const struct record *record,
                                     const char *text) {
  model->thread->progressed_at = model->time;
  switch (record->type) {
  case RECORD_ENTER:
    callback_open(model, record);
    break;
  case RECORD_LEAVE:
    spans_close(model, record->depth, true);
    break;
  case RECORD_WAIT:
    poll_wait(model, record);
    break;
  case RECORD_WAKE:
    poll_wake(model, (int64_t)record->wake.result);
    break;
  case RECORD_CALL:
    call_open(model, record, text);
    break;
  default:
    span_return(model, record);
  }
}

static __attribute__((noinline)) void
add_any_record(struct model *model, const struct record *record, const char *text) {
  bool is_common = is_common_record(record->type);
  if (!is_common && add_global_record(model, record, text))
    return;
  if (!model->thread)
    thread_select(model);
  if (is_common)
    model->thread->progressed_at = model->time;
  if (ends_poll(&model->thread->poll, record->type))
    poll_flush(model);
  if (is_common)
    add_common_record(model, record, text);
  else
    add_rare_record(model, record, text);
}

/* The usual record needs nothing done first, so this function needs no frame. */
void model_add_record(void *context, const struct record *record, const char *text) {
  struct model *model = context;
  model->time = MAX(model->time, record->time);
  if (is_common_record(record->type) && model->thread &&
      !ends_poll(&model->thread->poll, record->type))
    add_common_record(model, record, text);
  else
    add_any_record(model, record, text);
}
