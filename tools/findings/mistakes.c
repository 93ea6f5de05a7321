/* Decides when a broken rule becomes a finding: once for each object, and only when it matters.
 *
 * A program may exit without closing anything, and may drop a loop with all that is on it. So what
 * it does to an idle loop's objects waits in that loop's view data until the loop is used again. */
#include "findings/mistakes.h"

#include "findings/endings.h"
#include "findings/internal.h"

struct waiting {
  struct finding *findings;
  struct finding *lasting; /* these are worth a note even if the loop is never used again */
};

/* tables.c lists this file first, so that what waited comes before what follows from it. */
static unsigned own_slot(const struct checker *checker) {
  return checker->findings->checkers[0].slot;
}

bool is_blamed(const struct checker *checker, const struct object *object) {
  return object && VIEW_DATA(object, own_slot(checker));
}

/* A callback that ends in a jump to a library's function has no frame on the stack. */
static const struct code *find_site(const struct thread *thread, const struct code *site) {
  const struct callback_span *callback = current_callback(thread);
  bool lacks_users_frame = thread->stack && !is_users(users_site(site, thread->stack));
  return lacks_users_frame && callback && is_users(callback->function) ? callback->function : site;
}

struct finding *add_breach(struct checker *checker, const struct event *event,
                           struct breach breach) {
  const struct thread *thread = event->thread;
  void **blame = breach.object ? &VIEW_DATA(breach.object, own_slot(checker)) : NULL;
  if (blame && (*blame || VIEW_DATA(thread->process, own_slot(checker))))
    return NULL;
  if (blame && breach.rule->severity == SEVERITY_ERROR && !breach.is_note)
    *blame = checker;
  /* How a runtime uses libuv is not the doing of the script that was running. */
  struct occurrence occurrence = {breach.rule,
                                  find_site(thread, breach.site),
                                  thread->process->runtime ? NULL : thread->stack,
                                  breach.fix,
                                  .time = breach.time,
                                  .is_note = breach.is_note};
  /* Destructors and exit handlers run while a callback that called exit is still open. */
  if (!breach.harms || (breach.harms->runner && !is_exiting(thread->process, thread->stack)))
    return add_occurrence(checker, event, occurrence);
  if (breach.harms->is_closed)
    return NULL;
  struct waiting **waiting = (struct waiting **)&VIEW_DATA(breach.harms, own_slot(checker));
  *waiting = *waiting ? *waiting : NEW(struct waiting);
  return add_tentative(checker,
                       breach.is_note_if_harmless ? &(*waiting)->lasting : &(*waiting)->findings,
                       event, occurrence);
}

static void confirm(struct checker *checker, const struct event *event, struct finding **table) {
  for (struct finding *finding = *table, *known; finding; finding = finding->hh.next) {
    KEY_FIND(checker->findings->all, finding->key, known);
    if (!known && finding->severity != SEVERITY_NOTE)
      announce_soon(checker->findings, event, finding);
  }
  confirm_tentative(checker, table);
}

static void end_waiting(struct checker *checker, const struct event *event, const struct loop *loop,
                        bool is_used) {
  struct waiting *waiting = loop ? VIEW_DATA(loop, checker->slot) : NULL;
  if (!waiting)
    return;
  if (is_used) {
    confirm(checker, event, &waiting->findings);
    confirm(checker, event, &waiting->lasting);
  }
  discard_tentative(&waiting->findings);

  for (struct finding *finding = waiting->lasting; finding; finding = finding->hh.next) {
    finding->severity = SEVERITY_NOTE;
    append(&finding->message, " No harm came of it, since the loop was not used again.");
  }
  confirm_tentative(checker, &waiting->lasting);
  free(waiting);
  VIEW_DATA(loop, checker->slot) = NULL;
}

static void on_call(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  if (!call->synchronous && apis[call->api].role < ROLE_FOLLOW_UP)
    end_waiting(view, event, call->loop, true);
}

static void on_run(void *view, const struct event *event) {
  end_waiting(view, event, event->run->loop, true);
}

static void on_loop_end(void *view, const struct event *event) {
  end_waiting(view, event, event->loop, false);
}

/* The process's view data says that some of its calls or callbacks went unseen. */
static void on_notice(void *view, const struct event *event) {
  if (event->message.flags & NOTICE_CALLS_UNSEEN)
    VIEW_DATA(event->thread->process, ((struct checker *)view)->slot) = view;
}

bool saw_every_init(const struct checker *checker, const struct process *process) {
  return saw_everything(checker->model) && !(process->flags & PROCESS_FORKED) &&
         !VIEW_DATA(process, own_slot(checker));
}

void add_history(struct finding *finding, const struct object *object) {
  const char *function = apis[object->api].name;
  if (is_request(object->type)) {
    add_related(finding, object->created, "%s submitted it", function);
    return;
  }
  add_related(finding, object->created, "it was initialised");
  if (object->closing)
    add_related(finding, object->asked,
                object->ended ? "%s closed it"
                              : "%s began to close it; its close callback had not run",
                function);
  else if (apis[object->api].role == ROLE_START)
    add_related(finding, object->asked, "%s started it", function);
}

void append_call_on(struct buffer *out, enum api api, const struct object *object) {
  append_format(out, "%s was called on ", apis[api].name);
  append_object(out, object);
}

void append_unchecked_remark(struct buffer *out, const struct process *process) {
  if (!(process->flags & PROCESS_MEMORY_CHECKED))
    append(out, " If its memory had been freed, `record --check` would name the free.");
}

const struct checks mistake_checks = {.uses_slot = true,
                                      .handlers = {[EVENT_CALL] = on_call,
                                                   [EVENT_RUN] = on_run,
                                                   [EVENT_LOOP_END] = on_loop_end,
                                                   [EVENT_NOTICE] = on_notice}};
