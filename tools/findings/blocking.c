/* Checks on calls that do their work on the loop's own thread. */
#include "findings/endings.h"

static const struct rule rules[] = {
    {.code = "sync-io",
     .severity = SEVERITY_WARNING,
     .fix = "Give the call a callback, so that it runs off the loop's thread."},
};

static const char SPAWN_FIX[] = "uv_spawn forks, which takes longer the larger the process is. "
                                "Spawn early, or from a small helper process.";

enum { MANY_CALLS = 1000 };

/* The blocking calls from one line of a script. One call of the script's can be several of libuv's,
 * such as open, read and close, so only those like the first are counted. */
struct script_line {
  uint64_t key;
  UT_hash_handle hh;
  enum api first_api;
  uint64_t count, total;
};

struct blocking {
  struct script_line *lines;
  bool missed_some; /* calls came faster than their stacks were taken */
};

static bool is_long(const struct checker *checker, const struct call_span *call) {
  /* A process that dies in a call is noticed late. */
  uint64_t fifths = !call->span.returned ? 20 : call->api == API_uv_spawn ? 2 : 1;
  return call->span.duration >= stall_limit(checker) / 5 * fifths;
}

static void append_call(struct buffer *out, const struct call_span *call) {
  append(out, apis[call->api].name);
  append(out, call->path.length ? " " : "");
  append_visible(out, call->path.bytes, call->path.length);
}

static void check_one_call(struct checker *checker, const struct event *event) {
  const struct call_span *call = event->call;
  const struct runtime *runtime = event->thread->process->runtime;
  struct finding *finding = add_occurrence(
      checker, event,
      (struct occurrence){.rule = &rules[0],
                          .is_note = !is_long(checker, call) || is_dedicated_worker(event->thread),
                          .site = call->site,
                          .stack = call->object->stack,
                          .weight = call->span.duration,
                          .time = call->span.start,
                          .fix = call->api == API_uv_spawn ? SPAWN_FIX
                                 : runtime                 ? runtime->sync_io_fix
                                                           : NULL});
  if (!finding)
    return;
  append_call(&finding->message, call);
  append(&finding->message, " ran on the loop's thread, and blocked it for ");
  append_duration(&finding->message, call->span.duration);
  append(&finding->message, ".");
}

static void check_script_line(struct checker *checker, const struct event *event) {
  struct blocking *blocking = checker->state;
  const struct call_span *call = event->call;
  struct script_line *line;
  KEY_FIND_OR_ADD(blocking->lines, call->script->id, line);
  line->first_api = line->count ? line->first_api : call->api;
  line->count += call->api == line->first_api;
  line->total += call->span.duration;
  bool adds_up = line->count >= MANY_CALLS && line->total >= stall_limit(checker) / 10;
  struct finding *finding =
      add_occurrence(checker, event,
                     (struct occurrence){.rule = &rules[0],
                                         .is_note = (!is_long(checker, call) && !adds_up) ||
                                                    is_dedicated_worker(event->thread),
                                         .is_update = call->api != line->first_api,
                                         .site = call->script,
                                         .stack = call->object->stack,
                                         .weight = line->total,
                                         .time = call->span.start,
                                         .fix = event->thread->process->runtime->sync_io_fix});
  if (!finding)
    return;
  struct buffer *out = &finding->message;
  if (!append_script_call(out, call->object->stack))
    append_call(out, call);
  append(out, " ran on the loop's thread ");
  if (line->count > 1) {
    append(out, blocking->missed_some ? "at least " : "");
    append_plural(out, line->count, "time");
    append(out, " ");
  }
  append(out, "from this line, and blocked it for ");
  append_duration(out, line->total);
  append(out, line->count > 1 ? " in all." : ".");
}

static void on_call_end(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct call_span *call = event->call;
  const struct runtime *runtime = event->thread->process->runtime;
  if (!(call->synchronous || call->api == API_uv_spawn) || !event->thread->run || !call->object)
    return;
  if (runtime && runtime->is_loading(call->object->stack))
    return;
  /* Printing is synchronous by design. */
  bool is_printing =
      call->api == API_uv_fs_write && (call->arguments.fd == 1 || call->arguments.fd == 2);
  if (runtime && call->synchronous && !call->object->stack)
    ((struct blocking *)checker->state)->missed_some = true;
  if (runtime && call->script && call->synchronous && !is_printing)
    check_script_line(checker, event);
  else if (is_long(checker, call) || is_users(call->site))
    check_one_call(checker, event);
}

static void free_state(void *state) {
  TABLE_DESTROY(((struct blocking *)state)->lines, free);
}

const struct checks blocking_checks = {
    RULES(rules), .call_end_roles = ROLE_BIT(INIT) | ROLE_BIT(REQUEST),
    .state_size = sizeof(struct blocking), .free_state = free_state,
    .handlers = {[EVENT_CALL_END] = on_call_end}};
