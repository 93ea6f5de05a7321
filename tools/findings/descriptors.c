/* Checks that a descriptor which libuv has is left to libuv, and to one handle. */
#include "findings/mistakes.h"

#include <signal.h>
#include <unistd.h>

enum {
  DESCRIPTOR_CLOSED,
  DESCRIPTOR_SHARED,
  DESCRIPTOR_CLOSED_TWICE,
  STANDARD_DESCRIPTOR_TAKEN,
  FILE_AS_STREAM
};

static const struct rule rules[] = {
    [DESCRIPTOR_CLOSED] =
        {.code = "descriptor-closed",
         BREACH,
         .statement = "a descriptor must stay open while a handle or request has it",
         .source = "the warnings of \"uv_poll_t\", and uv_fileno",
         .fix = "Call uv_poll_stop or uv_close first, and close the descriptor after that."},
    [DESCRIPTOR_SHARED] =
        {.code = "descriptor-shared",
         BREACH,
         .statement =
             "a descriptor can have only one active handle on a loop, and one that closes it",
         .source = "the warnings of \"uv_poll_t\"",
         .fix = "Use one handle for both directions, or give the second a dup of the descriptor."},
    [DESCRIPTOR_CLOSED_TWICE] =
        {.code = "descriptor-closed-twice",
         .is_latent = true,
         .severity = SEVERITY_WARNING,
         .statement = "uv_close closes a stream's or a UDP handle's descriptor at once",
         .source = "uv_close, in \"uv_handle_t\"",
         .fix = "Leave out this close. One day the number will have gone to another file."},
    [STANDARD_DESCRIPTOR_TAKEN] = {.code = "standard-descriptor-taken",
                                   .severity = SEVERITY_WARNING,
                                   .rank = RANK_CAUSE,
                                   .effects = EFFECT_CRASH,
                                   .statement = "none of libuv's own descriptors may be 0, 1 or 2",
                                   .source = "the assertion in uv__close, in core.c",
                                   .fix = "Put /dev/null in the place of a standard descriptor, "
                                          "with dup2, instead of closing it."},
    [FILE_AS_STREAM] = {.code = "file-as-stream",
                        BREACH,
                        .statement =
                            "the descriptor is not checked, but it must be a pipe or a socket",
                        .source = "uv_pipe_open, in \"uv_pipe_t\"",
                        .fix = "Ask uv_guess_handle first, and read a UV_FILE with uv_fs_read."},
};

/* libuv never closes a standard descriptor, so a stream that is not reading has no claim on one. */
static bool needs_descriptor(const struct object *handle, int fd) {
  if (handle->ended || handle->closing)
    return false;
  return handle->active || is_request(handle->type) ||
         (handle->type != OBJECT_POLL && fd > STDERR_FILENO);
}

static const char *advice_for(const struct object *holder, bool is_starting) {
  if (!holder)
    return "Close only descriptors that you opened, and each once. Close inherited ones before the "
           "loop is made.";
  if (is_request(holder->type))
    return "Close the file in the callback of its last request. Requests on the pool run in any "
           "order.";
  if (holder->type != OBJECT_POLL)
    return "The handle owns its descriptor, and uv_close closes it. To keep one of your own, give "
           "libuv a dup.";
  return is_starting
             ? "Close the poll handle with its descriptor, and make a new one for a new descriptor."
             : NULL;
}

static void check_closed(struct checker *checker, const struct event *event) {
  const struct hazard *hazard = event->hazard;
  const struct object *handle = hazard->object;
  int fd = (int)hazard->value;
  /* A forked child usually closes what it inherited, on its way to exec. A poll handle that is
   * being started on a closed descriptor is not yet active in the model. */
  const struct call_span *call = as_call(event->thread->top);
  bool is_starting = call && call->api == API_uv_poll_start;
  if (!hazard->loop || hazard->loop->is_inherited ||
      (handle && !is_starting && !needs_descriptor(handle, fd)))
    return;
  struct finding *finding = add_breach(
      checker, event,
      (struct breach){&rules[DESCRIPTOR_CLOSED], hazard->site, advice_for(handle, is_starting),
                      .object = handle, .harms = is_starting ? NULL : hazard->loop});
  if (!finding)
    return;
  struct buffer *out = &finding->message;
  append_format(out, "Descriptor %d was %s", fd,
                hazard->type == HAZARD_FD_CLOSED ? "closed" : "replaced");
  if (!handle) {
    append(out, ", but it is one of libuv's own, in ");
    append_safe(out, hazard->loop->name);
    append(out, ".");
    add_related(finding, hazard->loop->created, "the loop was initialised");
    return;
  }
  append(out, is_starting ? ", and then " : " while ");
  append_object(out, handle);
  append(out, is_starting                   ? " was started on it."
              : handle->type == OBJECT_POLL ? " was watching it."
              : is_request(handle->type)    ? " had yet to finish with it."
                                            : " owned it.");
  add_history(finding, handle);
  add_related(finding, is_starting ? call->site : NULL, "uv_poll_start was called");
}

