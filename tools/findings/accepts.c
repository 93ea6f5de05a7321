/* Checks that each connection callback is followed by a uv_accept.
 *
 * That may come later, which is how a server limits its connections. So a skipped accept is a
 * mistake only once it is clear that none will come, and not in a server that has put one off
 * before. */
#include "findings/mistakes.h"

static const struct rule rules[] = {
    {.code = "no-accept",
     .severity = SEVERITY_WARNING,
     .rank = RANK_CAUSE,
     .effects = EFFECT_HANG,
     .statement = "a listener takes no further connection until the last one has been accepted",
     .source = "uv__server_io, in stream.c",
     .fix = "Always call uv_accept. To turn a client away, accept it and then close it."},
};

/* A listener whose last connection has not been accepted. */
struct owed {
  uint64_t key;
  UT_hash_handle hh;
  int pid;
  uint64_t server, number; /* its address, and its number in case that is used again */
  uint64_t time, iteration;
  const struct code *callback;
};

/* A listener's view data. */
enum { HAS_ACCEPTED = 1, PUTS_OFF = 2 };

static uintptr_t habits_of(const struct checker *checker, const struct object *server) {
  return (uintptr_t)VIEW_DATA(server, checker->slot);
}

static struct owed **table_of(const struct checker *checker) {
  return checker->state;
}

static uint64_t key_of(const struct event *event, uint64_t server) {
  return mix(mix(0, event->thread->process->key), server);
}

static const struct object *server_of(const struct event *event, const struct owed *owed) {
  const struct object *server = NULL;
  if (owed->pid == event->thread->process->pid)
    server = process_find_object(event->thread->process, owed->server);
  return server && server->number == owed->number && server->loop ? server : NULL;
}

static void settle(struct checker *checker, const struct event *event, struct owed *owed,
                   bool is_missed) {
  const struct object *server = server_of(event, owed);
  struct finding *finding =
      is_missed && server && !checker->model->lost
          ? add_breach(checker, event,
                       (struct breach){rules, owed->callback, .time = owed->time, .object = server})
          : NULL;
  if (finding) {
    append_function(&finding->message, owed->callback);
    append(&finding->message, " returned without calling uv_accept, and none came later. So ");
    append_object(&finding->message, server);
    append(&finding->message, " stopped listening, and later clients wait for ever.");
    add_history(finding, server);
  }
  KEY_REMOVE(*table_of(checker), owed);
  free(owed);
}

static void on_callback_end(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct callback_span *callback = event->callback;
  const struct object *server = callback->object;
  if (callback->kind != KIND_CONNECTION)
    return;
  uintptr_t habits = habits_of(checker, server);
  VIEW_DATA(server, checker->slot) = (void *)(habits & ~HAS_ACCEPTED);
  if (habits || callback->status < 0 || !callback->span.returned || server->closing ||
      !server->loop)
    return;
  struct owed *owed;
  KEY_FIND_OR_ADD(*table_of(checker), key_of(event, server->key), owed);
  owed->pid = event->thread->process->pid;
  owed->server = server->key;
  owed->number = server->number;
  owed->time = event->time;
  owed->iteration = server->loop->iterations;
  owed->callback = callback->function;
}

/* Recordings of release 0.1 do not say which server an accept was for. */
static void note_accept(struct checker *checker, const struct event *event) {
  const struct callback_span *callback = current_callback(event->thread);
  const struct object *server =
      callback && callback->kind == KIND_CONNECTION ? callback->object : NULL;
  uint64_t address = event->call->operands.server;
  if (server && (!address || address == server->key))
    VIEW_DATA(server, checker->slot) = (void *)(habits_of(checker, server) | HAS_ACCEPTED);
  struct owed *owed, *next;
  HASH_ITER (hh, *table_of(checker), owed, next) {
    server = !address || address == owed->server ? server_of(event, owed) : NULL;
    if (server) {
      VIEW_DATA(server, checker->slot) = (void *)PUTS_OFF;
      settle(checker, event, owed, false);
    }
  }
}

static void on_call(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  struct owed *owed = NULL;
  if (call->api == API_uv_accept)
    note_accept(view, event);
  else if (apis[call->api].role == ROLE_CLOSE && call->loop)
    KEY_FIND(*table_of(view), key_of(event, call->operands.handle), owed);
  if (owed) /* a server that is shutting down need not accept */
    settle(view, event, owed,
           call->loop->iterations > owed->iteration + 1 || event->time - owed->time > 10 * MS);
}

static bool is_all_that_is_active(const struct object *server) {
  const struct object *other = server->loop->objects;
  while (other && (other == server || !(other->active || keeps_loop_alive(other))))
    other = other->next;
  return !other;
}

/* With nothing else to wake the loop, no callback can come that might accept. */
static void on_wait(void *view, const struct event *event) {
  struct owed *owed, *next;
  HASH_ITER (hh, *table_of(view), owed, next) {
    const struct object *server = event->thread->poll.timeout < 0 ? server_of(event, owed) : NULL;
    if (server && server->loop->runner == event->thread && is_all_that_is_active(server))
      settle(view, event, owed, true);
  }
}

static void on_process_ending(void *view, const struct event *event) {
  struct owed *owed, *next;
  HASH_ITER (hh, *table_of(view), owed, next) {
    const struct object *server = server_of(event, owed);
    if (owed->pid == event->thread->process->pid)
      settle(view, event, owed, server && server->loop->iterations > owed->iteration);
  }
}

static void free_state(void *state) {
  TABLE_DESTROY(*(struct owed **)state, free);
}

const struct checks accept_checks = {RULES(rules),
                                     .call_roles = ROLE_BIT(HANDLE) | ROLE_BIT(CLOSE),
                                     .uses_slot = true,
                                     .state_size = sizeof(struct owed *),
                                     .free_state = free_state,
                                     .handlers = {[EVENT_CALLBACK_END] = on_callback_end,
                                                  [EVENT_CALL] = on_call,
                                                  [EVENT_WAIT] = on_wait,
                                                  [EVENT_PROCESS_ENDING] = on_process_ending}};
