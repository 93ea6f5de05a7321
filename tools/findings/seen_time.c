/* Finds stalls, hangs and spins in the samples of an inspection, under the rules that a trace has.
 */
#include "event/inspection.h"
#include "event/owners.h"
#include "findings/endings.h"
#include "findings/spin_drivers.h"

enum { SPIN_SAMPLES = 5, QUICK_NS = 20000, SPIN_BYTES_PER_US = 16 };
static const uint64_t HANG_NS = 200 * MS;

/* The samples in a row between which the loop did not turn. */
struct streak {
  uint64_t turn, samples, start, end, age_ns;
  enum loop_activity activity;
  /* The sample that leads a running majority vote on the user's function. */
  uint64_t lead;
  unsigned flags;
  enum step step;
  const struct code *site, *callback;
  struct buffer object;
  struct stack *stack;
};

/* For each loop. */
struct seen_time {
  struct streak streak;
  uint64_t samples, turns, waiting, outside, in_callbacks, in_streams;
  const struct code *script_line; /* the latest that a sample found */
  bool is_explained, is_stopped, has_datagrams, has_streams;
  uint64_t idle, timer, writable, readable; /* the addresses of handles that could drive a spin */
};

static struct seen_time *state_of(const struct checker *checker, const struct loop *loop) {
  void **place = &VIEW_DATA(loop, checker->slot);
  return *place ? *place : (*place = NEW(struct seen_time));
}

bool is_explained_by_samples(const struct checker *checker, const struct loop *loop) {
  extern const struct checks seen_time_checks;
  const struct seen_time *state = VIEW_DATA(loop, checker_of(checker, &seen_time_checks)->slot);
  return state && (state->is_explained || state->is_stopped || has_seen_full_queue(checker));
}

/* The user's frames outside the loop's own uv_run only led to it. Those inside a nested one count.
 */
const struct code *users_line_of_sample(const struct seen *seen) {
  const struct code *line = users_line_inside_run(seen->stack);
  const struct code *const *first = first_users_frame(seen->stack);
  for (const struct code *const *at = first;
       !line && seen->function && at && at < seen->stack->frames + seen->stack->count; at++)
    if ((*at)->flags & NAME_LIBUV && strcmp((*at)->function, apis[API_uv_run].name) == 0)
      return *first;
  return line;
}

static void append_streak_place(struct buffer *out, const struct streak *streak, bool goes_on) {
  append(out, goes_on ? " It is" : " It was");
  if (streak->callback) {
    append(out, " in ");
    append_function(out, streak->callback);
    append(out, streak->object.length ? " (" : "");
    append_bytes(out, streak->object.data, streak->object.length);
    append(out, streak->object.length ? ")," : ",");
  }
  if (streak->step != STEP_NONE)
    append_format(out, " in the %s phase,", step_name(streak->step));
  append(out, streak->flags & STALL_COMPUTING ? " computing." : " waiting.");
}

static bool report_stall(struct checker *checker, const struct event *event,
                         const struct streak *streak, bool goes_on) {
  const struct runtime *runtime = event->thread->process->runtime;
  uint64_t held = MAX(streak->end - streak->start, streak->age_ns);
  if (streak->samples < 2 || held < stall_limit(checker))
    return false;
  struct finding *finding = add_occurrence_of(
      checker, event, "stall",
      (struct occurrence){.site = streak->site,
                          .stack = streak->stack,
                          .weight = goes_on ? UINT64_MAX : held,
                          .time = streak->start,
                          .is_sampled = true,
                          .concerns_hosts = true,
                          .is_note = !goes_on && runtime && runtime->is_loading(streak->stack),
                          .fix = streak->flags & STALL_WAITING ? WAITING_STALL_FIX
                                 : runtime                     ? runtime->stall_fix
                                                               : NULL});
  if (finding) {
    append_safe(&finding->message, event->seen->loop->name);
    append(&finding->message, goes_on ? " has not turned for " : " did not turn for at least ");
    append_duration(&finding->message, held);
    append(&finding->message, ".");
    append_streak_place(&finding->message, streak, goes_on);
    finding->state = streak->flags & STALL_COMPUTING ? "computing" : "waiting";
  }
  return true;
}

/* As a program does that runs its loop from within another. */
static bool waits_for_descriptors(const struct stack *stack) {
  static const char *const waits[] = {"poll",    "ppoll",      "select",
                                      "pselect", "epoll_wait", "epoll_pwait"};
  for (unsigned i = 0; stack && i < stack->count && !is_users(stack->frames[i]); i++) {
    const char *function = stack->frames[i]->function;
    for (size_t k = 0; k < COUNT_OF(waits); k++)
      if (strcmp(function + strspn(function, "_"), waits[k]) == 0)
        return true;
  }
  return false;
}