static void check_shared(struct checker *checker, const struct event *event) {
  const struct hazard *hazard = event->hazard;
  const struct call_span *call = as_call(event->thread->top);
  const struct object *handle = hazard->object, *other;
  other = process_find_object(event->thread->process, hazard->other);
  if (!call || !handle || !other || is_request(other->type) || other->closing ||
      is_blamed(checker, other))
    return;
  bool both_own =
      handle->type != OBJECT_POLL && other->type != OBJECT_POLL && hazard->value > STDERR_FILENO;
  if (!both_own && !(other->active && other->loop == handle->loop))
    return;
  struct finding *finding = add_breach(checker, event,
                                       (struct breach){&rules[DESCRIPTOR_SHARED], call->site,
                                                       .object = handle, .harms = other->loop});
  if (!finding)
    return;
  append_call_on(&finding->message, call->api, handle);
  append_format(&finding->message, " for descriptor %d, which ", (int)hazard->value);
  append_object(&finding->message, other);
  append(&finding->message, both_own ? " already owned." : " was already watching.");
  add_history(finding, other);
}

static void add_closed_twice(struct checker *checker, const struct event *event) {
  const struct hazard *hazard = event->hazard;
  const struct object *handle = hazard->object;
  struct finding *finding =
      handle && handle->closing
          ? add_breach(checker, event,
                       (struct breach){&rules[DESCRIPTOR_CLOSED_TWICE], hazard->site})
          : NULL;
  if (!finding)
    return;
  append_format(&finding->message,
                "close failed with EBADF, because descriptor %d had been closed with ",
                (int)hazard->value);
  append_object(&finding->message, handle);
  append(&finding->message, ".");
  add_history(finding, handle);
}

static void on_hazard(void *view, const struct event *event) {
  const struct hazard *hazard = event->hazard;
  const struct call_span *call = as_call(event->thread->top);
  if (hazard->type == HAZARD_FD_CLOSED || hazard->type == HAZARD_FD_REPLACED)
    check_closed(view, event);
  else if (hazard->type == HAZARD_FD_SHARED)
    check_shared(view, event);
  else if (hazard->type == HAZARD_FD_CLOSED_AGAIN)
    add_closed_twice(view, event);
  else if (hazard->type == HAZARD_FD_IS_FILE && call && hazard->object)
    VIEW_DATA(hazard->object, ((struct checker *)view)->slot) = (void *)call->site;
  else if (hazard->type == HAZARD_FD_STANDARD && call)
    VIEW_DATA(event->thread, ((struct checker *)view)->slot) =
        (void *)(hazard->site ? hazard->site : call->site);
}

/* A stream's view data is the line that gave it a file. Writing to one works, and epoll does accept
 * some, such as those in /sys. So it is a mistake only once libuv has aborted on reading it. */
static void on_crash(void *view, const struct event *event) {
  const struct run_span *run = as_run(event->thread->top);
  if (!run || event->crash->signal != SIGABRT || event->crash->message.length)
    return;
  for (const struct object *stream = run->loop->objects; stream; stream = stream->next) {
    const struct code *site = VIEW_DATA(stream, ((struct checker *)view)->slot);
    struct finding *finding =
        site && stream->active
            ? add_breach(view, event,
                         (struct breach){&rules[FILE_AS_STREAM], site, .object = stream})
            : NULL;
    if (!finding)
      continue;
    append_call_on(&finding->message, API_uv_pipe_open, stream);
    append(&finding->message, " with a file or /dev/null. epoll refuses those, so libuv aborts "
                              "when it is to read one.");
    add_history(finding, stream);
  }
}

/* The model has a loop only once its init has returned. Until then, the thread keeps the place. */
static void on_call_end(void *view, const struct event *event) {
  unsigned slot = ((struct checker *)view)->slot;
  if (VIEW_DATA(event->thread, slot) && event->call->loop)
    VIEW_DATA(event->call->loop, slot) = VIEW_DATA(event->thread, slot);
  VIEW_DATA(event->thread, slot) = NULL;
}

/* libuv objects only when it comes to close its descriptors. */
static void on_call(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  const struct code *site =
      apis[call->api].role == ROLE_LOOP_CLOSE && call->loop && !call->loop->objects
          ? VIEW_DATA(call->loop, ((struct checker *)view)->slot)
          : NULL;
  struct finding *finding =
      site ? add_breach(view, event, (struct breach){&rules[STANDARD_DESCRIPTOR_TAKEN], site})
           : NULL;
  if (!finding)
    return;
  append(&finding->message, "Standard input, output or error was closed, so ");
  append_safe(&finding->message, call->loop->name);
  append(&finding->message, " got its number for a descriptor of its own.");
  add_related(finding, call->loop->created, "the loop was initialised");
  add_related(finding, call->site, "%s came to close that descriptor", apis[call->api].name);
}

const struct checks descriptor_checks = {RULES(rules), .call_roles = ROLE_BIT(LOOP_CLOSE),
                                         .uses_slot = true,
                                         .handlers = {[EVENT_HAZARD] = on_hazard,
                                                      [EVENT_CALL] = on_call,
                                                      [EVENT_CALL_END] = on_call_end,
                                                      [EVENT_CRASH] = on_crash}};
