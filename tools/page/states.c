/* Asks the model what is true at each step: what is alive, and how much has been printed.
 *
 * A step names the event that it came from by a key. The third reading meets that event again. */
#include "page/parts.h"

#include <sys/wait.h>

enum { QUEUE_STEPS_MAX = 1500, QUEUES_BYTES = 2 << 20 };

struct state {
  uint64_t key;
  UT_hash_handle hh;
  unsigned index;
  bool is_known, has_objects, has_queues;
  uint64_t printed;
  unsigned objects, queues; /* places in the lists of those */
};

struct states {
  struct page *page;
  struct page_output *output;
  unsigned slot; /* for a thread's queues */
  struct list descriptions, live, queues;
  struct buffer item, queue_steps;
  unsigned queue_step_count;
  struct state last; /* where the first process ended */
};

static uint64_t key_of(const struct thread *thread, enum event_type type, uint64_t time,
                       struct text_slice output) {
  uint64_t key = mix(mix((uint64_t)thread->process->pid << 32 | (unsigned)thread->tid, type), time);
  return (output.length ? mix_bytes(key, output.bytes, output.length) : key) | 1;
}

uint64_t state_key(const struct thread *thread, const struct batch *batch,
                   const struct line *line) {
  static const enum event_type sources[LINE_TYPE_COUNT] = {[LINE_RUN] = EVENT_RUN,
                                                           [LINE_RUN_END] = EVENT_RUN_END,
                                                           [LINE_ITERATION] = EVENT_ITERATION,
                                                           [LINE_CALLBACK] = EVENT_CALLBACK,
                                                           [LINE_CALL] = EVENT_CALL_END,
                                                           [LINE_POLL] = EVENT_WAIT,
                                                           [LINE_OUTPUT] = EVENT_OUTPUT,
                                                           [LINE_TASK] = EVENT_TASK};
  /* uv_walk's line comes before its callbacks, and its end after them. */
  if (!sources[line->type] || (line->type == LINE_CALL && line->call.api == API_uv_walk))
    return 0;
  struct text_slice output = {0};
  if (line->type == LINE_OUTPUT && line->length) /* one write may hold several lines */
    output = (struct text_slice){line_text(batch, line), line->length};
  return key_of(thread, sources[line->type], line->time, output);
}

static struct state *add_state(struct page *page, uint64_t key) {
  struct state *state;
  unsigned count = HASH_COUNT(page->states);
  KEY_FIND_OR_ADD(page->states, key, state);
  if (HASH_COUNT(page->states) > count)
    state->index = count;
  return state;
}

unsigned state_wanted(struct page *page, uint64_t key) {
  return add_state(page, key)->index;
}

static void take_objects(struct states *states, struct state *state, const struct thread *thread,
                         bool is_whole_process) {
  append_live_objects(buffer_clear(&states->item), states->page, &states->descriptions, thread,
                      is_whole_process);
  state->objects = list_add(&states->live, &states->item);
  state->has_objects = true;
}

static void take_state(struct states *states, struct state *state, const struct thread *thread) {
  const struct queues *queues = VIEW_DATA(thread, states->slot);
  take_objects(states, state, thread, !thread->run);
  state->is_known = true;
  state->has_queues = queues && states->queues.json.length < QUEUES_BYTES;
  if (state->has_queues) {
    append_queues(buffer_clear(&states->item), states->page, queues);
    state->queues = list_add(&states->queues, &states->item);
  }
}

static void answer(struct states *states, const struct event *event, uint64_t time) {
  struct state *state;
  struct text_slice output = {0};
  if (event->type == EVENT_OUTPUT)
    output = event->message.text;
  KEY_FIND(states->page->states, key_of(event->thread, event->type, time, output), state);
  if (!state)
    return;
  /* Poll waits again after an interruption, and a line can be printed twice at once. */
  if (state->is_known && event->type != EVENT_OUTPUT)
    return;
  if (!state->is_known)
    take_state(states, state, event->thread);
  state->printed = page_output_keep_recent(states->output);
}

static void on_instant(void *view, const struct event *event) {
  answer(view, event, event->time);
}

static void on_span(void *view, const struct event *event) {
  answer(view, event, event->span->start);
}

static void on_wait(void *view, const struct event *event) {
  answer(view, event, event->thread->poll.start);
}

