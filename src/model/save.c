/* The model's state as records: for the child of a fork, and for a recording that keeps only its
 * end. */
#include "model/internal.h"
#include "model/saved.h"

/* A forked child announces itself at once, so after this long it never will. */
static const uint64_t FORK_LIFETIME_NS = 60000000000;

/* File requests that await uv_fs_req_cleanup. A program that never cleans up has ever more. */
enum { UNCLEANED_SAVED = 256 };

struct saver {
  struct record_sink sink;
  uint64_t time;
  struct buffer text;
  bool is_for_fork; /* a child inherits objects and runs, but nothing that is under way */
};

static uint64_t id_of(const struct code *code) {
  return code ? code->id : 0;
}

static void save(struct saver *saver, struct record record, const char *text, size_t length) {
  record.time = saver->time;
  record.length = (uint16_t)MIN(length, RECORD_MAX_TEXT);
  saver->sink.add(saver->sink.context, &record, text);
}

static uint64_t address_of(const struct object *object) {
  return object && !object->removed ? object->key : 0;
}

static void save_stack(struct saver *saver, struct record record, const struct stack *stack) {
  uint32_t ids[STACK_MAX];
  for (unsigned i = 0; i < stack->count; i++)
    ids[i] = htole32(stack->frames[i]->id);
  save(saver, record, (const char *)ids, stack->count * sizeof *ids);
}

static void save_peer(struct saver *saver, uint64_t address, uint16_t flags, const char *peer) {
  if (peer)
    save(saver, (struct record){.type = RECORD_PEER, .flags = flags, .peer.object = address}, peer,
         strlen(peer));
}

static void save_progress(struct saver *saver, const struct object *object, uint64_t address) {
  struct record record = {.type = RECORD_SAVED_PROGRESS, .saved_progress.object = address};
  if (object->type == OBJECT_TIMER) {
    record.saved_progress.timeout = object->timer.timeout;
    record.saved_progress.armed_at = object->timer.armed_at;
  } else if (is_pool_request(object->type)) {
    record.saved_progress.began = object->work.began;
    record.saved_progress.ended = object->work.ended;
    record.saved_progress.worker = object->work.worker;
  } else {
    return;
  }
  save(saver, record, NULL, 0);
}

/* Returns the address at which it is restored. */
static uint64_t save_object(struct saver *saver, const struct object *object) {
  uint64_t address = object->removed ? REMOVED_OBJECT_ADDRESS : object->key;
  bool is_timer = object->type == OBJECT_TIMER;
  struct record record = {
      .type = RECORD_SAVED_OBJECT,
      .flags = (object->active ? SAVED_ACTIVE : 0) | (object->referenced ? SAVED_REF : 0) |
               (object->closing ? SAVED_CLOSING : 0) | (object->uring ? SAVED_URING : 0) |
               (object->started ? SAVED_STARTED : 0) |
               (object->is_standard_stream ? SAVED_STANDARD_STREAM : 0) |
               (object->failed ? SAVED_FAILED : 0) |
               (object->ended && !object->removed ? SAVED_ENDED : 0),
      .saved_object = {address, object->loop && !object->loop->is_closed ? object->loop->key : 0,
                       address_of(object->handle), object->number, object->type, object->api,
                       id_of(object->created), id_of(object->asked), id_of(object->callback),
                       object->created_at, is_timer ? object->timer.due : 0,
                       is_timer ? object->timer.repeat : 0, object->bytes}};
  append_format(buffer_clear(&saver->text), "%s%c%s", object->label ? object->label : "", 0,
                object->text ? object->text : "");
  if (object->stack)
    save_stack(saver, (struct record){.type = RECORD_STACK}, object->stack);
  save(saver, record, saver->text.data, saver->text.length);
  save_peer(saver, address, 0, object->peer);
  save_peer(saver, address, SAVED_PEER_IS_WAITING, object->waiting_peer);
  if (object->origin.site || object->is_channel)
    save(saver,
         (struct record){
             .type = RECORD_ORIGIN,
             .flags = object->is_channel ? ORIGIN_OF_CHANNEL : 0,
             .origin = {address, id_of(object->origin.site), id_of(object->origin.dependency)}},
         NULL, 0);
  if (!saver->is_for_fork)
    save_progress(saver, object, address);
  return address;
}

