/* An inspection as text. */
#include "findings/endings.h"
#include "findings/internal.h"
#include "text/text.h"
#include "views/inspection.h"

enum { FUNCTIONS_SHOWN = 5, FRAMES_SHOWN = 12, WORKERS_SHOWN = 16 };

static void append_share(struct buffer *out, const char *lead, uint64_t part, uint64_t whole) {
  append_format(out, "%s%.0f%%", lead, 100.0 * (double)part / (double)whole);
}

static void append_stack(struct buffer *out, const struct stack *stack, bool all) {
  if (!stack || !stack->count)
    return;
  if (!all && users_line_inside_run(stack)) {
    append_stack_text(out, stack);
    return;
  }
  for (unsigned i = 0; i < stack->count && (all || i < FRAMES_SHOWN); i++) {
    append_frame(out, stack->frames[i]);
    append(out, "\n");
  }
}

static const char *thread_state(const struct shown_thread *thread) {
  return thread->flags & SEEN_STOPPED      ? "stopped by a signal"
         : thread->flags & STALL_COMPUTING ? "computing"
                                           : "blocked";
}

static const struct shown_handle *next_timer(const struct shown_loop *loop) {
  const struct shown_handle *next = NULL;
  for (size_t i = 0; i < loop->handle_count; i++)
    if (has_deadline(&loop->handles[i]) && (!next || loop->handles[i].due_ms < next->due_ms))
      next = &loop->handles[i];
  return next;
}

/* The loop's clock moves before each wait, but callbacks may run between the two. */
static void append_wait(struct buffer *out, const struct shown_loop *loop) {
  const struct shown_handle *timer = loop->timeout_ms >= 0 ? next_timer(loop) : NULL;
  append(out, "waiting in poll, for the last ");
  append_duration(out, loop->age_ns);
  append(out, " at most, for I/O");
  if (loop->timeout_ms < 0)
    append(out, "; no timer is set");
  else if (timer && timer->number)
    append_format(out, " or timer#%llu", (unsigned long long)timer->number);
  else
    append_format(out, " or a timeout of %d ms", loop->timeout_ms);
  append(out, loop->thread.flags & SEEN_STOPPED ? "; stopped by a signal" : "");
}

static void append_work(struct buffer *out, const struct shown_loop *loop) {
  const struct shown_thread *thread = &loop->thread;
  if (loop->step == STEP_NONE)
    append(out, "in uv_run");
  else
    append_format(out, "in the %s phase%s", step_name(loop->step),
                  thread->flags & SEEN_PHASE_INFERRED ? " (inferred)" : "");
  if (thread->function) {
    append(out, ", in ");
    append_function(out, thread->function);
  }
  if (thread->object.length)
    append_format(out, " (%.*s)", (int)thread->object.length, thread->object.data);
  append_format(out, "; %s", thread_state(thread));
}

static void append_now(struct buffer *out, const struct shown_loop *loop, bool all) {
  if (!loop->samples) {
    append(out, "no thread was seen to run it\n");
    return;
  }
  if (loop->activity == ACTIVITY_WAITING)
    append_wait(out, loop);
  else if (loop->activity == ACTIVITY_WORKING)
    append_work(out, loop);
  else
    append_format(out,
                  loop->activity == ACTIVITY_OUTSIDE ? "outside uv_run; %s"
                                                     : "%s, and its stack could not be followed",
                  thread_state(&loop->thread));
  append(out, "\n");
  if (loop->activity != ACTIVITY_WAITING || all)
    append_stack(out, loop->thread.stack, all);
}

static void append_requests(struct buffer *out, const struct shown_loop *loop) {
  if (!loop->requests)
    return;
  append(out, "  ");
  append_plural(out, loop->requests, "request");
  append(out, " in flight");
  if (loop->queued)
    append_format(out, ", %llu queued for a worker", (unsigned long long)loop->queued);
  if (loop->undelivered)
    append_format(out, ", %llu done and waiting for the loop",
                  (unsigned long long)loop->undelivered);
  append(out, "\n");
}

static void append_functions(struct buffer *out, const struct shown_loop *loop, bool all) {
  size_t shown = 0;
  for (const struct function_share *share = loop->functions;
       share && (all || shown++ < FUNCTIONS_SHOWN); share = share->hh.next) {
    append_format(out, "    %3.0f%%  ", 100.0 * (double)share->ns / (double)loop->sampled_ns);
    if (!share->function) {
      append(out, "libuv and its system calls, or a callback with no frame\n");
      continue;
    }
    append_function(out, share->function);
    if (share->function->file && !share->function->words) {
      append(out, " (");
      append_place(out, share->function);
      append(out, ")");
    }
    append(out, "\n");
  }
}