static void on_output(void *view, const struct event *event) {
  page_output_add(((struct states *)view)->output, event);
  answer(view, event, event->time);
}

/* The state of the step for the task or callback that the thread is in, if that has one. */
static const struct state *enclosing_state(const struct states *states,
                                           const struct thread *thread) {
  const struct span *span = thread->top;
  const struct state *state = NULL;
  if (as_task(span) || as_callback(span))
    KEY_FIND(states->page->states,
             key_of(thread, as_task(span) ? EVENT_TASK : EVENT_CALLBACK, span->start,
                    (struct text_slice){0}),
             state);
  return state;
}

/* The trace has no line for scheduling a task, so the page gets a step of its own for it. */
static void on_task_change(void *view, const struct event *event) {
  struct states *states = view;
  void **queues = &VIEW_DATA(event->thread, states->slot);
  if (!queues_change(*queues ? *queues : (*queues = queues_new()), event->scheduled) ||
      event->scheduled->state == TASK_TAKEN || states->queue_step_count == QUEUE_STEPS_MAX)
    return;
  const struct state *enclosing = enclosing_state(states, event->thread);
  if (!enclosing)
    return;
  struct buffer *out = &states->queue_steps;
  uint64_t key = UINT64_C(2) * ++states->queue_step_count; /* the keys of lines are odd */
  struct state *state = add_state(states->page, key);
  take_state(states, state, event->thread);
  state->printed = page_output_keep_recent(states->output);
  json_begin_object(out, NULL);
  json_uint(out, "inside", enclosing->index);
  json_uint(out, "time", page_time(states->page, event->time));
  json_uint(out, "state", state->index);
  append_queue_step(out, states->page, event->scheduled);
  json_end_object(out);
}

/* After a loss the model forgets the thread's tasks, whose ends may be among the lost records. */
static void forget_queues(void *view, const struct event *event) {
  void **queues = &VIEW_DATA(event->thread, ((struct states *)view)->slot);
  queues_free(*queues);
  *queues = NULL;
}

/* A process that exited has nothing alive. Of any other, what it still held may be the cause. */
static void on_process_ending(void *view, const struct event *event) {
  struct states *states = view;
  const struct process *process = event->thread->process;
  if (process->number != 1)
    return;
  states->last.has_objects = false;
  if (process->ending != ENDING_STATUS || !WIFEXITED(process->status))
    take_objects(states, &states->last, event->thread, true);
}

struct states *states_new(struct page *page, struct model *model) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_RUN] = on_instant,       [EVENT_RUN_END] = on_instant,
      [EVENT_ITERATION] = on_instant, [EVENT_CALLBACK] = on_span,
      [EVENT_CALL_END] = on_span,     [EVENT_WAIT] = on_wait,
      [EVENT_OUTPUT] = on_output,     [EVENT_PROCESS_ENDING] = on_process_ending,
      [EVENT_TASK] = on_span,         [EVENT_TASK_CHANGE] = on_task_change,
      [EVENT_LOST] = forget_queues,   [EVENT_THREAD_END] = forget_queues,
  };
  struct states *states = NEW(struct states);
  states->page = page;
  states->output = page_output_new();
  states->slot = model_add_view(model, handlers, states);
  return states;
}

static void append_state(struct buffer *out, const char *key, const struct state *state) {
  if (!state->is_known) {
    json_null(out, key);
    return;
  }
  json_begin_object(out, key);
  json_uint(out, "printed", state->printed);
  if (state->has_objects)
    json_uint(out, "live", state->objects);
  if (state->has_queues)
    json_uint(out, "queues", state->queues);
  json_end_object(out);
}

void states_finish(struct states *states) {
  struct page *page = states->page;
  struct buffer *out = &page->data;
  json_begin_array(out, "states");
  for (const struct state *state = page->states; state; state = state->hh.next)
    append_state(out, NULL, state);
  json_end_array(out);
  states->last.is_known = true;
  states->last.printed = page_output_keep_recent(states->output);
  append_state(out, "lastState", &states->last);
  list_finish(&states->descriptions, out, "objects");
  list_finish(&states->live, out, "live");
  list_finish(&states->queues, out, "queues");
  move_to_array(out, "queueSteps", &states->queue_steps);
  page_output_finish(states->output, page);
  TABLE_DESTROY(page->states, free);
  buffer_free(&states->item);
  free(states);
}
