/* Checks on what a runtime does between a script's lines: collecting garbage, and draining its
 * queues of ticks and microtasks. */
#include "findings/endings.h"
#include "findings/internal.h"
#include "findings/votes.h"

enum { TASK_STARVATION, GC_PAUSE };

static const struct rule rules[] = {
    [TASK_STARVATION] = {.code = "task-starvation",
                         .severity = SEVERITY_WARNING,
                         .rank = RANK_ENDING,
                         .effects = EFFECT_HANG | EFFECT_SPIN,
                         .fix = "Let the loop run between the tasks."},
    [GC_PAUSE] = {.code = "gc-pause", .severity = SEVERITY_WARNING, .fix = "Allocate less."},
};

/* A queue must be seen to move on this often before it is said not to empty. */
enum { CHANGES_NEEDED = 3 };

/* The samples of one callback, or of the time before the loop, that found a queue being drained. */
struct drain {
  uint64_t start, end; /* of the first and the last */
  uint64_t progress;
  enum task_kind queue;
  unsigned samples, changes, in_microtasks;
  struct votes votes;
};

/* For each thread. */
struct script_thread {
  struct drain drain;
  uint64_t sampled_at, first_run_at;
  const struct code *sampled_line;
  struct {
    uint64_t count, total, worst, worst_at, in_callback;
    bool is_worst_major, caused_stall;
    struct votes votes;
  } gc;
};

static struct script_thread *state_of(const struct checker *checker, const struct thread *thread) {
  void **place = &VIEW_DATA(thread, checker->slot);
  return *place ? *place : (*place = NEW(struct script_thread));
}

/* The outermost of the user's frames is the task's own function, whose loop or whose scheduling of
 * the next task is what has to change. */
static const struct code *task_line_of(const struct stack *stack) {
  const struct code *const *frame = first_users_frame(stack);
  while (frame && frame + 1 < stack->frames + stack->count && is_users(frame[1]))
    frame++;
  return frame ? *frame : NULL;
}

static bool is_starving(const struct drain *drain) {
  return drain->changes >= CHANGES_NEEDED && drain->changes * 2 >= drain->samples;
}

static const struct object *find_waiting(const struct process *process) {
  const struct object *object = process->objects;
  while (object && !(keeps_loop_alive(object) && object->loop && object->loop->is_default))
    object = object->next_in_process;
  return object;
}

static void append_starvation(struct buffer *out, const struct drain *drain, uint64_t held,
                              bool is_in_loop, bool has_ended) {
  append(out, drain->in_microtasks * 4 < drain->samples ? "Ticks (process.nextTick)"
              : drain->in_microtasks * 4 > drain->samples * 3
                  ? "Microtasks (promise reactions and awaits)"
                  : "Ticks and microtasks");
  append(out, " kept queuing more of themselves for ");
  append_duration(out, held);
  append(out, has_ended ? "" : ", and their queue never emptied");
  append(out, is_in_loop ? ". The loop cannot go on until it is empty"
                         : ". The loop cannot start until it is empty");
  append(out, ", so no timer or I/O ran meanwhile.");
}

/* Returns whether the thread's latest drain starved its loop. */
static bool end_drain(struct checker *checker, const struct event *event, bool is_in_loop,
                      bool has_ended) {
  struct script_thread *state = VIEW_DATA(event->thread, checker->slot);
  if (!state || !state->drain.samples)
    return false;
  struct drain drain = state->drain;
  state->drain = (struct drain){0};
  const struct process *process = event->thread->process;
  uint64_t held = (has_ended ? drain.end : event->time) - drain.start;
  const struct code *line = votes_winner(&drain.votes);
  /* Before the loop, a script may take its time as long as nothing waits for it. */
  if (!is_starving(&drain) || !process->runtime || (!line && has_ended) ||
      (!is_in_loop && (held < stall_limit(checker) || (has_ended && !find_waiting(process)))))
    return false;
  struct finding *finding =
      add_occurrence(checker, event,
                     (struct occurrence){.rule = &rules[TASK_STARVATION],
                                         .site = line,
                                         .is_sampled = true,
                                         .concerns_hosts = true,
                                         .is_note = has_ended && is_dedicated_worker(event->thread),
                                         .weight = held,
                                         .time = drain.start,
                                         .fix = process->runtime->starvation_fix});
  if (finding)
    append_starvation(&finding->message, &drain, held, is_in_loop, has_ended);
  return true;
}

static void on_sample(void *view, const struct event *event) {
  const struct script_sample *sample = event->sample;
  const struct runtime *runtime = event->thread->process->runtime;
  struct script_thread *state = state_of(view, event->thread);
  const struct code *const *innermost = first_users_frame(sample->stack);
  state->sampled_at = event->time;
  state->sampled_line = innermost ? *innermost : NULL;
  if (sample->queue == TASK_SCRIPT || !runtime || runtime->is_loading(sample->stack))
    return;
  struct drain *drain = &state->drain;
  drain->start = drain->samples ? drain->start : event->time;
  drain->end = event->time;
  drain->changes +=
      drain->samples && (sample->queue != drain->queue || sample->progress != drain->progress);
  drain->samples++;
  drain->in_microtasks += sample->queue == TASK_MICROTASK;
  drain->queue = sample->queue;
  drain->progress = sample->progress;
  if (innermost)
    votes_add(&drain->votes, task_line_of(sample->stack), 1);
}