static void report_outside(struct checker *checker, const struct event *event,
                           const struct streak *streak) {
  const struct loop *loop = event->seen->loop;
  const struct object *holder = loop->objects;
  bool is_computing = streak->flags & STALL_COMPUTING;
  while (holder &&
         !(keeps_loop_alive(holder) && !(holder->callback && holder->callback->is_housekeeping)))
    holder = holder->next;
  bool is_embedded = !is_computing && waits_for_descriptors(streak->stack);
  if (streak->end - streak->start < HANG_NS ||
      (!holder && HASH_COUNT(event->thread->process->loops) > 1 && !loop->is_default))
    return;
  struct finding *finding = add_occurrence_of(
      checker, event, "hang",
      (struct occurrence){.site = streak->site,
                          .stack = streak->stack,
                          .time = streak->start,
                          .concerns_hosts = true,
                          .fix = is_embedded ? "None, if it is meant to wait here."
                                 : is_computing
                                     ? "Check the condition that should end this computation, or "
                                       "let the loop run between its parts."
                                     : NULL,
                          .is_note = (!holder && !is_computing) || is_embedded});
  if (!finding)
    return;
  append_safe(&finding->message, loop->name);
  append(&finding->message, " was not run during the ");
  append_duration(&finding->message, streak->end - streak->start);
  append_format(&finding->message, " of samples: thread %d is %s outside its uv_run.",
                event->thread->tid, finding->state = is_computing ? "computing" : "waiting");
}

static void vote_for(struct streak *streak, const struct seen *seen) {
  const struct code *site = users_line_of_sample(seen);
  site = site ? site : seen->function;
  bool agrees = site == streak->site ||
                (site && streak->site && strcmp(site->function, streak->site->function) == 0);
  if (!agrees && streak->lead && streak->lead--)
    return;
  streak->lead++;
  streak->site = site;
  streak->callback = seen->function;
  streak->flags = seen->record->flags;
  streak->step = (enum step)MIN(seen->record->seen_sample.step, STEP_NONE);
  buffer_clear(&streak->object);
  if (seen->object)
    append_object(&streak->object, seen->object);
  free(streak->stack);
  streak->stack = copy_telling_frames(seen->stack);
}

static void count_sample(struct seen_time *state, const struct seen *seen,
                         enum loop_activity activity) {
  enum object_type type = seen->object ? seen->object->type : OBJECT_UNKNOWN;
  const struct code *line = users_line_of_sample(seen);
  state->script_line = line ? line : state->script_line;
  state->samples++;
  state->turns += seen->record->seen_sample.turn != state->streak.turn;
  state->waiting += activity == ACTIVITY_WAITING;
  state->outside += activity == ACTIVITY_OUTSIDE;
  state->in_callbacks += seen->function != NULL;
  state->in_streams += seen->function && seen->record->seen_sample.step == STEP_POLL &&
                       type != OBJECT_POLL && type != OBJECT_ASYNC;
}

static void on_sample(void *view, const struct event *event) {
  const struct seen *seen = event->seen;
  if (!seen->loop)
    return;
  const __typeof__(seen->record->seen_sample) *sample = &seen->record->seen_sample;
  enum loop_activity activity = (enum loop_activity)(sample->state % ACTIVITY_COUNT);
  struct seen_time *state = state_of(view, seen->loop);
  struct streak *streak = &state->streak;
  state->is_stopped = seen->record->flags & SEEN_STOPPED;
  if (state->is_stopped)
    return;
  count_sample(state, seen, activity);
  if (sample->turn != streak->turn ||
      (activity != streak->activity && activity != ACTIVITY_UNKNOWN)) {
    if (streak->activity == ACTIVITY_WORKING)
      report_stall(view, event, streak, false);
    streak->samples = streak->lead = 0;
    streak->turn = sample->turn;
    streak->activity = activity;
  }
  if (activity == ACTIVITY_WAITING || activity != streak->activity)
    return;
  streak->start = streak->samples++ ? streak->start : event->time;
  streak->end = event->time;
  streak->age_ns = sample->age_ns;
  vote_for(streak, seen);
}

static void on_handle(void *view, const struct event *event) {
  const struct seen *seen = event->seen;
  const struct object *handle = seen->object;
  if (!seen->loop || !handle)
    return;
  struct seen_time *state = state_of(view, seen->loop);
  state->has_streams |= seen->record->flags & SEEN_READING && handle->active;
  state->has_datagrams |= handle->type == OBJECT_UDP && handle->active;
  if (handle->type == OBJECT_IDLE && handle->active)
    state->idle = handle->key;
  else if (handle->type == OBJECT_TIMER && handle->callback &&
           (int64_t)seen->record->seen_handle.due_ms <= 0 && (handle->active || !state->timer))
    state->timer = handle->key;
  else if (handle->type == OBJECT_POLL && handle->active)
    *(seen->record->seen_handle.poll_events & UV_WRITABLE ? &state->writable : &state->readable) =
        handle->key;
}

