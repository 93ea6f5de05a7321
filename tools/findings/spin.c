/* Finds a loop that turns without ever waiting or doing real work, and names what drives it.
 *
 * Turns are judged a thousand at a time, so that being taken off the CPU now and then hides
 * nothing. A turn is an iteration, or a uv_run that had none. A request that keeps failing in the
 * same way is no work, though it takes system calls or a trip to the pool. */
#include "findings/endings.h"
#include "findings/spin_drivers.h"

static const struct rule rules[] = {
    {.code = "busy-loop", .severity = SEVERITY_WARNING, .rank = RANK_ENDING, .fix = ""},
};

enum { WINDOW = 1000, SLOW_MAX = 20, WAITS_MAX = 3, WORK_MAX = WINDOW / 10, RETRIES_MIN = 16 };
static const uint64_t QUICK_NS = 20000, QUICK_RETRY_NS = 500000, SPIN_NS = 30 * MS;

struct window {
  unsigned turns, slow, waits, work;
  unsigned costly_polls; /* callbacks of poll handles that took long enough to have moved bytes */
  uint64_t start, quick_ns;
};

/* For each thread. */
struct spin {
  struct window window;
  uint64_t turned_at, poll_ns;  /* of the last turn */
  const struct code *allocator; /* the allocation callback that ran last */

  /* The requests that have ended in the same way, each made after the one before had ended. */
  struct {
    uint64_t key, count, ended_at;
    uint64_t lasts_until; /* unless another comes */
    unsigned in_turn;
  } retries;

  /* The windows so far that were a spin. */
  uint64_t start, end, turns, quick_ns, costly_polls;
  enum driver driver;
  const struct code *site, *callback;
  struct buffer name;
};

static struct spin *spin_of(const struct checker *checker, const struct thread *thread) {
  void **place = &VIEW_DATA(thread, checker->slot);
  return *place ? *place : (*place = NEW(struct spin));
}

bool is_spinning(const struct checker *checker, const struct thread *thread) {
  extern const struct checks spin_checks;
  const struct spin *spin = VIEW_DATA(thread, checker_of(checker, &spin_checks)->slot);
  return spin && spin->quick_ns >= SPIN_NS && spin->window.waits <= WAITS_MAX &&
         !(thread->poll.is_waiting && checker->model->time - thread->poll.start > 100 * MS);
}

/* It is looked for once a window has proved to be a spin. */
static bool wants_driver(const struct spin *spin) {
  return spin->turns && !spin->driver;
}

static bool is_retrying(const struct spin *spin, uint64_t time) {
  return spin->retries.count >= RETRIES_MIN && time < spin->retries.lasts_until;
}

static bool is_futile(const struct callback_span *callback) {
  return is_request(callback->object->type) &&
         (callback->status < 0 || (!callback->status && callback->asked_with == API_uv_fs_read));
}

/* A program that tries many paths, addresses or files is getting on with its work. */
static void count_retry(struct spin *spin, const struct event *event) {
  const struct object *request = event->callback->object;
  uint64_t key = mix(mix((uintptr_t)request->created, (uint64_t)event->callback->status),
                     request->text ? mix_bytes(0, request->text, strlen(request->text)) : 0);
  bool follows = key == spin->retries.key && request->created_at >= spin->retries.ended_at;
  spin->retries.count = follows ? spin->retries.count + 1 : 0;
  spin->retries.key = key;
  spin->retries.in_turn++;
  spin->retries.ended_at = event->span->start;
  spin->retries.lasts_until = event->time + QUICK_RETRY_NS;
}

static void set_driver(struct spin *spin, enum driver driver, const struct object *object,
                       const struct code *site) {
  spin->driver = driver;
  const struct code *script = users_object(object)->origin.site;
  spin->site = is_request(object->type) && script ? script : users_site(site, object->stack);
  spin->callback = object->callback;
  append_object(buffer_clear(&spin->name), object);
}

static void blame_run(struct spin *spin, enum driver driver, const struct run_span *run) {
  spin->driver = driver;
  spin->site = run->site;
  spin->callback = NULL;
  append_safe(buffer_clear(&spin->name), run->loop->name);
}

