/* Checks on handles that pile up, by the line that made them. */
#include "findings/check.h"

static const struct rule rules[] = {
    {.code = "handles-pile-up",
     .severity = SEVERITY_WARNING,
     .statement = "a handle keeps its memory and its descriptor until uv_close, whatever else has "
                  "happened to it",
     .source = "uv_close, in \"uv_handle_t\"",
     .fix = "Check that each of them is closed when it is no longer needed."},
};

/* So many from one line are a pile: spent streams and processes, spent timers, and open handles. */
enum { SPENT_MIN = 4, SPENT_TIMERS_MIN = 20, OPEN_MIN = 100 };

/* A handle's view data. */
enum {
  MADE_IN_LOOP = 1,
  SPENT = 2 /* its last callback has come, and nothing was done with it since */
};

struct pile {
  uint64_t key;
  UT_hash_handle hh;
  const struct code *site;
  const struct code *last_callback; /* of a spent one */
  enum object_type type;
  uint64_t open, spent, made_in_loop, first_at;
};

static struct pile **piles_of(const struct checker *checker, const struct event *event) {
  return (struct pile **)&VIEW_DATA(event->thread->process, checker->slot);
}

static uintptr_t state_of(const struct checker *checker, const struct object *handle) {
  return (uintptr_t)VIEW_DATA(handle, checker->slot);
}

static void set_spent(const struct checker *checker, const struct object *handle, bool is_spent) {
  VIEW_DATA(handle, checker->slot) =
      (void *)((state_of(checker, handle) & MADE_IN_LOOP) | (is_spent ? SPENT : 0));
}

static const struct code *site_of(const struct object *handle) {
  const struct code *site = made_at(handle);
  return site ? site : handle->callback;
}

static void add_to_pile(const struct checker *checker, const struct event *event,
                        const struct object *handle) {
  struct pile **piles = piles_of(checker, event);
  const struct code *site = site_of(handle);
  struct pile *pile;
  KEY_FIND_OR_ADD(*piles, (uint64_t)(site ? site->id : 0) << 8 | handle->type, pile);
  pile->site = site;
  pile->type = handle->type;
  pile->first_at = pile->open++ ? pile->first_at : handle->created_at;
  pile->made_in_loop += state_of(checker, handle) & MADE_IN_LOOP || !handle->created;
  if (state_of(checker, handle) == (MADE_IN_LOOP | SPENT)) {
    pile->spent++;
    pile->last_callback = handle->callback;
  }
}

static void on_call_end(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct call_span *call = event->call;
  const struct object *handle = call->handle ? call->handle : call->object;
  enum role role = apis[call->api].role;
  if (!handle || is_request(handle->type) || call->result < 0)
    return;
  const struct callback_span *callback = current_callback(event->thread);
  bool starts = role == ROLE_START || call->api == API_uv_timer_again;
  /* A reply from the very callback that is told of the end does not make the stream useful. */
  bool writes_later =
      apis[call->api].arguments == ARGUMENTS_BYTES && !(callback && callback->object == handle);
  if (role == ROLE_INIT)
    VIEW_DATA(handle, checker->slot) = (void *)(uintptr_t)(event->thread->run ? MADE_IN_LOOP : 0);
  else if (starts || writes_later)
    set_spent(checker, handle, false);
  /* Closing everything at the end does not undo the pile that there was until then. */
  else if (role == ROLE_CLOSE && callback && callback->kind == KIND_WALK &&
           state_of(checker, handle) & SPENT)
    add_to_pile(checker, event, handle);
}

static void on_callback(void *view, const struct event *event) {
  const struct callback_span *callback = event->callback;
  bool is_last =
      callback->kind == KIND_EXIT || (callback->kind == KIND_TIMER && !callback->object->active) ||
      (callback->kind == KIND_READ && callback->status < 0 && callback->status != UV_ENOBUFS);
  if (is_last)
    set_spent(view, callback->object, true);
}

static void append_spent(struct finding *finding, const struct pile *pile) {
  struct buffer *out = &finding->message;
  append_count(out, pile->spent);
  append_format(out,
                " %s handles from this line were left open although they can do nothing more: ",
                object_type_names[pile->type]);
  append(out, pile->type == OBJECT_TIMER ? "each had fired, and was not started again."
              : pile->type == OBJECT_PROCESS
                  ? "each one's child had exited."
                  : "each had read its end of file or an error, and still held its descriptor.");
  if (is_users(pile->last_callback))
    add_related(finding, pile->last_callback, "this callback was told so, and did not close them");
}

static void report_pile(struct checker *checker, const struct event *event,
                        const struct pile *pile) {
  const struct process *process = event->thread->process;
  bool is_spent = pile->spent >= (pile->type == OBJECT_TIMER ? SPENT_TIMERS_MIN : SPENT_MIN);
  if (!is_spent && pile->made_in_loop < OPEN_MIN)
    return;
  struct finding *finding = add_occurrence(
      checker, event,
      (struct occurrence){.rule = &rules[0],
                          .site = pile->site,
                          .group = pile->type,
                          .weight = pile->open,
                          .time = pile->first_at,
                          .is_note = !is_spent,
                          .fix = process->runtime ? process->runtime->keeps_alive_fix
                                 : is_spent ? "Call uv_close in the callback that tells of the "
                                              "end, and free the handle in its close callback."
                                            : NULL});
  if (finding && is_spent) {
    append_spent(finding, pile);
  } else if (finding) {
    append_count(&finding->message, pile->open);
    append_format(&finding->message, " %s handles like this one are open at once.",
                  object_type_names[pile->type]);
  }
}

static void on_process_ending(void *view, const struct event *event) {
  struct checker *checker = view;
  struct pile **piles = piles_of(checker, event);
  for (const struct object *object = event->thread->process->objects; object;
       object = object->next_in_process)
    if (!is_request(object->type) && !object->closing && !checker->model->lost)
      add_to_pile(checker, event, object);
  for (const struct pile *pile = *piles; pile; pile = pile->hh.next)
    report_pile(checker, event, pile);
  TABLE_DESTROY(*piles, free);
}

const struct checks pile_checks = {RULES(rules), .uses_slot = true,
                                   .handlers = {
                                       [EVENT_CALL_END] = on_call_end,
                                       [EVENT_CALLBACK] = on_callback,
                                       [EVENT_PROCESS_ENDING] = on_process_ending,
                                   }};
