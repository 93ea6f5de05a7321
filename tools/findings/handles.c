/* Checks that each handle is used only between its init and its close, and as what it is. */
#include "findings/mistakes.h"

enum {
  USED_BEFORE_INIT,
  HANDLE_MOVED,
  WRONG_HANDLE_TYPE,
  CLOSED_TWICE,
  USED_WHILE_CLOSING,
  REFUSED_WHILE_CLOSING,
  USED_AFTER_CLOSE,
  INITIALISED_TWICE,
  REUSED_WHILE_CLOSING,
  STOPPED_IN_ALLOC
};

#define CLOSING_RULE \
  .statement = "after uv_close, a handle can only wait for its close callback", \
  .source = "uv_close, in \"uv_handle_t\""

static const struct rule rules[] = {
    [USED_BEFORE_INIT] = {.code = "used-before-init",
                          BREACH,
                          .statement = "a handle must be initialised before any other use",
                          .source = "each type's init function, and uv_accept",
                          .fix = "Call the handle's init function first, and check that it "
                                 "succeeded. Check too that this is the right pointer."},
    [HANDLE_MOVED] =
        {.code = "handle-moved",
         BREACH,
         .statement = "a handle must stay at the address where it was initialised",
         .source = "the introduction of \"uv_handle_t\"",
         .fix = "Initialise the handle where it is to stay, and pass pointers to it. Never assign "
                "it, return it by value, or keep it in a container that moves its items."},
    [WRONG_HANDLE_TYPE] =
        {.code = "wrong-handle-type",
         BREACH,
         .statement = "each function takes only its own type of handle",
         .source = "assertions in stream.c, tcp.c and udp.c",
         .fix = "Check the cast, and that the handle was initialised with the right function."},
    [CLOSED_TWICE] = {.code = "closed-twice",
                      BREACH,
                      .statement = "a handle is closed once",
                      .source = "the assertion in uv_close, in core.c",
                      .fix = "Close it in one place, or test uv_is_closing first."},
    [USED_WHILE_CLOSING] = {.code = "used-while-closing",
                            BREACH,
                            CLOSING_RULE,
                            .fix = "Make this call before uv_close, or test uv_is_closing first. "
                                   "uv_close stops the handle by itself."},
    [REFUSED_WHILE_CLOSING] =
        {.code = "refused-while-closing",
         .severity = SEVERITY_WARNING,
         .rank = RANK_CAUSE,
         .effects = EFFECT_EARLY_END,
         CLOSING_RULE,
         .fix = "Close the handle only when it has no more to do, or test uv_is_closing first."},
    [USED_AFTER_CLOSE] = {.code = "used-after-close",
                          BREACH,
                          .statement = "a closed handle is no longer a handle",
                          .source = "uv_is_closing, in \"uv_handle_t\"",
                          .fix = "Drop your pointers to it in its close callback, or initialise it "
                                 "again first. To pause a handle, stop it instead of closing it."},
    [INITIALISED_TWICE] = {.code = "initialised-twice",
                           BREACH,
                           HANDLE_MEMORY_RULE,
                           .fix = "Initialise it once and only start it again; or uv_close it, and "
                                  "initialise it anew after its close callback."},
    [REUSED_WHILE_CLOSING] = {.code = "reused-while-closing",
                              BREACH,
                              HANDLE_MEMORY_RULE,
                              .fix = "Reuse or free it in the close callback."},
    [STOPPED_IN_ALLOC] = {.code = "stopped-in-alloc",
                          BREACH,
                          .statement = "libuv goes on to read, and to call the read callback, once "
                                       "the allocation callback returns",
                          .source = "uv__read, in stream.c",
                          .fix = "Give an empty buffer, and stop or close the handle when the read "
                                 "callback gets UV_ENOBUFS."},
};

enum { LOWEST_ADDRESS = 4096 }; /* what is below is a NULL pointer, which arguments.c reports */

#define TYPE(name) (1U << OBJECT_##name)