static void append_samples(struct buffer *out, const struct shown_loop *loop, bool all) {
  if (!loop->sampled_ns || !loop->elapsed_ns)
    return;
  append(out, "  sampled ");
  append_plural(out, loop->samples, "time");
  append(out, " in ");
  append_duration(out, loop->sampled_ns);
  append_share(out, ": busy ",
               loop->activity_ns[ACTIVITY_WORKING] + loop->activity_ns[ACTIVITY_UNKNOWN],
               loop->sampled_ns);
  if (loop->activity_ns[ACTIVITY_OUTSIDE])
    append_share(out, ", outside uv_run ", loop->activity_ns[ACTIVITY_OUTSIDE], loop->sampled_ns);
  append_share(out, "; its thread had ", loop->cpu_ns, loop->elapsed_ns);
  append(out, " of a core");
  if (loop->flags & SEEN_ITERATIONS) {
    append(out, "; ");
    append_plural(out, loop->iterations, "iteration");
  }
  const char *lead = "\n    by phase:";
  for (enum step step = 0; step <= STEP_NONE; step++) {
    uint64_t ns =
        loop->phase_ns[step] + (step == STEP_NONE ? loop->activity_ns[ACTIVITY_UNKNOWN] : 0);
    if (!ns)
      continue;
    append_format(out, "%s %s", lead,
                  step == STEP_NONE ? "between phases or not known" : step_name(step));
    append_share(out, " ", ns, loop->sampled_ns);
    lead = ",";
  }
  append(out, "\n");
  append_functions(out, loop, all);
}

static void append_worker(struct buffer *out, const struct shown_worker *worker, bool all) {
  const struct shown_thread *thread = &worker->thread;
  append_format(out, "  thread %d: ", thread->tid);
  if (worker->operation)
    append_format(out, "%.*s (%s%s", (int)thread->object.length, thread->object.data,
                  worker->operation, worker->path || thread->function ? " " : "");
  append_safe(out, worker->path ? worker->path : "");
  if (thread->function)
    append_function(out, thread->function);
  append(out, worker->operation ? ")" : "a job that could not be found");
  if (worker->ns) {
    append(out, ", seen ");
    append_duration(out, worker->ns);
    append(out, " ago too");
  }
  append_format(out, "; %s\n", thread_state(thread));
  if (all || (thread->stack && users_line_inside_run(thread->stack)))
    append_stack(out, thread->stack, all);
}

static void append_pool(struct buffer *out, const struct inspection_view *view, bool all,
                        bool colour) {
  size_t busy = 0, shown = 0;
  for (size_t i = 0; i < view->worker_count; i++)
    busy += (view->workers[i].thread.flags & SEEN_BUSY) != 0;
  if (view->worker_count)
    append_format(out, "\n%sthread pool%s: %zu of %zu busy\n", colour ? COLOUR_BOLD : "",
                  colour ? COLOUR_OFF : "", busy, view->worker_count);
  for (size_t i = 0; i < view->worker_count; i++)
    if (view->workers[i].thread.flags & SEEN_BUSY && (all || shown++ < WORKERS_SHOWN))
      append_worker(out, &view->workers[i], all);
}

void append_inspection_text(struct buffer *out, const struct inspection_view *view, bool all,
                            bool colour) {
  append_format(out, "process %d (", view->pid);
  append_bytes(out, view->command.data, view->command.length);
  append(out, view->version ? ") on libuv " : ") on a libuv whose version is not known");
  if (view->version)
    append_version(out, view->version);
  append(out, "\n");
  for (size_t at = 0; at < view->notices.length; at += strlen(view->notices.data + at) + 1)
    append_format(out, "%s%s%s\n", colour ? COLOUR_DIM : "", view->notices.data + at,
                  colour ? COLOUR_OFF : "");
  append_inspected_loops(out, view, all, colour);
}

void append_inspected_loops(struct buffer *out, const struct inspection_view *view, bool all,
                            bool colour) {
  for (const struct shown_loop *loop = view->loops; loop; loop = loop->hh.next) {
    if (loop->is_hidden && !all)
      continue;
    append(out, colour ? "\n" COLOUR_BOLD : "\n");
    append_safe(out, loop->name);
    append(out, colour ? COLOUR_OFF : "");
    if (loop->samples)
      append_format(out, ", thread %d", loop->thread.tid);
    append(out, ": ");
    append_now(out, loop, all);
    append_shown_handles(out, loop, all);
    append_requests(out, loop);
    append_samples(out, loop, all);
  }
  append_pool(out, view, all, colour);
}
