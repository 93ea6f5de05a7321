/* Explains a program that was interrupted, or is asked about, while a thread is stuck outside poll.
 * It follows locks and joins to the thread that everyone is waiting for. */
#include "findings/endings.h"

enum { HANG, DEADLOCK };

static const struct rule rules[] = {
    [HANG] = {.code = "hang",
              .severity = SEVERITY_WARNING,
              .rank = RANK_ENDING,
              .shows_stack = true,
              .fix = "Make sure that what this line waits for can happen. A loop does nothing "
                     "while its thread is outside uv_run, or waits in a callback."},
    [DEADLOCK] = {.code = "deadlock",
                  .severity = SEVERITY_ERROR,
                  .rank = RANK_ENDING,
                  .shows_stack = true,
                  .fix = "Take locks in one order everywhere, release each on every path, and hold "
                         "none while you wait for another thread."},
};

static const char JOB_FIX[] =
    "A job that has begun cannot be cancelled, and exit waits for it. "
    "Give it a way to end; for a pipe or a terminal, use a stream handle.";
static const char BLOCKING_FIX[] =
    "Keep O_NONBLOCK on a descriptor that libuv has. A dup shares that flag.";
static const char ENDLESS_FIX[] = "Check the condition that should end this computation.";

/* Without a snapshot, only a longer silence counts. A child's end is noticed within GRACE_NS. */
static const uint64_t SILENCE_NS = 500 * MS, GRACE_NS = 500 * MS;

enum { CHAIN_MAX = 16, REPORTED_MAX = 64 };

/* Only a child's parent knows how it ended. One that was stuck counts if it ended together with a
 * program that was interrupted. */
struct hangs {
  struct finding *of_children;
  uint64_t child_ended_at;
  bool is_program_given_up;
  int reported[REPORTED_MAX]; /* threads of this process that a finding has dealt with */
  unsigned reported_count;
};

/* A stuck thread, the one that it waits for, and so on. */
struct chain {
  const struct snapshot *links[CHAIN_MAX];
  unsigned count;
  const struct snapshot *cycle; /* the link that the last one waits for, if any */
};

static const struct snapshot *current_snapshot(const struct thread *thread) {
  const struct snapshot *own = thread->snapshots;
  return own && own->tid == thread->tid && own->time >= thread->progressed_at ? own : NULL;
}

bool is_stuck(const struct thread *thread, uint64_t now) {
  if (!thread->number || thread->poll.is_waiting)
    return false;
  return current_snapshot(thread) ||
         ((thread->top || thread->number == 1) && thread->progressed_at &&
          now - thread->progressed_at >= SILENCE_NS);
}

static struct chain follow_waits(const struct thread *thread) {
  struct chain chain = {0};
  for (const struct snapshot *link = current_snapshot(thread); link && chain.count < CHAIN_MAX;) {
    for (unsigned i = 0; i < chain.count; i++)
      chain.cycle = chain.links[i] == link ? link : chain.cycle;
    if (chain.cycle)
      break;
    chain.links[chain.count++] = link;
    int awaited = link->awaited;
    LL_SEARCH_SCALAR(thread->snapshots, link, tid, awaited);
  }
  return chain;
}

/* NULL for a thread that has never used libuv. */
static const struct thread *thread_of(const struct process *process, int tid) {
  struct thread *thread;
  KEY_FIND(process->threads, (uint64_t)tid, thread);
  return thread;
}

static const struct object *job_of(const struct thread *thread) {
  const struct callback_span *callback = thread ? current_callback(thread) : NULL;
  return callback && runs_on_worker(callback->kind) ? callback->object : NULL;
}

static void append_who(struct buffer *out, const struct process *process, int tid) {
  const struct thread *thread = thread_of(process, tid);
  if (tid == process->pid)
    append(out, "the main thread");
  else if (thread && thread->worker)
    append_format(out, "pool worker %u", thread->worker);
  else
    append_format(out, "thread %d", tid);
}