static void save_objects(struct saver *saver, const struct process *process) {
  for (const struct object *object = process->objects; object; object = object->next_in_process)
    if (!object->ended)
      save_object(saver, object);
  size_t left = saver->is_for_fork ? 0 : process->uncleaned_count;
  for (const struct object *object = process->uncleaned; left; object = object->next, left--)
    if (left <= UNCLEANED_SAVED)
      save_object(saver, object);
}

static void save_count(struct saver *saver, unsigned what, uint64_t count) {
  struct record record = {
      .type = RECORD_SAVED_COUNT, .flags = (uint16_t)what, .saved_count.count = count};
  save(saver, record, NULL, 0);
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

static uint64_t save_object_of_span(struct saver *saver, const struct object *object) {
  return object && object->removed ? save_object(saver, object) : address_of(object);
}

static void save_run(struct saver *saver, const struct run_span *run) {
  save(saver,
       (struct record){.type = RECORD_SAVED_RUN,
                       .depth = run->span.depth,
                       .flags = (run->is_lead ? SAVED_LEAD : 0) |
                                (run->in_iteration ? SAVED_IN_ITERATION : 0),
                       .saved_run = {run->loop->key, run->mode, id_of(run->site), run->iteration,
                                     (uint64_t)(int64_t)run->cursor}},
       NULL, 0);
}

/* A restored uv_accept does not know its listener, so the client gets its peer now. */
static void save_peer_of_accept(struct saver *saver, const struct process *process,
                                const struct call_span *call) {
  const struct object *listener = process_find_object(process, call->operands.server);
  if (listener && address_of(call->object))
    save_peer(saver, address_of(call->object), 0, listener->waiting_peer);
}

static void save_call(struct saver *saver, const struct process *process,
                      const struct call_span *call) {
  if (call->api == API_uv_accept)
    save_peer_of_accept(saver, process, call);
  const struct call_arguments *given = &call->arguments;
  struct saved_arguments arguments = {given->timeout_ms, given->repeat_ms, given->bytes,
                                      given->fd,         given->target_fd, given->signal,
                                      given->poll_events};
  uint64_t object = save_object_of_span(saver, call->object);
  append_bytes(buffer_clear(&saver->text), &arguments, sizeof arguments);
  append_bytes(&saver->text, call->path.bytes, call->path.length);
  save(saver,
       (struct record){.type = RECORD_SAVED_CALL,
                       .depth = call->span.depth,
                       .flags = (uint16_t)call->api,
                       .saved_call = {call->span.start, call->span.paused, id_of(call->site),
                                      id_of(call->callback), id_of(call->script),
                                      call->loop ? call->loop->key : 0, object,
                                      address_of(call->handle)}},
       saver->text.data, saver->text.length);
}

static void save_callback(struct saver *saver, const struct callback_span *callback) {
  const struct span *span = &callback->span;
  uint64_t object = save_object_of_span(saver, callback->object);
  save(saver,
       (struct record){
           .type = RECORD_SAVED_CALLBACK,
           .depth = span->depth,
           .flags = (uint16_t)(callback->kind | (callback->is_phase_inferred ? ENTER_INFERRED : 0)),
           .saved_callback = {span->start, span->paused, span->nested, id_of(callback->function),
                              object, address_of(callback->handle), (uint64_t)callback->status,
                              callback->asked_with, id_of(callback->asked_at),
                              callback->timer.due_ms, callback->timer.armed_at,
                              callback->write_queue}},
       NULL, 0);
  struct record stall = {.type = RECORD_STALL, .flags = (uint16_t)callback->stall.flags};
  if (callback->stall.stack)
    save_stack(saver, stall, callback->stall.stack);
  else if (stall.flags)
    save(saver, stall, callback->stall.problem.bytes, callback->stall.problem.length);
}

/* The outermost first. */
static void save_spans(struct saver *saver, const struct thread *thread) {
  for (const struct span *span = thread->top ? thread->first_level : NULL; span;
       span = span == thread->top ? NULL : span->next_level) {
    if (span->type == SPAN_RUN)
      save_run(saver, as_run(span));
    else if (span->type == SPAN_CALL && !saver->is_for_fork)
      save_call(saver, thread->process, as_call(span));
    else if (span->type == SPAN_CALLBACK && !saver->is_for_fork)
      save_callback(saver, as_callback(span));
  }
}

static void save_poll(struct saver *saver, const struct poll *poll) {
  save(saver,
       (struct record){.type = RECORD_SAVED_POLL,
                       .flags = (poll->is_waiting ? SAVED_WAITING : 0) |
                                (poll->continues ? SAVED_CONTINUES : 0),
                       .saved_poll = {poll->start, poll->end, poll->wait_start, poll->duration,
                                      (uint64_t)poll->timeout, (uint64_t)poll->events, poll->waits,
                                      poll->interruptions, poll->reason, poll->state,
                                      address_of(poll->cause)}},
       NULL, 0);
}

static void save_thread(struct saver *saver, const struct thread *thread) {
  const struct process *process = thread->process;
  save(saver,
       (struct record){.type = RECORD_SAVED_THREAD,
                       .flags = (process->uses_libuv ? SAVED_USES_LIBUV : 0) |
                                (process->has_run ? SAVED_HAS_RUN : 0),
                       .saved_thread = {thread->number, thread->worker, process->thread_count,
                                        process->worker_count, process->default_loop_count}},
       NULL, 0);
  save_spans(saver, thread);
  save_tasks(saver, thread);
  save_peer(saver, 0, 0, thread->accepted_peer);
  for (unsigned i = 0; i < 2; i++)
    if (thread->output[i].length)
      save(saver, (struct record){.type = RECORD_OUTPUT, .flags = (uint16_t)(OUTPUT_STDOUT + i)},
           thread->output[i].data, thread->output[i].length);
  if (thread->stack)
    save_stack(saver, (struct record){.type = RECORD_STACK}, thread->stack);
  if (thread->poll.is_open) /* last, because any other record would end it */
    save_poll(saver, &thread->poll);
}

static void save_thread_switch(struct saver *saver, int pid, int tid) {
  save(saver, (struct record){.type = RECORD_THREAD, .thread = {(uint64_t)pid, (uint64_t)tid}},
       NULL, 0);
}

/* With `only`, the records suit the one thread of a forked child. */
void save_process(const struct process *process, const struct thread *only, uint64_t time,
                  struct record_sink sink) {
  struct saver saver = {sink, time, {0}, only != NULL};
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
         (struct record){.type = RECORD_SAVED_LOOP,
                         .flags = (loop->is_default ? SAVED_DEFAULT : 0) |
                                  (loop->is_inherited ? SAVED_INHERITED : 0),
                         .saved_loop = {loop->key, loop->number, loop->iterations,
                                        id_of(loop->created), id_of(loop->stopped_by)}},
         loop->name, strlen(loop->name));
  save_objects(&saver, process);
  for (unsigned type = 0; type < OBJECT_COUNT; type++)
    if (process->counts[type])
      save_count(&saver, type, process->counts[type]);
  save_count(&saver, SAVED_COUNT_OF_LOOPS, process->loop_count);
  if (only) {
    save_spans(&saver, only);
    save_tasks(&saver, only);
  } else {
    for (const struct label *label = process->labels; label; label = label->hh.next)
      save(&saver, (struct record){.type = RECORD_LABEL, .label.object = label->key}, label->text,
           strlen(label->text));
    for (const struct thread *thread = process->threads; thread; thread = thread->hh.next) {
      save_thread_switch(&saver, process->pid, thread->tid);
      save_thread(&saver, thread);
    }
  }
  buffer_free(&saver.text);
}

/* What a child that has not been heard from yet is going to inherit: each record inside one. */
static void save_fork(struct saver *saver, const struct fork *fork) {
  struct record kept;
  for (size_t at = 0; at < fork->records.length; at += sizeof kept + kept.length) {
    memcpy(&kept, fork->records.data + at, sizeof kept);
    if (saver->time - kept.time > FORK_LIFETIME_NS)
      return;
    if (!at)
      save_thread_switch(saver, (int)(fork->key & INT32_MAX), 0);
    size_t count = record_fields[kept.type];
    append_bytes(buffer_clear(&saver->text), kept.field, count * sizeof *kept.field);
    append_bytes(&saver->text, fork->records.data + at + sizeof kept, kept.length);
    save(saver,
         (struct record){.type = RECORD_SAVED_FORK,
                         .saved_fork = {fork->key, kept.type, kept.depth, kept.flags, count}},
         saver->text.data, saver->text.length);
  }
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
  for (const struct fork *fork = model->forks; fork; fork = fork->hh.next)
    save_fork(&saver, fork);
  save_thread_switch(&saver, model->pid, model->tid);
  buffer_free(&saver.text);
}
