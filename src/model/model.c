/* Takes each record to the part of the model that understands it, and keeps each thread's spans. */
#include "model/internal.h"

enum { OUTPUT_LINE_MAX = 64 << 10 };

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
  memset(model->listeners, 0, sizeof model->listeners);
  model_finish(model, 0);
  TABLE_DESTROY(model->forks, free_fork);
  for (size_t i = 0; i < model->code_count; i++)
    free(model->codes[i]);
  free((void *)model->codes);
  buffer_free(&model->command);
  free(model);
}

void model_listen(struct model *model, const event_handler handlers[EVENT_COUNT], void *view) {
  for (int type = 0; type < EVENT_COUNT; type++) {
    struct listener *listener = model->listeners[type];
    while (listener->handle)
      listener++;
    *listener = (struct listener){handlers[type], view};
  }
}

unsigned model_add_view(struct model *model, const event_handler handlers[EVENT_COUNT],
                        void *view) {
  model_listen(model, handlers, view);
  unsigned slot = 0;
  while (model->views[slot])
    slot++;
  model->views[slot] = view;
  return slot;
}

void model_remove_view(struct model *model, unsigned slot) {
  for (int type = 0; type < EVENT_COUNT; type++) {
    struct listener *kept = model->listeners[type];
    for (const struct listener *listener = kept; listener->handle; listener++)
      if (listener->view != model->views[slot])
        *kept++ = *listener;
    kept->handle = NULL;
  }
  model->views[slot] = NULL;
}

void model_finish(struct model *model, uint64_t time) {
  model->time = MAX(model->time, time);
  while (model->processes)
    process_end(model, model->processes, ENDING_UNSEEN);
}

const struct code *code_of(const struct model *model, uint64_t id) {
  return id - 1 < model->code_count ? model->codes[id - 1] : NULL;
}

struct stack *stack_of(const struct model *model, const char *text, size_t length) {
  size_t count = MIN(length / sizeof(uint32_t), STACK_MAX);
  struct stack *stack = allocate(sizeof *stack + count * sizeof(struct code *));
  for (size_t i = 0; i < count; i++) {
    uint32_t id;
    memcpy(&id, text + i * sizeof id, sizeof id);
    const struct code *code = code_of(model, le32toh(id));
    if (code)
      stack->frames[stack->count++] = code;
  }
  return stack;
}

static void add_code(struct model *model, const struct record *record, const char *text) {
  if (record->name.id != model->code_count + 1)
    return;
  struct code *code = allocate(sizeof *code + record->length + 3);
  if (record->length)
    memcpy(code->text, text, record->length);
  code->id = (uint32_t)record->name.id;
  code->line = (int)(record->name.line & INT32_MAX);
  code->flags = record->flags;
  code->length = record->length;
  code->function = code->text;
  code->file = strchr(code->function, '\0') + 1;
  code->module = strchr(code->file, '\0') + 1;
  code->file = *code->file ? code->file : NULL;
  node_explain(code);
  *ITEM_AT(model->codes, model->code_capacity, model->code_count) = code;
  model->code_count++;
}

struct span *span_open(struct model *model, enum span_type type, uint16_t depth) {
  struct thread *thread = model->thread;
  spans_close(model, depth, false);
  struct span **spare = thread->top ? &thread->top->spare_child : &thread->spare;
  struct span *span = *spare ? *spare : (*spare = NEW(struct span));
  span->type = type;
  span->depth = depth;
  span->start = model->time;
  span->returned = span->inferred = span->synchronous = false;
  span->duration = span->paused = span->nested = span->a = span->b = span->extra = 0;
  span->result = 0;
  span->text.length = 0;
  span->parent = thread->top;
  return thread->top = span;
}

static void span_close(struct model *model, struct span *span, bool returned) {
  struct thread *thread = model->thread;
  uint64_t elapsed = model->time - span->start;
  span->returned = returned;
  span->duration = elapsed - MIN(elapsed, span->paused);
  if (span->type == SPAN_RUN) {
    run_close(model, span);
  } else if (span->type == SPAN_CALL) {
    EMIT(model, EVENT_CALL_END, .span = span);
  } else if (runs_on_worker(span->kind)) {
    output_flush(model);
    span->object->work.ended = returned ? model->time : 0;
    if (span->callback)
      EMIT(model, EVENT_CALLBACK_END, .span = span);
    EMIT(model, EVENT_WORK_END, .span = span, .object = span->object);
  } else {
    output_flush(model);
    EMIT(model, EVENT_CALLBACK_END, .span = span);
  }
  thread->top = span->parent;
  if (span->parent) {
    span->parent->paused += span->paused;
    span->parent->nested += span->type == SPAN_RUN ? span->duration : span->nested;
  }
  object_release(span->object);
  object_release(span->handle);
  loop_release(span->loop);
  if (span->stall.stack)
    free(span->stall.stack);
  span->object = span->handle = NULL;
  span->loop = NULL;
  span->stall = (struct stall){0};
}