static void append_activity(struct buffer *out, const struct process *process,
                            const struct snapshot *snapshot) {
  const struct thread *thread = thread_of(process, snapshot->tid);
  const struct object *job = job_of(thread);
  if (snapshot->flags & SNAPSHOT_JOINS) {
    append(out, stack_has_function(snapshot->stack, "exit") ? "is exiting, and waits for "
                                                            : "waits for ");
    append_who(out, process, snapshot->awaited);
    append(out, " to end");
  } else if (snapshot->flags & SNAPSHOT_LOCKS && snapshot->awaited == snapshot->tid) {
    append(out, "waits for a mutex that it holds itself");
  } else if (snapshot->flags & SNAPSHOT_LOCKS) {
    append(out, "waits for a mutex that ");
    append_who(out, process, snapshot->awaited);
    append(out, " holds");
  } else if (thread && thread->poll.is_waiting) {
    append(out, "waits in its loop's poll");
  } else {
    append(out, snapshot->flags & STALL_COMPUTING ? "is computing" : "is blocked");
  }
  if (job) {
    append(out, " in ");
    append_object(out, job);
    append_format(out, " (%s%s", apis[job->api].name, job->text ? " " : "");
    append_safe(out, job->text ? job->text : "");
    append(out, ")");
  }
}

static const struct code *line_of(const struct thread *thread, const struct stack *stack) {
  const struct code *line = users_line_inside_run(stack);
  const struct object *job = job_of(thread);
  if (!line && job)
    return users_site(job->created, job->stack);
  return line || !thread ? line : find_guilty_line(thread, stack);
}

/* A thread that waits for no known one may wait for any that is blocked in the user's code. */
static bool is_bystander(const struct chain *chain, const struct snapshot *snapshot) {
  for (unsigned i = 0; i < chain->count; i++)
    if (chain->links[i] == snapshot)
      return false;
  const struct snapshot *last = chain->links[chain->count - 1];
  return !chain->cycle && last->flags & SNAPSHOT_SYNCHRONISES &&
         users_line_inside_run(snapshot->stack);
}

static bool has_bystander(const struct thread *thread, const struct chain *chain) {
  for (const struct snapshot *other = thread->snapshots; chain->count && other; other = other->next)
    if (is_bystander(chain, other))
      return true;
  return false;
}

/* Whether the program is as it is meant to be: it serves, or this thread only keeps it open. */
static bool may_be_healthy(const struct thread *thread, const struct chain *chain) {
  const struct snapshot *own = chain->count ? chain->links[0] : NULL;
  if (chain->cycle || thread->run || (own && stack_has_function(own->stack, "exit")))
    return false;
  if (own && (stack_has_function(own->stack, "wait4") || stack_has_function(own->stack, "waitid")))
    return true; /* if the child is stuck, it has a finding of its own */
  bool has_other_loop = false, serves = false, is_embedded = false;
  for (const struct loop *loop = thread->process->loops; loop; loop = loop->hh.next) {
    bool is_running = loop->runner && is_users_loop(loop) && !current_snapshot(loop->runner);
    has_other_loop |= is_running;
    serves |= is_running && is_serving(loop);
    is_embedded |= !loop->runner && loop->iterations && loop->objects;
  }
  if (own && own->flags & SNAPSHOT_LOCKS)
    return false;
  if (serves || job_of(thread))
    return serves;
  if (own && own->flags & SNAPSHOT_SYNCHRONISES && !(own->flags & SNAPSHOT_JOINS))
    return false;
  return has_other_loop || (is_embedded && (!own || own->flags & SNAPSHOT_POLLS));
}