/* Wake-ups from other threads move a few bytes too. */
static bool moves_bytes(const struct record *record) {
  return record->seen_loop.bytes > record->seen_loop.cpu_ns / (MS / 100);
}

/* It never sleeps, turns all the time, does little in each turn, and moves hardly any bytes. */
static bool is_spin(const struct seen_time *state, const struct record *record) {
  const __typeof__(record->seen_loop) *loop = &record->seen_loop;
  bool is_quick = record->flags & SEEN_ITERATIONS ? loop->iterations > loop->cpu_ns / QUICK_NS
                                                  : state->in_callbacks * 2 < state->samples;
  return state->samples >= SPIN_SAMPLES && is_quick && loop->cpu_ns &&
         state->turns * 2 > state->samples && state->waiting * 10 < state->samples &&
         loop->sleeps < loop->cpu_ns / (10 * MS) + 3 &&
         (state->in_streams * 10 < state->samples || !moves_bytes(record)) &&
         loop->bytes / SPIN_BYTES_PER_US < loop->cpu_ns / 1000;
}

static bool report_spin(struct checker *checker, const struct event *event,
                        const struct seen_time *state) {
  const struct record *record = event->seen->record;
  const struct runtime *runtime = event->thread->process->runtime;
  bool restarts_timers = record->seen_loop.timer_starts > record->seen_loop.cpu_ns / QUICK_NS;
  enum driver driver = state->idle                       ? DRIVER_IDLE
                       : state->timer && restarts_timers ? DRIVER_TIMER
                       : state->writable                 ? DRIVER_WRITABLE
                       : state->readable                 ? DRIVER_READABLE
                                                         : DRIVER_NONE;
  const uint64_t suspects[DRIVER_READABLE + 1] = {[DRIVER_IDLE] = state->idle,
                                                  [DRIVER_TIMER] = state->timer,
                                                  [DRIVER_WRITABLE] = state->writable,
                                                  [DRIVER_READABLE] = state->readable};
  const struct object *handle = process_find_object(event->thread->process, suspects[driver]);
  /* The kernel does not count the bytes of datagrams. */
  bool may_be_serving = state->has_datagrams || (state->has_streams && moves_bytes(record));
  if (!is_spin(state, record) || (!handle && may_be_serving))
    return false;
  struct finding *finding = add_occurrence_of(
      checker, event, "busy-loop",
      (struct occurrence){
          .site = runtime && state->script_line ? state->script_line
                  : handle                      ? handle->callback
                                                : state->streak.site,
          .concerns_hosts = true,
          .fix = runtime && driver == DRIVER_IDLE ? runtime->spin_fix
                 : handle                         ? spin_drivers[driver].fix
                          : "Run it under uvtrace record, which sees what wakes each iteration."});
  if (!finding)
    return true;
  struct buffer *out = &finding->message;
  if (handle) {
    append_object(out, handle);
    append_format(out, " %s%s, so ", spin_drivers[driver].words,
                  driver == DRIVER_IDLE ? "" : " (inferred)");
  }
  append(out, handle ? "poll never waited: the loop spun"
                     : "Poll never waited, and samples cannot tell why: the loop spun");
  if (record->flags & SEEN_ITERATIONS) {
    append(out, " through ");
    append_plural(out, record->seen_loop.iterations, "iteration");
  }
  append(out, " for all ");
  append_duration(out, record->seen_loop.ns);
  append(out, " of samples.");
  return true;
}

static void on_loop(void *view, const struct event *event) {
  if (!event->seen->loop)
    return;
  struct seen_time *state = state_of(view, event->seen->loop);
  const struct streak *streak = &state->streak;
  /* With no stack at all, a thread may only have been waiting for a core. */
  bool is_held = streak->activity == ACTIVITY_WORKING ||
                 (streak->activity == ACTIVITY_UNKNOWN && state->turns <= 1 &&
                  (streak->stack || event->seen->record->seen_loop.cpu_ns >= stall_limit(view)));
  state->is_explained =
      (is_held && report_stall(view, event, streak, true)) || report_spin(view, event, state);
  if (streak->activity == ACTIVITY_OUTSIDE && state->outside * 2 > state->samples &&
      state->turns <= 1)
    report_outside(view, event, streak);
}

static void on_loop_end(void *view, const struct event *event) {
  struct seen_time *state = VIEW_DATA(event->loop, ((struct checker *)view)->slot);
  if (!state)
    return;
  buffer_free(&state->streak.object);
  free(state->streak.stack);
  free(state);
  VIEW_DATA(event->loop, ((struct checker *)view)->slot) = NULL;
}

const struct checks seen_time_checks = {.uses_slot = true,
                                        .handlers = {
                                            [EVENT_SEEN_HANDLE] = on_handle,
                                            [EVENT_SEEN_SAMPLE] = on_sample,
                                            [EVENT_SEEN_LOOP] = on_loop,
                                            [EVENT_LOOP_END] = on_loop_end,
                                        }};