static void report(struct checker *checker, const struct event *event, const struct spin *spin) {
  const struct runtime *runtime = event->thread->process->runtime;
  /* What a poll handle's callback reads or writes cannot be seen. */
  bool may_be_working = spin->costly_polls > spin->turns / 2;
  struct finding *finding =
      add_occurrence(checker, event,
                     (struct occurrence){.rule = &rules[0],
                                         .site = spin->site,
                                         .fix = runtime && spin->driver == DRIVER_IDLE
                                                    ? runtime->spin_fix
                                                    : spin_drivers[spin->driver].fix,
                                         .is_note = may_be_working,
                                         .weight = spin->end - spin->start,
                                         .time = spin->start});
  if (!finding)
    return;
  struct buffer *out = &finding->message;
  append_bytes(out, spin->name.data, spin->name.length);
  append_format(out, " %s, so poll never waited: the loop spun through ",
                spin_drivers[spin->driver].words);
  append_plural(out, spin->turns, spin->driver == DRIVER_RERUN ? "run" : "iteration");
  append(out, " in ");
  append_duration(out, spin->end - spin->start);
  append(out, ", using a whole core.");
  append(out, may_be_working ? " That is as it should be if its callback moved bytes." : "");
  if (is_users(spin->callback))
    add_related(finding, spin->callback, "its callback");
  struct buffer *explanation =
      may_be_working ? NULL : explain_by_cause(checker, event, EFFECT_SPIN);
  if (explanation)
    append(explanation, "why the loop spun.");
}

static void end_spin(struct checker *checker, const struct event *event, struct spin *spin) {
  if (spin->quick_ns >= SPIN_NS && spin->driver)
    report(checker, event, spin);
  spin->turns = spin->quick_ns = spin->costly_polls = 0;
  spin->driver = DRIVER_NONE;
}

static void end_window(struct checker *checker, const struct event *event, struct spin *spin) {
  struct window window = spin->window;
  spin->window = (struct window){.start = event->time};
  if (window.turns < WINDOW || window.work > WORK_MAX) {
    end_spin(checker, event, spin);
    return;
  }
  spin->start = spin->turns ? spin->start : window.start;
  spin->end = event->time;
  spin->turns += window.turns;
  spin->quick_ns += window.quick_ns;
  spin->costly_polls += window.costly_polls;
}

static void count_turn(struct checker *checker, const struct event *event, struct spin *spin,
                       bool has_waited) {
  struct window *window = &spin->window;
  uint64_t elapsed = event->time - spin->turned_at;
  window->start = spin->turned_at ? window->start : event->time;
  spin->turned_at = event->time;
  window->waits += has_waited;
  bool is_slow =
      elapsed >
      (is_retrying(spin, event->time) ? QUICK_RETRY_NS * MAX(spin->retries.in_turn, 1) : QUICK_NS);
  spin->retries.in_turn = 0;
  window->slow += is_slow;
  window->quick_ns += is_slow ? 0 : elapsed;
  if (window->slow > SLOW_MAX || window->waits > WAITS_MAX || ++window->turns == WINDOW)
    end_window(checker, event, spin);
}

static void on_poll(void *view, const struct event *event) {
  const struct poll *poll = &event->thread->poll;
  const struct run_span *run = event->thread->run;
  struct spin *spin = spin_of(view, event->thread);
  if (poll->continues || poll->is_waiting || !run)
    return;
  spin->poll_ns = poll->duration;
  /* On a busy machine, a retry can wait long for a pool worker. */
  bool awaits_retry =
      poll->events && event->thread->process->open_requests && is_retrying(spin, poll->start);
  if (awaits_retry && poll->duration > QUICK_NS) {
    spin->turned_at += poll->duration - QUICK_NS;
    spin->retries.lasts_until += poll->duration;
  }
  count_turn(view, event, spin, poll->timeout != 0 && poll->duration > MS / 2 && !awaits_retry);
  if (!wants_driver(spin))
    return;
  if (poll->reason == REASON_NOWAIT)
    blame_run(spin, DRIVER_NOWAIT, run);
  else if (poll->reason == REASON_STOPPED || poll->reason == REASON_NOT_ALIVE)
    blame_run(spin, DRIVER_RERUN, run);
  else if (poll->cause && poll->cause->type == OBJECT_IDLE)
    set_driver(spin, DRIVER_IDLE, poll->cause, poll->cause->asked);
  else if (poll->cause && poll->reason == REASON_TIMER_DUE)
    set_driver(spin, DRIVER_TIMER, poll->cause, poll->cause->asked);
  else if (spin->turns > WINDOW)
    blame_run(spin, DRIVER_UNKNOWN, run);
}

static void on_run_end(void *view, const struct event *event) {
  const struct run_span *run = event->run;
  if (!run->span.returned || run->loop->iterations != run->first_iteration)
    return;
  struct spin *spin = spin_of(view, event->thread);
  count_turn(view, event, spin, false);
  if (wants_driver(spin))
    blame_run(spin, DRIVER_RERUN, run);
}

