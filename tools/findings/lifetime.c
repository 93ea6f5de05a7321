/* Checks on objects that live too long: why a loop will not close, will not end, or leaks. */
#include "findings/endings.h"
#include "findings/internal.h"
#include "findings/script_holders.h"

enum { UNCLOSED_HANDLE, CLOSE_NOT_FINISHED, KEEPS_ALIVE, MISSING_FS_CLEANUP };

static const struct rule rules[] = {
    [UNCLOSED_HANDLE] = {.code = "unclosed-handle",
                         .severity = SEVERITY_WARNING,
                         .statement = "a loop can be closed only when all of its handles have been "
                                      "closed and its requests have finished",
                         .source = "uv_loop_close, in \"uv_loop_t\"",
                         .fix = "Close it, and run the loop once more."},
    [CLOSE_NOT_FINISHED] = {.code = "close-not-finished",
                            .severity = SEVERITY_WARNING,
                            .statement = "a loop can be closed only when all of its handles have "
                                         "been closed and its requests have finished",
                            .source = "uv_loop_close, in \"uv_loop_t\"",
                            .fix = "Run the loop before uv_loop_close."},
    [KEEPS_ALIVE] = {.code = "keeps-alive",
                     .severity = SEVERITY_WARNING,
                     .is_list = true,
                     .fix = "Close it with uv_close when it has done its job, or uv_unref it if "
                            "the loop need not wait for it."},
    [MISSING_FS_CLEANUP] = {.code = "missing-fs-cleanup",
                            .severity = SEVERITY_WARNING,
                            .statement = "every finished file request needs uv_fs_req_cleanup",
                            .source = "uv_fs_req_cleanup, in \"File system operations\"",
                            .fix = "Call uv_fs_req_cleanup when you are done with each request, "
                                   "before you free or reuse it."},
};

static struct finding **pending_of(const struct checker *checker, const struct loop *loop) {
  return (struct finding **)&VIEW_DATA(loop, checker->slot);
}

/* Trying to close, and tidying up on EBUSY, is a sound way to end. So these wait with the loop, and
 * count only if it is never closed. */
static void on_call_end(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct call_span *call = event->call;
  if (call->api != API_uv_loop_close || call->result != UV_EBUSY || !call->loop ||
      checker->model->lost)
    return;
  struct finding **pending = pending_of(checker, call->loop);
  discard_tentative(pending);
  for (const struct object *object = call->loop->objects; object; object = object->next) {
    struct finding *finding = add_tentative(
        checker, pending, event,
        (struct occurrence){.rule = &rules[object->closing ? CLOSE_NOT_FINISHED : UNCLOSED_HANDLE],
                            .site = object->closing ? object->asked : object->created,
                            .stack = object->closing ? NULL : object->stack,
                            .fix = closing_advice(object)});
    if (finding) {
      append(&finding->message, "uv_loop_close failed with EBUSY: ");
      append_holder(&finding->message, object);
    }
  }
}

static void on_loop_end(void *view, const struct event *event) {
  const struct call_span *call = as_call(event->thread->top);
  if (call && call->loop == event->loop && apis[call->api].role == ROLE_LOOP_CLOSE)
    discard_tentative(pending_of(view, event->loop));
  else
    confirm_tentative(view, pending_of(view, event->loop));
}

/* An asynchronous request keeps a copy of its path, and some results are allocated. */
static bool holds_memory(const struct object *request) {
  static const enum api allocating[] = {API_uv_fs_scandir, API_uv_fs_readlink, API_uv_fs_realpath,
                                        API_uv_fs_statfs,  API_uv_fs_mkdtemp,  API_uv_fs_mkstemp,
                                        API_uv_fs_readdir};
  bool holds = request->callback && request->text;
  for (size_t i = 0; i < COUNT_OF(allocating); i++)
    holds |= request->api == allocating[i] && !request->failed;
  return holds;
}

static void add_uncleaned(struct checker *checker, const struct event *event,
                          const struct object *request, bool is_lost) {
  if (!holds_memory(request) || checker->model->lost)
    return;
  struct finding *finding = add_occurrence(checker, event,
                                           (struct occurrence){.rule = &rules[MISSING_FS_CLEANUP],
                                                               .is_note = !is_lost,
                                                               .site = request->created,
                                                               .time = request->created_at});
  if (finding) {
    append_object(&finding->message, request);
    append_format(&finding->message,
                  " (%s) never had uv_fs_req_cleanup, so the memory it holds leaks.",
                  apis[request->api].name);
  }
}

static void on_uncleaned(void *view, const struct event *event) {
  add_uncleaned(view, event, event->object, true);
}

/* One request left over at exit costs nothing. Several from one place are a leak. */
static void check_left_uncleaned(struct checker *checker, const struct event *event) {
  const struct code *recent[4] = {0};
  for (const struct object *request = event->thread->process->uncleaned; request;
       request = request->next) {
    if (request->references > 1) /* its callback is still running */
      continue;
    bool is_repeat = false;
    for (size_t i = 0; i < COUNT_OF(recent); i++)
      is_repeat |= recent[i] == request->created;
    recent[request->number % COUNT_OF(recent)] = request->created;
    add_uncleaned(checker, event, request, is_repeat);
  }
}

static const char *advice_for(const struct object *object) {
  if (is_request(object->type))
    return "A request holds the loop until its callback. Let it finish, cancel it, or close its "
           "handle.";
  if (object->type == OBJECT_PROCESS)
    return "If the child is blocked, read its output and close its input. If it has ended, leave "
           "waitpid to libuv. To let it run on, uv_unref its handle.";
  return rules[KEEPS_ALIVE].fix;
}

