/* Checks on a callback that holds its loop for too long. */
#include "event/owners.h"
#include "findings/endings.h"

static const struct rule rules[] = {
    {.code = "stall",
     .severity = SEVERITY_WARNING,
     .shows_stack = true,
     .fix = "Move the work to uv_queue_work, or split it across iterations."},
};

/* For each thread: the runs of other loops inside its latest callback that had any. */
struct other_loops {
  uint64_t callback_start, total, longest;
  const struct code *site; /* these three are of the longest */
  struct stack *stack;
  char name[LABEL_MAX + 1];
};

static void append_holding(struct buffer *out, const struct callback_span *callback, uint64_t held,
                           bool is_unseen) {
  append_function_of(out, callback->function, callback->object->type);
  append(out, " (");
  append_object(out, callback->object);
  append(out, callback->span.returned ? ") held the loop for "
              : is_unseen             ? ") has not returned, and has held the loop for "
                                      : ") never returned, and held the loop for ");
  append_duration(out, held);
}

static void append_stall(struct finding *finding, const struct callback_span *callback,
                         uint64_t held, bool is_unseen) {
  struct buffer *out = &finding->message;
  append_holding(out, callback, held, is_unseen);
  finding->state = callback->stall.flags & STALL_COMPUTING ? "computing"
                   : callback->stall.flags & STALL_WAITING ? "waiting"
                                                           : NULL;
  if (finding->state)
    append_format(out, "; its thread was %s", finding->state);
  append(out, ".");
  if (!callback->stall.stack) {
    append(out, " There is no stack: ");
    if (callback->stall.flags)
      append_visible(out, callback->stall.problem.bytes, callback->stall.problem.length);
    else
      append(out, "it ended before the recorder took one");
    append(out, ".");
  }
}

/* The user's line at which the time went. What lies beyond uv_run is not part of the callback. */
static const struct code *find_stalled_line(const struct callback_span *callback) {
  const struct stack *stack = callback->stall.stack;
  for (unsigned i = 0; stack && i < stack->count; i++) {
    const struct code *frame = stack->frames[i];
    if (frame->flags & NAME_LIBUV && strcmp(frame->function, apis[API_uv_run].name) == 0)
      break;
    if (is_users(frame) && frame->file)
      return frame;
  }
  return first_package_frame(stack) ? first_package_frame(stack) : callback->function;
}

static void on_run_end(void *view, const struct event *event) {
  const struct checker *checker = view;
  const struct run_span *run = event->run;
  const struct span *callback = run->span.parent;
  while (callback && callback->type != SPAN_CALLBACK)
    callback = callback->parent;
  /* A loop that is run again inside itself goes on working. */
  if (!callback || !run->outer_run || run->was_running)
    return;
  void **place = &VIEW_DATA(event->thread, checker->slot);
  struct other_loops *others = *place ? *place : (*place = NEW(struct other_loops));
  if (others->callback_start != callback->start)
    others->total = others->longest = 0;
  others->callback_start = callback->start;
  others->total += run->span.duration;
  if (run->span.duration < others->longest)
    return;
  others->longest = run->span.duration;
  others->site = users_site(run->site, run->stack);
  size_t stack_size =
      sizeof *run->stack + (run->stack ? run->stack->count : 0) * sizeof(struct code *);
  free(others->stack);
  others->stack = run->stack ? memcpy(allocate(stack_size), run->stack, stack_size) : NULL;
  snprintf(others->name, sizeof others->name, "%s", run->loop->name);
}

/* Returns whether most of a stall went into running other loops, and then reports it. */
static bool check_other_loops(struct checker *checker, const struct event *event) {
  const struct callback_span *callback = event->callback;
  const struct process *process = event->thread->process;
  const struct other_loops *others = VIEW_DATA(event->thread, checker->slot);
  uint64_t own = own_time(event->span);
  if (!others || others->callback_start != event->span->start || others->total < own ||
      own + others->total < stall_limit(checker) || !callback->function || !is_in_phase(event))
    return false;
  struct finding *finding = add_occurrence(
      checker, event,
      (struct occurrence){
          .rule = &rules[0],
          .site = others->site,
          .stack = others->stack,
          .weight = own + others->total,
          .time = event->span->start,
          .concerns_hosts = true,
          .is_note = is_dedicated_worker(event->thread) ||
                     (process->runtime && process->runtime->is_loading(others->stack)),
          .fix = process->runtime ? "Use the asynchronous form of the call."
                                  : "Start that work on this loop and go on in its callback, or "
                                    "run the other loop on a thread of its own."});
  if (!finding)
    return true;
  struct buffer *out = &finding->message;
  append_holding(out, callback, own + others->total, process->ending == ENDING_UNSEEN);
  append(out, "; ");
  if (!append_script_call(out, others->stack))
    append(out, "it");
  append(out, " was running another loop, ");
  append_safe(out, others->name);
  append(out, ", and this one had to wait.");
  return true;
}

static void on_thread_end(void *view, const struct event *event) {
  struct other_loops *others = VIEW_DATA(event->thread, ((struct checker *)view)->slot);
  if (others)
    free(others->stack);
  free(others);
}

/* A jump or an exception that leaves a callback is noticed only later. */
static bool had_been_left(const struct callback_span *callback, const struct process *process) {
  const struct stack *stack = callback->stall.stack;
  if (callback->span.returned || process->ending || !stack || stack->count == STACK_MAX)
    return false;
  for (unsigned i = 0; i < stack->count; i++)
    if (stack->frames[i]->flags & NAME_UVTRACE)
      return false;
  return true;
}

static void on_callback_end(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct callback_span *callback = event->callback;
  const struct process *process = event->thread->process;
  uint64_t held = own_time(&callback->span);
  if (callback->span.nested && check_other_loops(checker, event))
    return;
  if (held < stall_limit(checker) || kinds[callback->kind].step == STEP_NONE || !callback->function)
    return;
  /* The end of a child process is noticed late, so only a sample shows that it was stalled. */
  if ((!callback->span.returned && !callback->stall.flags) || had_been_left(callback, process))
    return;
  /* Nothing waits for the loop of a program that is exiting, unless that never ends. */
  if (!was_given_up_on(process) && is_exiting(process, callback->stall.stack))
    return;
  if (process->runtime && scripts_explain_stall(checker, event))
    return;
  bool is_waiting = callback->stall.flags & STALL_WAITING;
  bool is_loading = process->runtime && process->runtime->is_loading(callback->stall.stack);
  bool is_its_job = is_dedicated_worker(event->thread) && (callback->span.returned || is_waiting);
  struct finding *finding = add_occurrence(
      checker, event,
      (struct occurrence){.rule = &rules[0],
                          .site = find_stalled_line(callback),
                          .is_sampled = true,
                          .group = callback->function->id,
                          .stack = callback->stall.stack,
                          .weight = held,
                          .time = callback->span.start,
                          .is_note = is_loading || is_its_job,
                          .concerns_hosts = true,
                          .fix =
                              is_loading ? "Load it before the work begins, if this pause matters."
                              : is_its_job ? "None, if this thread is there to compute or to wait."
                              : is_waiting ? WAITING_STALL_FIX
                              : process->runtime ? process->runtime->stall_fix
                                                 : NULL});
  if (finding)
    append_stall(finding, callback, held, process->ending == ENDING_UNSEEN);
}

const struct checks stall_checks = {RULES(rules), .uses_slot = true,
                                    .handlers = {
                                        [EVENT_CALLBACK_END] = on_callback_end,
                                        [EVENT_RUN_END] = on_run_end,
                                        [EVENT_THREAD_END] = on_thread_end,
                                    }};
