/* Checks on a program that ends with work undone, because its loop did not run for long enough.
 *
 * Exiting without closing anything is legal, and so is giving up with an error. So a warning needs
 * more: something was started that never had a chance, or bytes were lost. */
#include "findings/endings.h"

enum { LOOP_NOT_RUN, ENDED_IN_FLIGHT, UNREFERENCED };

static const struct rule rules[] = {
    [LOOP_NOT_RUN] = {.code = "loop-not-run",
                      .severity = SEVERITY_WARNING,
                      .rank = RANK_ENDING,
                      .fix =
                          "Call uv_run on this loop after you have started things on it, or make "
                          "them on the loop that you do run."},
    [ENDED_IN_FLIGHT] = {.code = "ended-in-flight",
                         .severity = SEVERITY_WARNING,
                         .fix = "Wait for its callback before you stop the loop or exit."},
    [UNREFERENCED] = {.code = "unreferenced-never-fired",
                      .severity = SEVERITY_WARNING,
                      .rank = RANK_ENDING,
                      .statement = "a loop does not wait for a handle that is unreferenced",
                      .source = "\"Reference counting\", in \"uv_handle_t\"",
                      .fix = "If the program should wait for it, leave it referenced until then."},
};

/* For each loop, from its first run on. */
struct history {
  const struct code *site, *stopped_by; /* of its last run */
  uv_run_mode mode;
  bool has_returned, was_alive; /* at the end of that run */
  bool had_callback;
  unsigned runs;
  int tid;                      /* of its last run */
  const struct code *late_send; /* a uv_async_send from another thread, since that run ended */
  struct finding *unreferenced; /* tentative */
};

/* An object's view data is this, or else the line that unreferenced it, or NULL. */
static const struct code HAS_FIRED;

static const struct code **mark_of(const struct checker *checker, const struct object *object) {
  return (const struct code **)&VIEW_DATA(object, checker->slot);
}

static struct history *history_of(const struct checker *checker, const struct loop *loop) {
  void **place = &VIEW_DATA(loop, checker->slot);
  return *place ? *place : (*place = NEW(struct history));
}

static void on_callback(void *view, const struct event *event) {
  const struct callback_span *callback = event->callback;
  if (kinds[callback->kind].step == STEP_NONE)
    return;
  *mark_of(view, callback->object) = &HAS_FIRED;
  if (callback->object->loop && !callback->object->loop->is_closed && callback->kind != KIND_CLOSE)
    history_of(view, callback->object->loop)->had_callback = true;
}

static void on_call(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  if (call->api == API_uv_unref && call->object && *mark_of(view, call->object) != &HAS_FIRED)
    *mark_of(view, call->object) = call->site;
  if (call->api != API_uv_async_send || !call->loop || call->loop->is_closed || call->loop->runner)
    return;
  struct history *history = history_of(view, call->loop);
  if (history->has_returned && !history->was_alive && history->tid != event->thread->tid)
    history->late_send = call->site;
}

/* Signals and async handles are unreferenced as a matter of course, and so is a daemon's process.
 */
static void check_unreferenced(struct checker *checker, const struct event *event,
                               const struct object *handle, struct history *history) {
  const struct code *unref = *mark_of(checker, handle);
  bool is_routine = handle->type == OBJECT_PREPARE || handle->type == OBJECT_CHECK ||
                    handle->type == OBJECT_ASYNC || handle->type == OBJECT_PROCESS;
  if (!handle->active || handle->referenced || !handle->callback || unref == &HAS_FIRED ||
      !is_users(unref) || handle->type == OBJECT_SIGNAL || (is_routine && history->had_callback))
    return;
  struct finding *finding =
      add_tentative(checker, &history->unreferenced, event,
                    (struct occurrence){.rule = &rules[UNREFERENCED],
                                        .site = unref,
                                        .is_note = history->had_callback || is_routine});
  if (!finding)
    return;
  append(&finding->message, "uv_run returned before ");
  append_object(&finding->message, handle);
  append(&finding->message, " had any callback, because it was unreferenced.");
  add_related(finding, handle->asked, "%s started it", apis[handle->api].name);
}