static void describe(struct finding *finding, const struct event *event,
                     const struct chain *chain) {
  const struct thread *thread = event->thread;
  struct buffer *out = &finding->message;
  if (thread->process->number > 1)
    append_format(out, "In process %d there", thread->process->pid);
  else
    append(out, "There");
  append(out, " was no progress for ");
  append_duration(out, event->time - thread->progressed_at);
  /* Where a job hangs is said with its worker's activity. */
  if (!chain->count || !job_of(thread) || as_call(thread->top)) {
    append(out, " ");
    append_whereabouts(out, thread);
  }
  for (unsigned i = 0; i < chain->count; i++) {
    append(out, i ? "; " : ": ");
    append_who(out, thread->process, chain->links[i]->tid);
    append(out, " ");
    append_activity(out, thread->process, chain->links[i]);
  }
  append(out, chain->count && chain->links[0]->stack
                  ? "."
                  : ". There is no stack: the thread could not be read, or it waits in an epoll "
                    "that is not a loop's.");
}

static void add_thread(struct finding *finding, const struct process *process,
                       const struct snapshot *snapshot, bool has_stack_shown) {
  const struct object *job = job_of(thread_of(process, snapshot->tid));
  struct buffer what = {0};
  if (job && job->created != finding->site)
    add_related(finding, users_site(job->created, job->stack), "%s queued the job",
                apis[job->api].name);
  append_who(&what, process, snapshot->tid);
  append(&what, " ");
  append_activity(&what, process, snapshot);
  if (!has_stack_shown)
    add_other_thread(finding, snapshot->tid, buffer_text(&what), snapshot->stack);
  buffer_free(&what);
}

/* In a cycle it is the first thread of it. Otherwise it is the last that has a line to show. */
static const struct snapshot *find_culprit(const struct process *process,
                                           const struct chain *chain) {
  for (unsigned i = chain->count; !chain->cycle && i-- > 0;) {
    const struct thread *thread = thread_of(process, chain->links[i]->tid);
    bool is_in_poll = thread && thread->poll.is_waiting;
    if (!i || (!is_in_poll && is_users(line_of(thread, chain->links[i]->stack))) || job_of(thread))
      return chain->links[i];
  }
  return chain->cycle;
}

/* A handle's view data is the line that took O_NONBLOCK from its descriptor. */
static void on_hazard(void *view, const struct event *event) {
  if (event->hazard->type == HAZARD_FD_BLOCKING && event->hazard->object)
    VIEW_DATA(event->hazard->object, ((struct checker *)view)->slot) = (void *)event->hazard->site;
}

/* Between callbacks, libuv itself blocks only in I/O on such a descriptor. */
static const struct object *find_blocking_handle(const struct checker *checker,
                                                 const struct thread *thread,
                                                 const struct snapshot *own) {
  if (!own || own->flags & (STALL_COMPUTING | SNAPSHOT_SYNCHRONISES) || !thread->run ||
      thread->top != &thread->run->span)
    return NULL;
  const struct object *handle = thread->run->loop->objects;
  while (handle && !(handle->active && VIEW_DATA(handle, checker->slot)))
    handle = handle->next;
  return handle;
}

