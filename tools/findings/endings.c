/* What the checks of crashes, hangs, spins and early ends share. */
#include "findings/endings.h"

#include "event/owners.h"

#include <signal.h>
#include <sys/wait.h>

int fatal_signal(const struct process *process) {
  bool was_killed = process->ending == ENDING_STATUS && WIFSIGNALED(process->status);
  return was_killed ? WTERMSIG(process->status) : 0;
}

bool is_request_to_end(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGKILL || signal == SIGHUP ||
         signal == SIGQUIT || signal == SIGALRM;
}

bool is_handling_signal(const struct thread *thread) {
  const struct callback_span *callback = current_callback(thread);
  return callback && callback->kind == KIND_SIGNAL;
}

/* A program that exits in the callback of a signal handle was meant to run until then. */
bool was_given_up_on(const struct process *process) {
  bool has_planned_it = false;
  for (const struct thread *thread = process->threads; thread; thread = thread->hh.next)
    has_planned_it |= is_handling_signal(thread);
  return is_request_to_end(fatal_signal(process)) || process->ending == ENDING_UNSEEN ||
         (process->was_interrupted && !has_planned_it && !fatal_signal(process));
}

/* A UDP socket that took whatever address the system gave waits at most for replies. */
bool is_listener(const struct object *object) {
  if (object->api != API_uv_udp_recv_start)
    return object->api == API_uv_listen;
  return !object->text ||
         (strcmp(object->text, "0.0.0.0:0") != 0 && strcmp(object->text, "[::]:0") != 0);
}

bool is_serving(const struct loop *loop) {
  for (const struct object *object = loop->objects; object; object = object->next)
    if (keeps_loop_alive(object) && is_listener(object))
      return true;
  for (const struct scheduled_task *entry = loop->runner ? loop->runner->tasks : NULL; entry;
       entry = entry->hh.next)
    if (entry->task.kind == TASK_SERVER)
      return true;
  return false;
}

bool is_dedicated_worker(const struct thread *thread) {
  if (!thread->process->runtime || thread->number <= 1 || !thread->run)
    return false;
  const struct run_span *run = thread->run;
  while (run->outer_run)
    run = run->outer_run;
  for (const struct object *object = run->loop->objects; object; object = object->next)
    if (object->active &&
        (object->type == OBJECT_TCP || object->type == OBJECT_PIPE || object->type == OBJECT_UDP))
      return false;
  return true;
}

bool is_users_loop(const struct loop *loop) {
  return loop->is_default || !loop->created || !loop->created->is_housekeeping;
}

bool is_judged(const struct checker *checker, const struct event *event) {
  return saw_everything(checker->model) && !checker->model->is_window &&
         !event->thread->process->runtime;
}

static void append_callback(struct buffer *out, const struct callback_span *callback) {
  append(out, "in ");
  if (callback->function)
    append_function_of(out, callback->function, callback->object->type);
  else
    append(out, apis[callback->asked_with].name);
  append(out, " (");
  append_object(out, callback->object);
  append(out, "), ");
}

void append_whereabouts(struct buffer *out, const struct thread *thread) {
  const struct call_span *call = as_call(thread->top);
  const struct callback_span *callback = current_callback(thread);
  const struct run_span *run = thread->run;
  if (call) {
    const struct object *subject = call->handle ? call->handle : call->object;
    append_format(out, "in %s%s", apis[call->api].name, subject ? " on " : "");
    if (subject)
      append_object(out, subject);
    append(out, ", ");
  }
  if (callback)
    append_callback(out, callback);
  if (run && thread->poll.is_waiting) {
    append(out, "while the loop waited in poll");
  } else if (run && run->step != STEP_NONE) {
    /* Between callbacks, libuv can have gone on to a later phase unseen. */
    append_format(out, "%s the %s phase", call || callback ? "in" : "inside libuv, in or after",
                  step_name(run->step));
  } else if (run) {
    append(out, "inside libuv, early in uv_run");
  } else if (thread->number > 1) {
    append(out, "on ");
    append_thread(out, thread);
  } else {
    append(out, thread->process->has_run ? "after uv_run had returned" : "before uv_run");
  }
}

const struct code *users_line_inside_run(const struct stack *stack) {
  for (unsigned i = 0; stack && i < stack->count; i++) {
    const struct code *frame = stack->frames[i];
    if (frame->flags & NAME_LIBUV && strcmp(frame->function, apis[API_uv_run].name) == 0)
      break;
    if (is_users(frame) && is_telling_frame(frame) && strcmp(frame->function, "_start") != 0)
      return frame;
  }
  return NULL;
}

const struct code *find_guilty_line(const struct thread *thread, const struct stack *stack) {
  const struct code *line = users_line_inside_run(stack);
  const struct call_span *call = as_call(thread->top);
  const struct callback_span *callback = current_callback(thread);
  if (line || call)
    return line ? line : call->site;
  if (callback)
    return is_users(callback->function) ? callback->function : callback->asked_at;
  return thread->run ? thread->run->site : stack && stack->count ? stack->frames[0] : NULL;
}

bool is_exiting(const struct process *process, const struct stack *stack) {
  const char *name = process->runtime ? process->runtime->exit_function : "exit";
  for (unsigned i = 0; stack && i < stack->count; i++) {
    const char *function = stack->frames[i]->function;
    if (!is_users(stack->frames[i]) &&
        (strcmp(function, "exit") == 0 || strcmp(function, name) == 0))
      return true;
  }
  return false;
}

bool stack_has_function(const struct stack *stack, const char *function) {
  for (unsigned i = 0; stack && i < stack->count; i++)
    if (strcmp(stack->frames[i]->function, function) == 0)
      return true;
  return false;
}

struct buffer *explain_by_cause(struct checker *checker, const struct event *event,
                                enum effect effect) {
  struct finding *cause = find_cause(checker, event, effect);
  return cause && is_users(cause->site) ? begin_explanation(cause) : NULL;
}
