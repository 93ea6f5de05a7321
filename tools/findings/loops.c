/* Checks that each loop is used only between its init and its close. */
#include "findings/mistakes.h"

enum { LOOP_BEFORE_INIT, LOOP_AFTER_CLOSE, LOOP_INITIALISED_TWICE, LOOP_CLOSED_IN_USE };

#define LOOP_LIFE_RULE \
  .statement = "a loop exists from uv_loop_init until uv_loop_close, and cannot be moved", \
  .source = "\"uv_loop_t\""

static const struct rule rules[] = {
    [LOOP_BEFORE_INIT] = {.code = "loop-before-init",
                          BREACH,
                          LOOP_LIFE_RULE,
                          .fix = "Call uv_loop_init first, or use uv_default_loop. Pass a loop by "
                                 "pointer, never as a copy."},
    [LOOP_AFTER_CLOSE] =
        {.code = "loop-after-close",
         BREACH,
         LOOP_LIFE_RULE,
         .fix = "Close the loop last, and only once; or call uv_loop_init again first."},
    [LOOP_INITIALISED_TWICE] = {.code = "loop-initialised-twice",
                                BREACH,
                                LOOP_LIFE_RULE,
                                .fix = "Initialise a loop once, before its handles. "
                                       "uv_default_loop and uv_loop_new have done so already."},
    [LOOP_CLOSED_IN_USE] =
        {.code = "loop-closed-in-use",
         BREACH,
         .statement =
             "a loop is closed only when it has finished running, and all that is on it is closed",
         .source = "uv_loop_close, in \"uv_loop_t\"",
         .fix = "Close the handles, let uv_run return, and then close the loop."},
};

static void check_use(struct checker *checker, const struct event *event, enum api api,
                      const struct code *site, const struct loop *loop) {
  bool is_unmade = !loop->created && saw_every_init(checker, event->thread->process);
  if (!(loop->is_closed || is_unmade) || VIEW_DATA(loop, checker->slot))
    return;
  VIEW_DATA(loop, checker->slot) = checker; /* only the first use is named */
  struct finding *finding = add_breach(
      checker, event,
      (struct breach){&rules[loop->is_closed ? LOOP_AFTER_CLOSE : LOOP_BEFORE_INIT], site});
  if (!finding)
    return;
  append_format(&finding->message, "%s was given ", apis[api].name);
  append_safe(&finding->message,
              loop->is_closed ? loop->name : "memory where no loop had been initialised");
  append(&finding->message, loop->is_closed ? ", which had been closed." : ".");
  add_related(finding, loop->created, "it was initialised");
  add_related(finding, loop->closed_by, "it was closed");
}

static void add_reinitialised(struct checker *checker, const struct event *event,
                              const struct code *site, const struct loop *old,
                              const struct object *lost) {
  if (VIEW_DATA(old, checker->slot))
    return;
  VIEW_DATA(old, checker->slot) = checker;
  struct finding *finding = add_breach(
      checker, event, (struct breach){&rules[LOOP_INITIALISED_TWICE], site, .object = lost});
  if (!finding)
    return;
  append(&finding->message, "uv_loop_init wiped ");
  append_safe(&finding->message, old->name);
  append(&finding->message, ", which was still in use");
  if (lost) {
    append(&finding->message, " by ");
    append_object(&finding->message, lost);
  }
  append(&finding->message, ".");
  add_related(finding, old->created, "the loop was first initialised");
  if (lost)
    add_history(finding, lost);
}

/* A loop that has run, and whose memory is then used again, may simply have been dropped. */
static void check_init(struct checker *checker, const struct event *event) {
  const struct loop *old;
  KEY_FIND(event->thread->process->loops, event->call->operands.loop, old);
  if (!old || old->is_inherited || (old->iterations && !old->runner && !old->is_default))
    return;
  const struct object *lost = old->objects;
  while (lost && (!keeps_loop_alive(lost) || is_blamed(checker, lost)))
    lost = lost->next;
  if (lost || old->runner)
    add_reinitialised(checker, event, event->call->site, old, lost);
}

/* A handle that ended without being closed went with its loop. */
static void check_orphan(struct checker *checker, const struct event *event,
                         const struct object *handle) {
  const struct loop *successor = NULL;
  if (handle && handle->ended && !handle->closing && !handle->failed && handle->loop)
    KEY_FIND(event->thread->process->loops, handle->loop->key, successor);
  if (successor && successor != handle->loop)
    add_reinitialised(checker, event, successor->created, handle->loop, handle);
}

static void check_close(struct checker *checker, const struct event *event) {
  const struct call_span *call = event->call;
  const struct object *open = call->loop->objects;
  /* uv_loop_close refuses a loop that has objects, but uv_loop_delete asserts. */
  if (open ? call->api != API_uv_loop_delete : !call->loop->runner)
    return;
  struct finding *finding =
      add_breach(checker, event, (struct breach){&rules[LOOP_CLOSED_IN_USE], call->site});
  if (!finding)
    return;
  append_format(&finding->message, "%s was called on ", apis[call->api].name);
  append_safe(&finding->message, call->loop->name);
  append(&finding->message, open ? " too early: " : " while uv_run was still running it.");
  if (open)
    append_holder(&finding->message, open);
}

static void on_call(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct call_span *call = event->call;
  enum role role = apis[call->api].role;
  if (call->synchronous || role >= ROLE_FOLLOW_UP || !saw_everything(checker->model))
    return;
  if (call->api == API_uv_loop_init)
    check_init(checker, event);
  else if (call->operands.handle && role != ROLE_INIT)
    check_orphan(checker, event, handle_of(call));
  else if (call->loop)
    check_use(checker, event, call->api, call->site, call->loop);
  if (role == ROLE_LOOP_CLOSE && call->loop && !call->loop->is_closed)
    check_close(checker, event);
}

static void on_run(void *view, const struct event *event) {
  if (!event->run->resumed)
    check_use(view, event, API_uv_run, event->run->site, event->run->loop);
}

const struct checks loop_checks = {RULES(rules), .uses_slot = true,
                                   .handlers = {[EVENT_CALL] = on_call, [EVENT_RUN] = on_run}};