static void on_gc(void *view, const struct event *event) {
  struct script_thread *state = state_of(view, event->thread);
  uint64_t duration = event->gc.duration;
  if (!event->thread->run || !state->first_run_at)
    return;
  /* A sample during the pause is at the allocation that set it off. One before it is a guess. */
  if (state->sampled_line)
    votes_add(&state->gc.votes, state->sampled_line,
              state->sampled_at + duration >= event->time ? duration : duration / 8);
  state->gc.count++;
  state->gc.total += duration;
  state->gc.in_callback += duration;
  if (duration > state->gc.worst) {
    state->gc.worst = duration;
    state->gc.worst_at = event->time - duration;
    state->gc.is_worst_major = event->gc.is_major;
  }
}

bool scripts_explain_stall(struct checker *checker, const struct event *event) {
  struct checker *own = checker->findings->checkers;
  while (own->checks != &script_checks)
    own++;
  struct script_thread *state = VIEW_DATA(event->thread, own->slot);
  if (!state)
    return false;
  uint64_t held = own_time(event->span), collecting = MIN(state->gc.in_callback, held);
  /* Samples come ever more rarely, so the drain is taken to reach the callback's ends from those
   * that are near them. */
  struct drain *drain = &state->drain;
  if (drain->samples && drain->start - event->span->start <= stall_limit(checker))
    drain->start = event->span->start;
  if (drain->samples && event->time - drain->end < held / 2)
    drain->end = event->time;
  if (drain->end - drain->start > held / 2 && end_drain(own, event, true, event->span->returned))
    return true;
  /* It took most of the time, or a good part without which there would have been no stall. */
  bool is_collecting = collecting > held / (held - collecting < stall_limit(checker) ? 4 : 2);
  state->gc.caused_stall |= is_collecting;
  return is_collecting;
}

static void on_callback(void *view, const struct event *event) {
  struct script_thread *state = VIEW_DATA(event->thread, ((struct checker *)view)->slot);
  if (state && state->first_run_at && (state->drain.samples || state->gc.in_callback)) {
    state->drain = (struct drain){0};
    state->gc.in_callback = 0;
  }
}

static void on_run(void *view, const struct event *event) {
  if (!event->thread->process->runtime || event->run->outer_run)
    return;
  struct script_thread *state = state_of(view, event->thread);
  /* A script can run another loop for a moment, to wait for a child. */
  if (state->first_run_at || (!event->run->loop->is_default && event->thread->number == 1))
    return;
  state->first_run_at = event->time;
  end_drain(view, event, false, true);
}

static void check_collections(struct checker *checker, const struct event *event,
                              const struct script_thread *state) {
  const struct runtime *runtime = event->thread->process->runtime;
  uint64_t limit = stall_limit(checker), looped = event->time - state->first_run_at;
  bool is_large_part = state->gc.total >= 4 * limit && state->gc.total >= looped / 4;
  if (!runtime || (state->gc.worst < limit && !state->gc.caused_stall && !is_large_part))
    return;
  struct finding *finding =
      add_occurrence(checker, event,
                     (struct occurrence){.rule = &rules[GC_PAUSE],
                                         .site = votes_winner(&state->gc.votes),
                                         .is_sampled = true,
                                         .concerns_hosts = true,
                                         .weight = state->gc.total,
                                         .time = state->gc.worst_at,
                                         .fix = runtime->gc_fix});
  if (!finding)
    return;
  struct buffer *out = &finding->message;
  append(out, "Garbage collection held the loop for ");
  append_duration(out, state->gc.total);
  append(out, " of ");
  append_duration(out, looped);
  append(out, ", in ");
  append_plural(out, state->gc.count, "pause");
  append_format(out, ". The worst was a %s one of ", state->gc.is_worst_major ? "major" : "minor");
  append_duration(out, state->gc.worst);
  append(out,
         finding->site ? ". Samples found this line running most often when they began." : ".");
}

/* So that a hang finds its cause. */
static void on_process_ending(void *view, const struct event *event) {
  for (const struct thread *thread = event->thread->process->threads; thread;
       thread = thread->hh.next) {
    struct script_thread *state = VIEW_DATA(thread, ((struct checker *)view)->slot);
    if (state && !thread->run && !state->first_run_at)
      end_drain(view, &(struct event){event->type, event->time, thread}, false,
                state->sampled_at - state->drain.end > state->drain.end - state->drain.start);
  }
}

static void on_thread_end(void *view, const struct event *event) {
  struct script_thread *state = VIEW_DATA(event->thread, ((struct checker *)view)->slot);
  if (state)
    check_collections(view, event, state);
  free(state);
}

const struct checks script_checks = {RULES(rules), .uses_slot = true,
                                     .handlers = {
                                         [EVENT_SAMPLE] = on_sample,
                                         [EVENT_GC] = on_gc,
                                         [EVENT_CALLBACK] = on_callback,
                                         [EVENT_RUN] = on_run,
                                         [EVENT_PROCESS_ENDING] = on_process_ending,
                                         [EVENT_THREAD_END] = on_thread_end,
                                     }};
