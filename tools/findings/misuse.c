/* Checks on who uses a loop: another thread, its own callback, or a forked child. */
#include "findings/check.h"

enum { WRONG_THREAD, NESTED_RUN, FORK_WITHOUT_LOOP_FORK };

static const struct rule rules[] = {
    [WRONG_THREAD] = {.code = "wrong-thread",
                      .severity = SEVERITY_ERROR,
                      .rank = RANK_CAUSE,
                      .effects = EFFECT_ANY,
                      .statement =
                          "a loop and its handles are not thread-safe, apart from uv_async_send",
                      .source = "\"The I/O loop\", in \"Design overview\"",
                      .fix = "Only uv_async_send is safe from another thread, and a mutex does not "
                             "help. Send, and make the call in the async handle's callback."},
    [NESTED_RUN] = {.code = "nested-run",
                    .severity = SEVERITY_ERROR,
                    .rank = RANK_CAUSE,
                    .effects = EFFECT_ANY,
                    .statement = "uv_run is not re-entrant",
                    .source = "uv_run, in \"uv_loop_t\"",
                    .fix = "Return from the callback, and go on in a later one."},
    [FORK_WITHOUT_LOOP_FORK] = {.code = "fork-without-loop-fork",
                                .severity = SEVERITY_ERROR,
                                .rank = RANK_CAUSE,
                                .effects = EFFECT_ANY,
                                .statement = "a child must renew each loop that it goes on using",
                                .source = "uv_loop_fork, in \"uv_loop_t\"",
                                .fix = "Call uv_loop_fork in the child before it uses the loop."},
};

/* A call that touches a loop. uv_run is one too. */
struct loop_use {
  enum api api;
  const struct code *site;
  const struct loop *loop;
  const struct object *object; /* may be NULL */
};

static struct finding *add_error(struct checker *checker, const struct event *event,
                                 const struct code *site, int rule) {
  return add_occurrence(checker, event, (struct occurrence){.rule = &rules[rule], .site = site});
}

static void append_use(struct buffer *out, struct loop_use use) {
  append(out, apis[use.api].name);
  if (use.object) {
    append(out, " on ");
    append_object(out, use.object);
  }
}

static void check_thread(struct checker *checker, const struct event *event, struct loop_use use) {
  const struct thread *runner = use.loop->runner;
  if (!runner || runner == event->thread)
    return;
  struct finding *finding = add_error(checker, event, use.site, WRONG_THREAD);
  if (!finding)
    return;
  append_use(&finding->message, use);
  append_format(&finding->message, " was called on thread %d while thread %d was running ",
                event->thread->tid, runner->tid);
  append_safe(&finding->message, use.loop->name);
  append(&finding->message, ".");
}

/* Only the first use is named. The loop's view data is set once that has been seen. */
static void check_fork(struct checker *checker, const struct event *event, struct loop_use use) {
  if (!use.loop->is_inherited || use.api == API_uv_loop_fork ||
      apis[use.api].role == ROLE_LOOP_CLOSE || VIEW_DATA(use.loop, checker->slot))
    return;
  VIEW_DATA(use.loop, checker->slot) = checker;
  struct finding *finding = add_error(checker, event, use.site, FORK_WITHOUT_LOOP_FORK);
  if (!finding)
    return;
  append(&finding->message, "A forked child called ");
  append_use(&finding->message, use);
  append(&finding->message, " while ");
  append_safe(&finding->message, use.loop->name);
  append(&finding->message, " still shared its epoll and wake-up descriptors with the parent.");
}

static void on_call(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  if (!call->loop || call->synchronous || apis[call->api].role == ROLE_OTHER ||
      call->api == API_uv_async_send || call->api == API_uv_fs_req_cleanup)
    return;
  struct loop_use use = {call->api, call->site, call->loop,
                         call->handle ? call->handle : call->object};
  check_thread(view, event, use);
  check_fork(view, event, use);
}

static void on_run(void *view, const struct event *event) {
  const struct run_span *run = event->run, *outer = run->outer_run;
  const char *name = run->loop->name;
  if (run->resumed)
    return;
  struct loop_use use = {API_uv_run, run->site, run->loop};
  check_thread(view, event, use);
  check_fork(view, event, use);
  while (outer && outer->loop != run->loop)
    outer = outer->outer_run;
  struct finding *finding = outer ? add_error(view, event, run->site, NESTED_RUN) : NULL;
  if (finding) {
    append(&finding->message, "uv_run was called on ");
    append_safe(&finding->message, name);
    append(&finding->message, " from inside one of that loop's own callbacks.");
  }
}

const struct checks misuse_checks = {RULES(rules), .uses_slot = true,
                                     .handlers = {[EVENT_CALL] = on_call, [EVENT_RUN] = on_run}};