static void on_run_end(void *view, const struct event *event) {
  const struct run_span *run = event->run;
  if (run->loop->is_closed)
    return;
  struct history *history = history_of(view, run->loop);
  history->site = run->site;
  history->stopped_by = run->loop->stopped_by;
  history->mode = run->mode;
  history->tid = event->thread->tid;
  history->late_send = NULL;
  history->has_returned = run->span.returned;
  history->was_alive = run->result != 0;
  /* A program that runs its loop again, to go on or to tidy up, expected it to return. */
  for (struct finding *finding = history->unreferenced; finding; finding = finding->hh.next)
    finding->severity = SEVERITY_NOTE;
  if (history->runs++ == 0 && run->span.returned && !run->result && is_judged(view, event))
    for (const struct object *object = run->loop->objects; object; object = object->next)
      check_unreferenced(view, event, object, history);
}

static bool has_unsent_bytes(const struct object *object) {
  return object->type == OBJECT_WRITE
             ? object->handle && object->handle->bytes
             : object->api == API_uv_fs_write && !object->uring && !object->work.began;
}

/* A short write goes out at once, so one that has no callback needs no loop. */
static bool awaits_loop(const struct object *object) {
  if (object->closing || !keeps_loop_alive(object) || object->type == OBJECT_ASYNC ||
      object->type == OBJECT_SIGNAL || !is_users(users_site(object->asked, object->stack)))
    return false;
  return object->callback || object->type == OBJECT_WORK || has_unsent_bytes(object);
}

static struct finding *add_waiting(struct checker *checker, const struct event *event,
                                   const struct object *object, struct occurrence occurrence) {
  occurrence.stack = object->stack;
  occurrence.site = occurrence.site ? occurrence.site : object->asked;
  occurrence.time = object->created_at;
  struct finding *finding = add_occurrence(checker, event, occurrence);
  if (finding) {
    append_object(&finding->message, object);
    append_format(&finding->message, " (%s) ", apis[object->api].name);
  }
  return finding;
}

static void add_not_run(struct checker *checker, const struct event *event,
                        const struct object *object, const struct history *history) {
  const struct loop *other = event->thread->process->loops;
  while (other && (other == object->loop || !(other->runner || history_of(checker, other)->runs)))
    other = other->hh.next;
  /* With the wrong loop, the line to change is the one that chose the loop. */
  struct finding *finding =
      add_waiting(checker, event, object,
                  (struct occurrence){.rule = &rules[LOOP_NOT_RUN],
                                      .site = other && !history->runs ? object->created : NULL});
  if (!finding)
    return;
  struct buffer *out = &finding->message;
  append(out, "never had its callback: it is on ");
  append_safe(out, object->loop->name);
  append(out, history->runs ? ", which was not run again after it had been started."
                            : ", which was never run.");
  if (history->runs) {
    add_related(finding, history->site, "the last uv_run had already returned");
  } else if (other) {
    append(out, " The program ran ");
    append_safe(out, other->name);
    append(out, " instead.");
    add_related(finding, object->asked, "%s started it", apis[object->api].name);
    add_related(finding,
                other->runner && other->runner->run ? other->runner->run->site
                                                    : history_of(checker, other)->site,
                "uv_run ran the other loop");
  }
}

static void append_in_flight(struct buffer *out, const struct object *object) {
  append(out, "had not had its callback when the program ended");
  append(out, has_unsent_bytes(object) ? ", and its bytes were not all written." : ".");
}

static void add_in_flight(struct checker *checker, const struct event *event,
                          const struct object *object, const struct history *history) {
  bool is_left = !object->loop->runner && history->has_returned;
  bool ran_one_step = is_left && history->mode != UV_RUN_DEFAULT && !history->stopped_by;
  bool is_unfired = *mark_of(checker, object) != &HAS_FIRED;
  bool is_mistake = ran_one_step && history->runs == 1 && is_unfired;
  if (!is_mistake && !is_request(object->type))
    return;
  struct finding *finding = add_waiting(
      checker, event, object,
      (struct occurrence){.rule = &rules[ENDED_IN_FLIGHT],
                          .site = is_mistake ? history->site : NULL,
                          .is_note = !is_mistake && !has_unsent_bytes(object),
                          .fix = ran_one_step ? "Use UV_RUN_DEFAULT, or call uv_run again for as "
                                                "long as it does not return 0."
                                              : NULL});
  if (!finding)
    return;
  append_in_flight(&finding->message, object);
  if (ran_one_step)
    append_format(&finding->message, " %s runs only one iteration.", mode_name(history->mode));
  else if (!is_left)
    append(&finding->message, " It exited while uv_run was still running.");
  if (is_mistake)
    add_related(finding, object->asked, "%s started it", apis[object->api].name);
  add_related(finding, is_left ? history->stopped_by : object->loop->stopped_by,
              "uv_stop ended the run");
}