static bool only_follows_poll(const struct object *object) {
  return object->type == OBJECT_PREPARE || object->type == OBJECT_CHECK;
}

/* It has a `hang` finding, which says more. */
static bool is_stuck_job(const struct object *object, const struct event *event) {
  if (!is_pool_request(object->type) || !object->work.worker || object->work.ended)
    return false;
  const struct thread *thread = event->thread->process->threads;
  while (thread && thread->worker != object->work.worker)
    thread = thread->hh.next;
  return thread && is_stuck(thread, event->time);
}

/* A process's view data says whether it runs tests. By its end, its parents may be gone. */
static void on_libuv(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct process *process = event->thread->process;
  VIEW_DATA(process, checker->slot) = is_test_run(checker->model, process) ? checker : NULL;
}

static void list_holders(struct checker *checker, const struct event *event,
                         const struct loop *loop) {
  const struct runtime *runtime = event->thread->process->runtime;
  /* A runtime's main loop waits for its workers, and one of those may be the server. */
  bool serves = is_serving(loop);
  for (const struct loop *other = event->thread->process->loops; runtime && other;
       other = other->hh.next)
    serves |= other->runner && is_users_loop(other) && is_serving(other);
  const struct process *process = event->thread->process;
  /* Its own handler of the interruption has ended it. */
  bool has_planned_end = is_request_to_end(process->handled_signal) &&
                         process->ending == ENDING_STATUS &&
                         (!fatal_signal(process) || is_handling_signal(loop->runner));
  bool is_meant_to_stay = (serves || has_planned_end) && !VIEW_DATA(process, checker->slot);
  /* With an idle handle that has work to do, the loop is not waiting for any of these. */
  bool is_working = loop->runner->poll.state & LOOP_IDLE;
  struct listed_tasks listed = {0};
  if (runtime)
    listed = list_script_tasks(
        checker, event, loop,
        (struct occurrence){.rule = &rules[KEEPS_ALIVE], .is_note = is_meant_to_stay});
  for (const struct object *object = loop->objects; object; object = object->next) {
    struct occurrence occurrence = {.rule = &rules[KEEPS_ALIVE],
                                    .is_note = is_meant_to_stay || is_working,
                                    .fix = is_meant_to_stay && is_listener(object) ? LISTENER_ADVICE
                                                                                   : NULL};
    if (!keeps_loop_alive(object) || object->closing || is_stuck_job(object, event) ||
        (!object->created && object->callback && object->callback->is_housekeeping) ||
        stands_for_tasks(object, listed) ||
        (runtime && list_script_holder(checker, event, object, occurrence)))
      continue;
    bool is_unwoken = !runtime && only_follows_poll(object) && loop->runner->poll.timeout < 0;
    occurrence.site = object->created ? object->created : object->callback;
    if (is_unwoken) {
      occurrence.site = object->asked ? object->asked : occurrence.site;
      occurrence.fix = "To run in every iteration without waiting, use an idle handle. Otherwise "
                       "stop it or uv_unref it.";
    }
    occurrence.stack = object->stack;
    occurrence.group = object->type;
    if (!occurrence.fix)
      occurrence.fix = runtime ? runtime->keeps_alive_fix : advice_for(object);
    struct finding *finding = add_occurrence(checker, event, occurrence);
    if (finding) {
      append_safe(&finding->message, loop->name);
      append(&finding->message, " is kept alive: ");
      append_holder(&finding->message, object);
      if (is_unwoken)
        append(&finding->message, " It does not end poll's wait, so it runs again only when "
                                  "something else wakes the loop.");
      if (runtime && object->type == OBJECT_TIMER && object->created)
        append_format(&finding->message, " %s", runtime->timer_remark);
    }
  }
}

/* If the program went on to succeed, it meant to end those children, and nothing hung. A test
 * runner does that to one that will not exit. */
static void excuse_children(struct checker *checker) {
  for (struct finding *finding = checker->findings->all; finding; finding = finding->hh.next)
    if (finding->rule == &rules[KEEPS_ALIVE])
      finding->severity = SEVERITY_NOTE;
}

static void on_process_ending(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct process *process = event->thread->process;
  bool *has_run_tests = checker->state;
  *has_run_tests |= VIEW_DATA(process, checker->slot) != NULL;
  if (process->ending == ENDING_STATUS && !process->status && !process->was_interrupted &&
      !*has_run_tests)
    excuse_children(checker);
  /* A child's status is unknown, but one that ends in the middle of a wait did not choose to. */
  bool is_hung = was_given_up_on(process) ||
                 (process->runtime && process->was_interrupted && !fatal_signal(process)) ||
                 (process->ending == ENDING_GONE && event->thread->poll.is_waiting);
  for (const struct loop *loop = process->loops; is_hung && loop; loop = loop->hh.next)
    if (loop->runner && is_users_loop(loop) && !is_stuck(loop->runner, event->time) &&
        !is_spinning(view, loop->runner) && !is_explained_by_samples(view, loop) &&
        !is_unreferenced_worker(loop->runner))
      list_holders(view, event, loop);
  check_left_uncleaned(view, event);
}

const struct checks lifetime_checks = {RULES(rules), .call_end_roles = ROLE_BIT(LOOP_CLOSE),
                                       .uses_slot = true, .state_size = sizeof(bool),
                                       .handlers = {
                                           [EVENT_LIBUV] = on_libuv,
                                           [EVENT_CALL_END] = on_call_end,
                                           [EVENT_LOOP_END] = on_loop_end,
                                           [EVENT_UNCLEANED] = on_uncleaned,
                                           [EVENT_PROCESS_ENDING] = on_process_ending,
                                       }};