/* The types that each run of rows in event/functions.h takes. */
static unsigned types_taken_by(enum api api) {
  static const struct {
    enum api first, last;
    unsigned types;
  } runs[] = {
      {API_uv_idle_start, API_uv_idle_stop, TYPE(IDLE)},
      {API_uv_prepare_start, API_uv_prepare_stop, TYPE(PREPARE)},
      {API_uv_check_start, API_uv_check_stop, TYPE(CHECK)},
      {API_uv_timer_start, API_uv_timer_set_repeat, TYPE(TIMER)},
      {API_uv_async_send, API_uv_async_send, TYPE(ASYNC)},
      {API_uv_listen, API_uv_listen, TYPE(TCP) | TYPE(PIPE)},
      {API_uv_accept, API_uv_accept, TYPE(TCP) | TYPE(PIPE) | TYPE(UDP)},
      {API_uv_read_start, API_uv_shutdown, TYPE(TCP) | TYPE(PIPE) | TYPE(TTY)},
      {API_uv_tcp_open, API_uv_tcp_close_reset, TYPE(TCP)},
      {API_uv_pipe_open, API_uv_pipe_connect2, TYPE(PIPE)},
      {API_uv_udp_open, API_uv_udp_recv_stop, TYPE(UDP)},
      {API_uv_udp_connect, API_uv_udp_open_ex, TYPE(UDP)},
      {API_uv_poll_start, API_uv_poll_stop, TYPE(POLL)},
      {API_uv_signal_start, API_uv_signal_stop, TYPE(SIGNAL)},
      {API_uv_process_kill, API_uv_process_kill, TYPE(PROCESS)},
      {API_uv_fs_event_start, API_uv_fs_event_stop, TYPE(FS_EVENT)},
      {API_uv_fs_poll_start, API_uv_fs_poll_stop, TYPE(FS_POLL)},
  };
  for (size_t i = 0; i < COUNT_OF(runs); i++)
    if (api >= runs[i].first && api <= runs[i].last)
      return runs[i].types;
  return ~0U;
}

/* What libuv does when the handle is closing. Stopping a poll or signal handle then asserts. */
static enum outcome { IGNORES, REFUSES, BREAKS } outcome_when_closing(enum api api) {
  switch (api) {
  case API_uv_ref:
  case API_uv_unref:
  case API_uv_idle_stop:
  case API_uv_prepare_stop:
  case API_uv_check_stop:
  case API_uv_timer_stop:
  case API_uv_timer_set_repeat:
  case API_uv_read_stop:
  case API_uv_udp_recv_stop:
  case API_uv_fs_event_stop:
  case API_uv_fs_poll_stop:
  case API_uv_process_kill:
    return IGNORES;
  case API_uv_timer_start:
  case API_uv_timer_again:
  case API_uv_listen:
  case API_uv_read_start:
  case API_uv_write:
  case API_uv_write2:
  case API_uv_try_write:
  case API_uv_try_write2:
  case API_uv_shutdown:
  case API_uv_tcp_bind:
  case API_uv_pipe_bind:
  case API_uv_pipe_bind2:
    return REFUSES;
  default:
    return BREAKS;
  }
}

/* `rest` continues "uv_close was called on timer#1". */
static void add_misuse(struct checker *checker, const struct event *event, int rule, bool is_note,
                       const char *rest) {
  const struct call_span *call = event->call;
  const struct object *handle = handle_of(call);
  struct finding *finding =
      add_breach(checker, event,
                 (struct breach){&rules[rule], call->site, .object = handle, .is_note = is_note});
  if (!finding)
    return;
  append_call_on(&finding->message, call->api, handle);
  append(&finding->message, rest);
  add_history(finding, handle);
}

/* Of several handles that it could be a copy of, the newest is the likeliest. */
static const struct object *find_original(const struct object *copy) {
  enum { STEPS_MAX = 64 };
  const struct object *other = copy;
  for (int i = 0; i < STEPS_MAX && copy->loop && other != copy->loop->objects; i++) {
    other = other->prev;
    if (other->type == copy->type && other->created)
      return other;
  }
  return NULL;
}

/* The model remembers only the handles that were closed last. */
static void add_forgotten(struct checker *checker, const struct event *event) {
  const struct call_span *call = event->call;
  bool is_close = apis[call->api].role == ROLE_CLOSE;
  struct finding *finding =
      add_breach(checker, event,
                 (struct breach){&rules[is_close ? CLOSED_TWICE : USED_AFTER_CLOSE], call->site,
                                 .is_note = outcome_when_closing(call->api) == IGNORES});
  if (finding)
    append_format(&finding->message, "%s was called on a %s handle that had been closed.",
                  apis[call->api].name, object_type_names[call->operands.handle_type]);
}

