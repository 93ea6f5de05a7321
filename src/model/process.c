/* The beginnings and ends of processes and threads. */
#include "model/internal.h"

static struct process *process_new(struct model *model, unsigned number) {
  struct process *process = NEW(struct process);
  process->key = (uint64_t)model->pid;
  process->pid = model->pid;
  process->number = number ? number : ++model->process_count;
  process->program = "";
  process->thread_count = 1; /* the main thread, whenever it shows up */
  KEY_ADD(model->processes, process);
  return process;
}

void thread_select(struct model *model) {
  struct process *process;
  KEY_FIND(model->processes, (uint64_t)model->pid, process);
  if (!process)
    process = process_new(model, 0);
  KEY_FIND(process->threads, (uint64_t)model->tid, model->thread);
  if (model->thread)
    return;
  struct thread *thread = model->thread = NEW(struct thread);
  thread->key = (uint64_t)model->tid;
  thread->tid = model->tid;
  thread->process = process;
  thread->progressed_at = model->time;
  thread->number = !model->tid ? 0 : model->tid == model->pid ? 1 : ++process->thread_count;
  KEY_ADD(process->threads, thread);
}

void thread_end(struct model *model, struct thread *thread) {
  model->thread = thread;
  poll_flush(model);
  output_flush(model);
  spans_close(model, 0, false);
  EMIT(model, EVENT_THREAD_END, .span = NULL);
  spans_free(thread);
  snapshots_free(thread);
  tasks_forget(thread);
  free(thread->stack);
  free(thread->accepted_peer);
  buffer_free(&thread->output[0]);
  buffer_free(&thread->output[1]);
  KEY_REMOVE(thread->process->threads, thread);
  free(thread);
  model->thread = NULL;
}

void process_end(struct model *model, struct process *process, enum ending ending) {
  int pid = model->pid, tid = model->tid;
  model->pid = model->tid = process->pid;
  thread_select(model);
  struct thread *main = model->thread, *thread, *next;
  process->ending = ending;
  EMIT(model, EVENT_PROCESS_ENDING, .span = NULL);
  HASH_ITER (hh, process->threads, thread, next)
    if (thread != main)
      thread_end(model, thread);

  model->thread = main;
  poll_flush(model);
  output_flush(model);
  spans_close(model, 0, false);
  while (process->objects)
    object_remove(model, process->objects);
  while (process->loops)
    loop_end(model, process->loops);
  EMIT(model, EVENT_PROCESS_END, .span = NULL);
  thread_end(model, main);

  ended_free(process);
  TABLE_DESTROY(process->labels, free);
  buffer_free(&process->identity);
  KEY_REMOVE(model->processes, process);
  free(process);
  model->pid = pid;
  model->tid = tid;
}

static void keep_record(void *context, const struct record *record, const char *text) {
  struct buffer *records = context;
  append_bytes(records, record, sizeof *record);
  append_bytes(records, text, record->length);
}

void process_fork(struct model *model, uint64_t serial) {
  model->thread->process->has_forked = true;
  struct fork *fork = NEW(struct fork);
  fork->key = (uint64_t)model->pid | serial << 32;
  save_process(model->thread->process, model->thread, model->time,
               (struct record_sink){keep_record, &fork->records});
  KEY_ADD(model->forks, fork);
}

static void inherit(struct model *model, struct fork *fork, uint64_t parent) {
  KEY_REMOVE(model->forks, fork);
  struct record record;
  for (size_t at = 0; at < fork->records.length; at += sizeof record + record.length) {
    memcpy(&record, fork->records.data + at, sizeof record);
    if (record.type == RECORD_PROCESS) {
      record.process.parent = parent;
      record.flags |= PROCESS_FORKED;
    } else if (record.type == RECORD_SAVED_LOOP) {
      record.flags |= SAVED_INHERITED;
    }
    model_add_record(model, &record, fork->records.data + at + sizeof record);
  }
  buffer_free(&fork->records);
  free(fork);
}

void process_begin(struct model *model, const struct record *record, const char *text) {
  struct fork *fork;
  KEY_FIND(model->forks, record->process.parent | record->process.fork << 32, fork);
  if (fork && record->process.fork) {
    inherit(model, fork, record->process.parent);
    return;
  }

  struct process *process;
  KEY_FIND(model->processes, (uint64_t)model->pid, process);
  unsigned number = process ? process->number : 0;
  if (process)
    process_end(model, process, ENDING_EXEC);
  process = process_new(model, number);
  process->parent = (int)(record->process.parent & INT32_MAX);
  process->flags = record->flags;
  for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
    if (record->flags & (*runtime)->process_flag)
      process->runtime = *runtime;
  append_bytes(&process->identity, text, record->length);
  process->program = basename(buffer_text(&process->identity));
  thread_select(model);
}