/* Whether the callback shows that bytes moved, or that someone else did something. */
static bool is_work(const struct checker *checker, const struct callback_span *callback) {
  switch (callback->kind) {
  case KIND_READ:
  case KIND_RECV:
    return callback->status > 0;
  case KIND_WRITE:
    return callback->status >= 0 && callback->object->bytes;
  case KIND_ASYNC:
    return !VIEW_DATA(callback->object, checker->slot);
  case KIND_CONNECTION:
  case KIND_CONNECT:
  case KIND_SEND:
    return callback->status >= 0;
  default:
    return is_pool_request(callback->object->type) || callback->kind == KIND_EXIT ||
           callback->kind == KIND_FS_EVENT;
  }
}

static void blame_callback(const struct checker *checker, struct spin *spin,
                           const struct callback_span *callback) {
  const struct object *object = callback->object;
  enum kind kind = callback->kind;
  if (kind == KIND_POLL)
    set_driver(spin,
               (uintptr_t)VIEW_DATA(object, checker->slot) & UV_WRITABLE ? DRIVER_WRITABLE
                                                                         : DRIVER_READABLE,
               object, callback->asked_at);
  else if (kind == KIND_ASYNC)
    set_driver(spin, DRIVER_ASYNC, object, VIEW_DATA(object, checker->slot));
  else if (callback->status == UV_ENOBUFS && (kind == KIND_READ || kind == KIND_RECV))
    set_driver(spin, DRIVER_NO_BUFFER, object, spin->allocator);
  else if (callback->status == 0 && (kind == KIND_READ || kind == KIND_RECV))
    set_driver(spin, DRIVER_NO_INPUT, object, callback->asked_at);
  else if (callback->status < 0 && kinds[kind].status != STATUS_NONE)
    set_driver(spin, DRIVER_FAILURE, object, callback->asked_at);
  else if (kind == KIND_CLOSE || kind == KIND_SIGNAL || kind == KIND_WRITE)
    set_driver(spin, DRIVER_CALLBACK, object, callback->asked_at);
}

static void on_callback_end(void *view, const struct event *event) {
  const struct callback_span *callback = event->callback;
  struct spin *spin = spin_of(view, event->thread);
  if (is_futile(callback))
    count_retry(spin, event);
  if (is_futile(callback) && spin->retries.count >= RETRIES_MIN) {
    enum driver driver = callback->status ? DRIVER_FAILURE : DRIVER_END_OF_FILE;
    if (spin->turns && !(spin->driver == driver && is_users(spin->site)))
      set_driver(spin, driver, callback->object, callback->asked_at);
    return;
  }
  if (is_work(view, callback)) {
    spin->window.work++;
    return;
  }
  /* Moving bytes takes a system call that does more than a poll which finds them ready. */
  spin->window.costly_polls +=
      callback->kind == KIND_POLL && callback->span.duration > spin->poll_ns * 3 / 2;
  if (!wants_driver(spin))
    return;
  if (callback->kind == KIND_ALLOC)
    spin->allocator = callback->function;
  blame_callback(view, spin, callback);
}

/* A poll handle's view data holds the events that it watches for. An async handle's holds the line
 * of its last send, if its own loop made that. */
static void on_call_end(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  const struct checker *checker = view;
  if (call->api == API_uv_poll_start && call->object) {
    VIEW_DATA(call->object, checker->slot) = (void *)(uintptr_t)call->arguments.poll_events;
  } else if (call->api == API_uv_async_send && call->object) {
    bool is_own = event->thread->run && event->thread->run->loop == call->loop;
    VIEW_DATA(call->object, checker->slot) = is_own ? (void *)call->site : NULL;
  } else if (call->result > 0 && (call->arguments.bytes || call->synchronous)) {
    spin_of(checker, event->thread)->window.work++; /* such as uv_try_write */
  }
}

static void on_thread_end(void *view, const struct event *event) {
  struct spin *spin = spin_of(view, event->thread);
  end_spin(view, event, spin);
  buffer_free(&spin->name);
  free(spin);
}

const struct checks spin_checks = {
    RULES(rules), .call_end_roles = ROLE_BIT(START) | ROLE_BIT(HANDLE) | ROLE_BIT(REQUEST),
    .uses_slot = true,
    .handlers = {
        [EVENT_POLL] = on_poll,
        [EVENT_RUN_END] = on_run_end,
        [EVENT_CALLBACK_END] = on_callback_end,
        [EVENT_CALL_END] = on_call_end,
        [EVENT_THREAD_END] = on_thread_end,
    }};