static void check_unknown(struct checker *checker, const struct event *event) {
  const struct call_span *call = event->call;
  const struct object *copy = handle_of(call), *original = copy ? find_original(copy) : NULL;
  struct finding *finding =
      add_breach(checker, event,
                 (struct breach){&rules[original ? HANDLE_MOVED : USED_BEFORE_INIT], call->site,
                                 .object = copy});
  if (!finding)
    return;
  append_format(&finding->message, "%s was given memory where no handle had been initialised.",
                apis[call->api].name);
  if (!original)
    return;
  append_format(&finding->message, " It holds a copy of a %s handle, probably ",
                object_type_names[copy->type]);
  append_object(&finding->message, original);
  append(&finding->message, ", and libuv still points at the original.");
  add_history(finding, original);
}

static void check_ended(struct checker *checker, const struct event *event,
                        const struct object *handle) {
  const struct call_span *call = event->call;
  if (handle->failed && !handle->closing)
    add_misuse(checker, event, USED_BEFORE_INIT, false, ", whose initialisation had failed.");
  else if (!handle->closing) /* its loop was replaced, which loops.c reports */
    return;
  else if (apis[call->api].role == ROLE_CLOSE)
    add_misuse(checker, event, CLOSED_TWICE, false, ", which was closed already.");
  else if (!is_intact(call, handle))
    add_misuse(checker, event, USED_AFTER_CLOSE, false,
               ", which had been closed, and whose memory has since been freed or reused.");
  else
    add_misuse(checker, event, USED_AFTER_CLOSE, outcome_when_closing(call->api) == IGNORES,
               ", which had been closed.");
}

static void check_closing(struct checker *checker, const struct event *event) {
  enum api api = event->call->api;
  if (apis[api].role == ROLE_CLOSE)
    add_misuse(checker, event, CLOSED_TWICE, false, ", which was already closing.");
  else if (outcome_when_closing(api) == BREAKS)
    add_misuse(checker, event, USED_WHILE_CLOSING, false, ", which was closing.");
  else if (outcome_when_closing(api) == REFUSES)
    add_misuse(checker, event, REFUSED_WHILE_CLOSING, false,
               ", which was closing, so the call did nothing.");
}

static bool stops_own_read(const struct event *event, const struct object *handle) {
  enum api api = event->call->api;
  const struct callback_span *callback = as_callback(event->span->parent);
  return callback && callback->kind == KIND_ALLOC && callback->object == handle &&
         (apis[api].role == ROLE_CLOSE || api == API_uv_read_stop || api == API_uv_udp_recv_stop);
}

static void on_call(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct call_span *call = event->call;
  const struct object *handle = handle_of(call);
  if (call->operands.handle < LOWEST_ADDRESS || apis[call->api].role == ROLE_INIT ||
      !saw_everything(checker->model))
    return;
  if (!handle && call->operands.is_closed) {
    add_forgotten(checker, event);
  } else if (call->operands.is_new_handle || !handle) {
    if (saw_every_init(checker, event->thread->process))
      check_unknown(checker, event);
  } else if (handle->ended) {
    check_ended(checker, event, handle);
  } else if (handle->closing) {
    check_closing(checker, event);
  } else if (handle->created && !(types_taken_by(call->api) >> handle->type & 1)) {
    add_misuse(checker, event, WRONG_HANDLE_TYPE, false, ", which is another type of handle.");
  } else if (stops_own_read(event, handle)) {
    add_misuse(checker, event, STOPPED_IN_ALLOC, false, " from that handle's allocation callback.");
  }
}

static void on_replaced(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct object *old = event->object;
  const struct call_span *call = as_call(event->thread->top);
  if (is_request(old->type) || !call || !apis[call->api].creates || !old->loop ||
      checker->model->lost)
    return;
  struct finding *finding =
      add_breach(checker, event,
                 (struct breach){&rules[old->closing ? REUSED_WHILE_CLOSING : INITIALISED_TWICE],
                                 call->site, .object = old, .harms = old->loop});
  if (!finding)
    return;
  append_format(&finding->message, "%s reused the memory of ", apis[call->api].name);
  append_object(&finding->message, old);
  append(&finding->message, old->closing  ? ", which had not had its close callback."
                            : old->active ? ", which was still active."
                                          : ", which was not active, but had never been closed.");
  append_unchecked_remark(&finding->message, event->thread->process);
  add_history(finding, old);
}

const struct checks handle_checks = {
    RULES(rules), .handlers = {[EVENT_CALL] = on_call, [EVENT_REPLACED] = on_replaced}};