/* A runtime runs its loop to the end, unless the script tells it to exit. */
static void check_scripts_exit(struct checker *checker, const struct event *event) {
  const struct process *process = event->thread->process;
  for (const struct object *object = process->objects; object; object = object->next_in_process) {
    if (!is_request(object->type) || object->ended)
      continue;
    bool has_lost_bytes = has_unsent_bytes(object);
    const struct code *site = made_at(users_object(object));
    struct finding *finding =
        !is_users(site) || !(has_lost_bytes || object->type == OBJECT_FS)
            ? NULL
            : add_waiting(checker, event, object,
                          (struct occurrence){.rule = &rules[ENDED_IN_FLIGHT],
                                              .site = site,
                                              .is_note = !has_lost_bytes,
                                              .fix = process->runtime->exit_fix});
    if (finding)
      append_in_flight(&finding->message, object);
  }
}

static void check_late_send(struct checker *checker, const struct event *event,
                            const struct loop *loop) {
  const struct history *history = history_of(checker, loop);
  struct finding *finding =
      loop->runner || !history->late_send || history->mode != UV_RUN_DEFAULT
          ? NULL
          : add_occurrence(checker, event,
                           (struct occurrence){.rule = &rules[LOOP_NOT_RUN],
                                               .site = history->site,
                                               .time = event->thread->progressed_at - 1,
                                               .fix = "Make the async handle before this uv_run, "
                                                      "and leave it referenced."});
  if (!finding)
    return;
  append_safe(&finding->message, loop->name);
  append(&finding->message,
         " had nothing to wait for, so this uv_run returned. Another thread sent "
         "to the loop later, and nothing was running it.");
  add_related(finding, history->late_send, "uv_async_send was called");
}

/* A program that is interrupted may not have got to its other loops yet, unless it is waiting. */
static void on_process_ending(void *view, const struct event *event) {
  const struct process *process = event->thread->process;
  const struct poll *poll = &event->thread->poll;
  bool has_succeeded =
      process->ending == ENDING_STATUS && process->status == 0 && !process->was_interrupted;
  bool is_waiting = was_given_up_on(process) && poll->is_waiting && poll->timeout < 0 &&
                    event->time - poll->start > 200 * MS && process->thread_count == 1;
  if (process->runtime && has_succeeded && !((struct checker *)view)->model->lost)
    check_scripts_exit(view, event);
  if (was_given_up_on(process) && is_stuck(event->thread, event->time) &&
      event->thread->snapshots && event->thread->snapshots->flags & SNAPSHOT_SYNCHRONISES)
    for (const struct loop *loop = process->loops; loop; loop = loop->hh.next)
      check_late_send(view, event, loop);
  if (!is_judged(view, event) || process->has_forked || !(has_succeeded || is_waiting))
    return;
  if (find_cause(view, event, EFFECT_EARLY_END))
    return; /* a loop that a mistake has damaged can drop anything */
  for (const struct loop *loop = process->loops; loop; loop = loop->hh.next) {
    const struct history *history = history_of(view, loop);
    bool was_not_run = !loop->runner && !history->was_alive;
    if (loop->runner && loop->runner != event->thread)
      continue; /* a background thread is meant to end with the program */
    for (const struct object *object = loop->objects; object; object = object->next) {
      if (!awaits_loop(object))
        continue;
      if (was_not_run)
        add_not_run(view, event, object, history);
      else if (has_succeeded)
        add_in_flight(view, event, object, history);
    }
  }
}

static void on_loop_end(void *view, const struct event *event) {
  struct history *history = history_of(view, event->loop);
  confirm_tentative(view, &history->unreferenced);
  free(history);
  VIEW_DATA(event->loop, ((struct checker *)view)->slot) = NULL;
}

const struct checks early_end_checks = {RULES(rules), .call_roles = ROLE_BIT(HANDLE),
                                        .uses_slot = true,
                                        .handlers = {
                                            [EVENT_CALL] = on_call,
                                            [EVENT_CALLBACK] = on_callback,
                                            [EVENT_RUN_END] = on_run_end,
                                            [EVENT_PROCESS_ENDING] = on_process_ending,
                                            [EVENT_LOOP_END] = on_loop_end,
                                        }};
