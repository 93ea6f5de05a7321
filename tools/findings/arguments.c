/* Checks on the arguments of one call. */
#include "findings/mistakes.h"

#include <signal.h>

enum { BAD_ARGUMENT, MISSING_CALLBACK, ACCEPT_ACROSS_LOOPS };

static const struct rule rules[] = {
    [BAD_ARGUMENT] = {.code = "bad-argument",
                      BREACH,
                      .statement = "libuv checks few arguments, and asserts or crashes on the rest",
                      .source = "the assertions of each function",
                      .fix = "Find where that pointer should have been set, and check the call "
                             "that was to set it."},
    [MISSING_CALLBACK] =
        {.code = "missing-callback",
         .severity = SEVERITY_ERROR,
         .rank = RANK_CAUSE,
         .effects = EFFECT_CRASH,
         .statement =
             "a listener, a poll handle and a signal handle call their callback without testing it",
         .source = "stream.c, poll.c and signal.c",
         .fix = "Give it a callback, even an empty one."},
    [ACCEPT_ACROSS_LOOPS] =
        {.code = "accept-across-loops",
         BREACH,
         .statement = "a server and its client handle must be on the same loop",
         .source = "uv_accept, in \"uv_stream_t\"",
         .fix = "Accept on the server's loop. To move a connection, send it over a pipe with "
                "uv_write2, or give a dup of its descriptor to uv_tcp_open."},
};

static const struct {
  const char *given, *fix;
} bad_arguments[BAD_ARGUMENT_COUNT] = {
    [BAD_NULL_LOOP] = {"a NULL or wild pointer for its loop"},
    [BAD_NULL_HANDLE] = {"a NULL or wild pointer for its handle"},
    [BAD_NULL_REQUEST] =
        {"a NULL or wild pointer for its request",
         "Give it a request that lives until its callback, even if you need no callback."},
    [BAD_NULL_PATH] = {"NULL for its path"},
    [BAD_NO_BUFFERS] = {"no buffers", "Leave the call out when there is nothing to send. The count "
                                      "is that of the buffers, not of their bytes."},
    [BAD_POLL_EVENTS] = {"events that it does not know",
                         "Use UV_READABLE, UV_WRITABLE, UV_DISCONNECT and UV_PRIORITIZED, not the "
                         "flags of poll or epoll."},
    [BAD_FAULT_SIGNAL] =
        {"the signal of a fault, which comes again as soon as libuv's handler returns",
         "Handle SIGSEGV, SIGBUS, SIGFPE and SIGILL with sigaction."},
    [BAD_UNUSED_REQUEST] = {"memory that is not a file request, and frees the pointers in it",
                            "Clean up only a request that has been given to a uv_fs function."},
};

static void on_hazard(void *view, const struct event *event) {
  const struct hazard *hazard = event->hazard;
  if (hazard->type != HAZARD_BAD_ARGUMENT || hazard->value >= BAD_ARGUMENT_COUNT ||
      hazard->other >= API_COUNT)
    return;
  struct finding *finding = add_breach(
      view, event,
      (struct breach){&rules[BAD_ARGUMENT], hazard->site, bad_arguments[hazard->value].fix});
  if (finding)
    append_format(&finding->message, "%s was given %s.", apis[hazard->other].name,
                  bad_arguments[hazard->value].given);
}

static void on_call(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  const struct object *server = NULL, *client = call->object;
  if (call->operands.server)
    server = process_find_object(event->thread->process, call->operands.server);
  if (!server || !client || !server->loop || !client->loop || server->loop == client->loop)
    return;
  struct finding *finding = add_breach(
      view, event, (struct breach){&rules[ACCEPT_ACROSS_LOOPS], call->site, .object = client});
  if (!finding)
    return;
  append_call_on(&finding->message, call->api, server);
  append(&finding->message, " with ");
  append_object(&finding->message, client);
  append(&finding->message, ", which is on another loop.");
  add_history(finding, client);
}

/* The other start functions refuse a NULL callback. */
static void on_call_end(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  if (apis[call->api].role != ROLE_START || call->callback || call->result < 0 || !call->object ||
      !call->object->active || call->object->callback)
    return;
  struct finding *finding = add_breach(
      view, event, (struct breach){&rules[MISSING_CALLBACK], call->site, .is_note = true});
  if (!finding)
    return;
  append_format(&finding->message,
                "%s was given no callback, so its first event crashes the program.",
                apis[call->api].name);
  VIEW_DATA(event->thread->process, ((struct checker *)view)->slot) = finding;
}

/* Many a listener never gets a connection, so it is only a note until the loop jumps to NULL. */
static void on_crash(void *view, const struct event *event) {
  struct finding *missing = VIEW_DATA(event->thread->process, ((struct checker *)view)->slot);
  if (missing && event->crash->signal == SIGSEGV && !event->crash->address &&
      as_run(event->thread->top))
    missing->severity = SEVERITY_ERROR;
}

const struct checks argument_checks = {RULES(rules), .call_roles = ROLE_BIT(HANDLE),
                                       .call_end_roles = ROLE_BIT(START), .uses_slot = true,
                                       .handlers = {[EVENT_HAZARD] = on_hazard,
                                                    [EVENT_CALL] = on_call,
                                                    [EVENT_CALL_END] = on_call_end,
                                                    [EVENT_CRASH] = on_crash}};