/* Closes the span at `depth`. Those inside it were left by a longjmp or an exception. */
void spans_close(struct model *model, unsigned depth, bool returned) {
  for (struct span *span; (span = model->thread->top) && span->depth >= depth;)
    span_close(model, span, returned && span->depth == depth);
}

static void end_call(struct model *model, const struct record *record) {
  spans_close(model, record->depth + 1U, false);
  struct span *span = model->thread->top;
  if (span && span->depth == record->depth && span->type != SPAN_CALLBACK) {
    call_return(model, span, record);
    span_close(model, span, true);
  }
}

static void emit_line(struct model *model, unsigned flags, const char *text, size_t length) {
  length -= length && text[length - 1] == '\r';
  EMIT(model, EVENT_OUTPUT, .flags = flags, .text = text, .length = length);
}

/* An unfinished line still belongs to the callback that wrote it. */
void output_flush(struct model *model) {
  for (unsigned i = 0; i < 2; i++) {
    struct buffer *line = &model->thread->output[i];
    if (line->length)
      emit_line(model, (OUTPUT_STDOUT + i) | (model->thread->tid ? 0 : OUTPUT_UNPLACED), line->data,
                line->length);
    line->length = 0;
  }
}

static void add_output(struct model *model, unsigned flags, const char *text, size_t length) {
  struct buffer *line = &model->thread->output[flags & OUTPUT_STDERR ? 1 : 0];
  while (length) {
    const char *newline = memchr(text, '\n', length);
    size_t size = newline ? (size_t)(newline - text) : length;
    append_bytes(line, text, size);
    if (newline || line->length >= OUTPUT_LINE_MAX) {
      emit_line(model, flags, line->data, line->length);
      line->length = 0;
    }
    text += size + (newline != NULL);
    length -= size + (newline != NULL);
  }
}

static void add_loss(struct model *model, const struct record *record) {
  model->lost += record->lost.count;
  model->thread->process->ending = ENDING_UNSEEN; /* as far as what is open now is concerned */
  poll_flush(model);
  spans_close(model, 0, false);
  model->thread->process->ending = ENDING_NONE;
  EMIT(model, EVENT_LOST, .count = record->lost.count);
  if (record->lost.loop)
    run_resume(model, record->depth, record->lost.loop, record->lost.mode);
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
    EMIT(model, EVENT_LIBUV, .count = 0);
    break;
  case RECORD_UNWIND:
    spans_close(model, record->depth, false);
    break;
  case RECORD_OUTPUT:
    add_output(model, record->flags, text, record->length);
    break;
  case RECORD_MARK:
    EMIT(model, EVENT_MARK, .text = text, .length = record->length);
    break;
  case RECORD_NOTICE:
    EMIT(model, EVENT_NOTICE, .text = text, .length = record->length);
    break;
  case RECORD_LABEL:
    object_label(model, record->label.object, text, record->length);
    break;
  case RECORD_STACK:
    free(thread->stack);
    thread->stack = stack_of(model, text, record->length);
    break;
  case RECORD_STALL:
    stall_sample(model, record, text);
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
    process_end(model, process, ENDING_STATUS);
    break;
  default:
    restore(model, record, text);
  }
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
    add_code(model, record, text);
    return true;
  case RECORD_SOURCE:
    EMIT(model, EVENT_SOURCE, .count = record->source.offset, .text = text,
         .length = record->length);
    return true;
  case RECORD_PROCESS:
    process_begin(model, record, text);
    return true;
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

void model_add_record(void *context, const struct record *record, const char *text) {
  struct model *model = context;
  unsigned type = record->type;
  model->time = MAX(model->time, record->time);
  if (!is_common_record(type) && add_global_record(model, record, text))
    return;
  if (!model->thread)
    thread_select(model);
  /* A signal handler can call libuv, or print, in the middle of a wait. */
  const struct poll *poll = &model->thread->poll;
  if (poll->is_open && !poll->is_waiting && type != RECORD_WAIT && type != RECORD_PAUSE)
    poll_flush(model);

  switch (type) {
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
  case RECORD_RETURN:
    end_call(model, record);
    break;
  default:
    add_rare_record(model, record, text);
  }
}
