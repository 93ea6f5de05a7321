/* What the model's own files share. */
#pragma once

#include "model/model.h"

#include <stdatomic.h>

struct label {
  uint64_t key;
  UT_hash_handle hh;
  char text[LABEL_MAX + 1];
};

struct fork {
  uint64_t key;
  UT_hash_handle hh;
  struct buffer records;
};

/* Builds the event only if some view wants it: an iteration has a dozen, mostly unwanted. */
#define EMIT(model, event_type, ...) \
  do { \
    const struct listener *listener_ = (model)->listeners[event_type]; \
    if (listener_) { \
      const struct event event_ = { \
          .type = event_type, .time = (model)->time, .thread = (model)->thread, __VA_ARGS__}; \
      do \
        listener_->handle(listener_->view, &event_); \
      while ((listener_ = listener_->next)); \
    } \
  } while (0)

/* listeners.c: a NULL view means all of them. */
void listeners_remove(struct model *model, const void *view);

/* code.c */
void code_add(struct model *model, const struct record *record, const char *text);
struct stack *stack_of(const struct model *model, const char *text, size_t length);

static inline const struct code *code_of(const struct model *model, uint64_t id) {
  return id - 1 < model->code_count ? model->codes[id - 1] : NULL;
}

/* spans.c. span_open sets only the common part; CLEAR_FACTS clears the rest. Without the fence the
 * compiler skips the first bytes, and a misaligned store across two pages costs 15 ns. */
union any_span *span_open(struct model *model, enum span_type type, uint16_t depth);
#define CLEAR_FACTS(typed) \
  (memset((char *)(typed) + sizeof(struct span), 0, sizeof *(typed) - sizeof(struct span)), \
   atomic_signal_fence(memory_order_seq_cst))
struct text_slice span_keep_text(struct span *span, const char *text, size_t length);
void span_return(struct model *model, const struct record *record);
/* Closes the span at `depth`, and those inside it, which a longjmp or an exception has left. */
void spans_close(struct model *model, unsigned depth, bool returned);
void spans_free(struct thread *thread);

/* output.c */
void output_add(struct model *model, unsigned flags, const char *text, size_t length);
void output_end_lines(struct model *model);
void output_cut(struct model *model, unsigned flags); /* the stream's unfinished line ends here */
void output_note_printed(struct model *model, const struct record *record);
void output_add_flushed(struct model *model, const struct record *record, const char *text);
void output_free(struct model *model);

/* An unfinished line still belongs to the callback that wrote it. */
static inline void output_flush(struct model *model) {
  if (model->thread->output[0].length | model->thread->output[1].length)
    output_end_lines(model);
}

/* process.c */
void thread_select(struct model *model);
void thread_end(struct model *model, struct thread *thread);
void process_begin(struct model *model, const struct record *record, const char *text);
void process_end(struct model *model, struct process *process, enum ending ending);
void process_fork(struct model *model, uint64_t serial);

/* objects.c */
struct loop *loop_new(struct model *model, uint64_t address, bool is_default);
struct loop *loop_at(struct model *model, uint64_t address);
void loop_end(struct model *model, struct loop *loop);
struct object *object_new(struct model *model, uint64_t address, enum object_type type,
                          struct loop *loop);
struct object *object_at(struct model *model, uint64_t address, enum object_type type,
                         struct loop *loop);
void object_end(struct model *model, struct object *object);
void object_remove(struct model *model, struct object *object);
void object_free(struct object *object);
void object_label(struct model *model, uint64_t address, const char *text, size_t length);

#define HOLD(thing) ((thing) ? ((thing)->references++, (thing)) : NULL)

static inline void object_release(struct object *object) {
  if (object && --object->references == 0)
    object_free(object);
}

static inline void loop_release(struct loop *loop) {
  if (loop && --loop->references == 0)
    free(loop);
}

static inline struct object *object_find(const struct model *model, uint64_t address) {
  return process_find_object(model->thread->process, address);
}

/* ended.c. ended_keep takes over a reference, and ended_take hands it back. */
struct object *ended_take(struct process *process, uint64_t address);
void ended_keep(struct process *process, struct object *object);
struct object *ended_find(const struct model *model, uint64_t address);
void ended_free(struct process *process);

/* hazards.c */
void hazard_add(struct model *model, const struct record *record);

static inline struct call_numbers numbers_of(const struct record *call) {
  return (struct call_numbers){.first = call->call.first, .second = call->call.second};
}

/* calls.c */
void call_open(struct model *model, const struct record *record, const char *text);
void call_return(struct model *model, struct call_span *call, const struct record *record);
void call_close(struct model *model, struct call_span *call);
void stack_attach(struct thread *thread, struct object *object);

/* peers.c */
void peer_add(struct model *model, const struct record *record, const char *text);
void peer_offer(struct thread *thread, struct object *listener);
void peer_connect(struct model *model,
                  const struct call_span *call); /* after any call that succeeded */

/* callbacks.c */
void callback_open(struct model *model, const struct record *record);
void callback_close(struct model *model, struct callback_span *callback);

/* tasks.c */
void task_schedule(struct model *model, const struct record *record);
void task_change(struct model *model, const struct record *record);
void task_open(struct model *model, const struct record *record);
void task_close(struct model *model, struct task_span *running);
void tasks_forget(struct thread *thread);
void origin_attach(struct thread *thread, struct object *object);
void origin_set(struct model *model, const struct record *record);

/* phases.c */
void run_begin(struct model *model, const struct record *call);
void run_resume(struct model *model, uint16_t depth, uint64_t loop, uint64_t mode);
void run_restore(struct model *model, const struct record *record);
void run_close(struct model *model, struct run_span *run);
void run_reach(struct model *model, enum step step, bool first_wait);

/* poll.c */
void poll_wait(struct model *model, const struct record *record);
void poll_wake(struct model *model, int64_t result);
void poll_flush(struct model *model);

/* endings.c */
void crash_add(struct model *model, const struct record *record, const char *text);
void snapshot_add(struct model *model, const struct record *record, const char *text);
void snapshots_free(struct thread *thread);

/* seen.c */
void seen_add(struct model *model, const struct record *record, const char *text);

/* stalls.c */
void stall_sample(struct model *model, const struct record *record, const char *text);

/* save.c */
void save_process(const struct process *process, const struct thread *only, uint64_t time,
                  struct record_sink sink);
void restore(struct model *model, const struct record *record, const char *text);