static void report(struct checker *checker, const struct event *event, struct finding **table,
                   const struct chain *chain) {
  const struct thread *thread = event->thread;
  const struct process *process = thread->process;
  const struct snapshot *culprit = find_culprit(process, chain);
  const struct thread *guilty = culprit ? thread_of(process, culprit->tid) : thread;
  const struct stack *stack = culprit ? culprit->stack : NULL;
  const struct object *blocking = find_blocking_handle(checker, guilty ? guilty : thread, culprit);
  bool is_healthy = may_be_healthy(thread, chain);
  struct finding *finding = add_tentative(
      checker, table, event,
      (struct occurrence){.rule = &rules[chain->cycle ? DEADLOCK : HANG],
                          .site = blocking ? VIEW_DATA(blocking, checker->slot)
                                           : line_of(guilty, stack),
                          .stack = stack,
                          .time = thread->progressed_at,
                          .is_note = is_healthy,
                          .concerns_hosts = process->uses_libuv,
                          .fix = chain->cycle     ? NULL
                                 : blocking       ? BLOCKING_FIX
                                 : is_healthy     ? "None, if it is meant to wait here."
                                 : job_of(guilty) ? JOB_FIX
                                 : culprit && culprit->flags & STALL_COMPUTING ? ENDLESS_FIX
                                                                               : NULL});
  if (!finding)
    return;
  describe(finding, event, chain);
  if (blocking) {
    append(&finding->message, " This line had put the descriptor of ");
    append_object(&finding->message, blocking);
    append(&finding->message, " in blocking mode, so libuv's own reads and writes of it can wait.");
  }
  if (culprit)
    finding->state = culprit->flags & STALL_COMPUTING ? "computing" : "waiting";
  for (unsigned i = 0; i < chain->count; i++)
    add_thread(finding, process, chain->links[i], chain->links[i] == culprit);
  for (const struct snapshot *other = thread->snapshots; chain->count && other; other = other->next)
    if (is_bystander(chain, other))
      add_thread(finding, process, other, false);

  struct buffer *explanation = is_healthy || chain->cycle || process->ending == ENDING_GONE
                                   ? NULL
                                   : explain_by_cause(checker, event, EFFECT_HANG);
  if (explanation) {
    append(explanation, "the hang ");
    append_whereabouts(explanation, thread);
    append(explanation, ".");
    finding->fix = FOLLOWS_FROM_CAUSE;
  }
}

static void check_thread(struct checker *checker, const struct event *ending,
                         const struct thread *thread, struct finding **table) {
  struct hangs *hangs = checker->state;
  for (unsigned i = 0; i < hangs->reported_count; i++)
    if (hangs->reported[i] == thread->tid)
      return;
  if (!is_stuck(thread, ending->time))
    return;
  struct chain chain = follow_waits(thread);
  const struct callback_span *callback = current_callback(thread);
  bool is_plain_stall = callback && kinds[callback->kind].step != STEP_NONE && callback->function &&
                        callback->stall.flags &&
                        ending->time - callback->span.start >= stall_limit(checker) &&
                        chain.count < 2 && !chain.cycle && !has_bystander(thread, &chain);
  /* A thread of the program's own may rest for as long as it likes. */
  if (is_plain_stall || (thread->number > 1 && !thread->top && !chain.cycle))
    return;
  report(checker, &(struct event){ending->type, ending->time, thread}, table, &chain);
  for (unsigned i = 0; i < chain.count && hangs->reported_count < REPORTED_MAX; i++)
    if (!i || chain.cycle || !may_be_healthy(thread, &chain))
      hangs->reported[hangs->reported_count++] = chain.links[i]->tid;
}

static void on_process_ending(void *view, const struct event *event) {
  struct checker *checker = view;
  struct hangs *hangs = checker->state;
  const struct process *process = event->thread->process;
  bool is_given_up = was_given_up_on(process), is_child = process->ending == ENDING_GONE;
  if (event->time - hangs->child_ended_at > GRACE_NS)
    discard_tentative(&hangs->of_children);
  hangs->is_program_given_up |= is_given_up && process->ending == ENDING_STATUS;
  hangs->child_ended_at = is_child ? event->time : hangs->child_ended_at;

  struct finding *found = NULL, **table = is_child ? &hangs->of_children : &found;
  if (process->version && (is_given_up || is_child)) {
    hangs->reported_count = 0;
    check_thread(checker, event, event->thread, table);
    for (const struct thread *thread = process->threads; thread; thread = thread->hh.next)
      if (thread != event->thread)
        check_thread(checker, event, thread, table);
  }
  confirm_tentative(checker, &found);
  if (hangs->is_program_given_up)
    confirm_tentative(checker, &hangs->of_children);
}

static void free_state(void *state) {
  discard_tentative(&((struct hangs *)state)->of_children);
}

const struct checks hang_checks = {
    RULES(rules), .state_size = sizeof(struct hangs), .free_state = free_state, .uses_slot = true,
    .handlers = {[EVENT_HAZARD] = on_hazard, [EVENT_PROCESS_ENDING] = on_process_ending}};
