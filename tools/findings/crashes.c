/* Explains a process that a signal ended.
 *
 * A finding is drafted when the signal comes, while the model still shows where the thread is. It
 * counts once the process has ended, since a handler of the program's may yet recover. */
#include "event/owners.h"
#include "findings/endings.h"
#include "findings/internal.h"
#include "findings/last_words.h"

#include <signal.h>
#include <sys/wait.h>

enum { CRASH, SIGPIPE_DEATH };

static const struct rule rules[] = {
    [CRASH] = {.code = "crash",
               .severity = SEVERITY_ERROR,
               .rank = RANK_ENDING,
               .shows_stack = true,
               .fix = "Check what this line uses. A build with -fsanitize=address can show where a "
                      "bad pointer came from."},
    [SIGPIPE_DEATH] = {.code = "sigpipe",
                       .severity = SEVERITY_ERROR,
                       .rank = RANK_ENDING,
                       .fix = "Call signal(SIGPIPE, SIG_IGN) when the program starts; libuv does "
                              "not. The write then fails with UV_EPIPE, and you can close the "
                              "stream."},
};

/* For each process that has had a signal. */
struct draft {
  struct finding *finding; /* a table of one */
  struct buffer summary;   /* "the SIGSEGV in the closing phase" */
  int signal;
  const struct code *innermost;
  bool is_fatal, has_survived, is_from_outside;
  bool is_runtimes_choice; /* it aborted, and said why */
};

static void append_fault(struct buffer *out, const struct crash *crash, int pid) {
  enum { NULL_PAGE = 4096 };
  unsigned long long address = crash->address;
  bool is_access = (crash->signal == SIGSEGV || crash->signal == SIGBUS) && crash->code > 0;
  if (crash->message.length) {
    append(out, " It said: \"");
    append_visible(out, crash->message.bytes, crash->message.length);
    append(out, "\"");
  } else if (crash->flags & CRASH_OVERFLOW) {
    append(out, " The stack overflowed.");
  } else if (crash->flags & CRASH_BAD_CALL) {
    append_format(out,
                  address ? " It jumped to 0x%llx, where there is no code."
                          : " It called a NULL function pointer.",
                  address);
  } else if (is_access && crash->code == SI_KERNEL) {
    append(out, " It used a pointer that is not an address at all.");
  } else if (is_access) {
    append_format(out, " It could not access address 0x%llx%s.", address,
                  address < NULL_PAGE ? ", so it used a NULL pointer" : "");
  } else if (crash->signal == SIGFPE && crash->code == FPE_INTDIV) {
    append(out, " An integer division had no result, as when it is by zero.");
  } else if (crash->sender && crash->sender != pid) {
    append_format(out, " Process %d sent the signal.", crash->sender);
  } else if (crash->sender && crash->signal != SIGABRT) {
    append(out, " The program sent the signal to itself.");
  } else if (stack_has_function(crash->stack, "__cxa_throw") ||
             stack_has_function(crash->stack, "__cxa_rethrow")) {
    append(out, " Nothing caught a C++ exception.");
  }
}

/* Whether libuv's code was running, itself or through libc, and not the user's. */
static bool is_inside_libuv(const struct stack *stack) {
  for (unsigned i = 0; stack && i < stack->count; i++) {
    const struct code *frame = stack->frames[i];
    if (frame->flags & NAME_LIBUV)
      return true;
    if (is_users(frame) || (i && frame->flags & NAME_UVTRACE))
      break;
  }
  return false;
}

static const char GENERAL_FIX[] = "Find out how the program came to this line in that state.";

static const char *advice_for(const struct crash *crash, bool is_from_outside) {
  if (is_from_outside)
    return "Find out why that process sent it. The stack shows only where this one happened to be.";
  if (crash->flags & CRASH_OVERFLOW)
    return "End the recursion, or move large locals to the heap.";
  bool was_sent = crash->sender && crash->signal != SIGABRT;
  if (is_inside_libuv(crash->stack) && !was_sent)
    return "libuv was given something that it cannot use. Check the arguments of this call, and "
           "that each handle, request and buffer is still alive and unchanged.";
  if (was_sent || (crash->signal != SIGSEGV && crash->signal != SIGBUS))
    return GENERAL_FIX;
  return NULL;
}

/* The write that libuv was doing: the call's, or else the oldest that was waiting. */
static const struct object *find_write(const struct thread *thread) {
  const struct call_span *call = as_call(thread->top);
  if (call || !thread->run)
    return call ? call->object : NULL;
  const struct object *object = thread->run->loop->objects;
  while (object && object->type != OBJECT_WRITE)
    object = object->next;
  return object;
}

static struct finding *draft_sigpipe(struct checker *checker, const struct event *event,
                                     struct draft *draft, const struct crash *crash) {
  const struct call_span *call = as_call(event->thread->top);
  bool is_libuvs = call || !current_callback(event->thread);
  const struct object *write = is_libuvs ? find_write(event->thread) : NULL;
  const struct object *stream = write && write->handle ? write->handle : write;
  /* That is how a program in a pipeline is meant to end. */
  bool is_printing = stream ? stream->is_standard_stream || (call && call->arguments.fd == 1)
                            : stack_has_function(crash->stack, "_IO_file_write");
  struct finding *finding = add_tentative(
      checker, &draft->finding, event,
      (struct occurrence){.rule = &rules[SIGPIPE_DEATH],
                          .site = write && !call ? write->created
                                                 : find_guilty_line(event->thread, crash->stack),
                          .stack = call || !write ? crash->stack : NULL,
                          .is_note = is_printing,
                          .concerns_hosts = true});
  append(&finding->message, "SIGPIPE killed the program ");
  append_whereabouts(&finding->message, event->thread);
  append(&finding->message, ". It wrote to ");
  if (stream && call)
    append_object(&finding->message, stream);
  else
    append(&finding->message, "a pipe or socket");
  append(&finding->message, " after the peer had left, and SIGPIPE was not ignored.");
  if (write && !call)
    append(&finding->message, " This is the oldest write that was waiting.");
  return finding;
}

static void draft_crash(struct checker *checker, const struct event *event, struct draft *draft,
                        const struct crash *crash) {
  const struct thread *thread = event->thread;
  const struct callback_span *callback = current_callback(thread);
  discard_tentative(&draft->finding);
  draft->signal = crash->signal;
  draft->innermost = crash->stack && crash->stack->count ? crash->stack->frames[0] : NULL;
  draft->has_survived = false;
  draft->is_from_outside = crash->sender && crash->sender != thread->process->pid;
  append_signal(buffer_clear(&draft->summary), crash->signal);
  append(&draft->summary, " ");
  append_whereabouts(&draft->summary, thread);
  if (crash->signal == SIGPIPE && !draft->is_from_outside) {
    draft_sigpipe(checker, event, draft, crash);
    return;
  }
  const struct last_words *words = find_abort_words(checker, thread->process);
  struct crash explained = *crash;
  draft->is_runtimes_choice = words && !draft->is_from_outside;
  const char *fix = advice_for(crash, draft->is_from_outside);
  if (draft->is_runtimes_choice) {
    explained.message = (struct text_slice){words->message.data, words->message.length};
    fix = words->abort_fix ? words->abort_fix : GENERAL_FIX;
  }
  struct finding *finding =
      add_tentative(checker, &draft->finding, event,
                    (struct occurrence){.rule = &rules[CRASH],
                                        .site = find_guilty_line(thread, crash->stack),
                                        .stack = crash->stack,
                                        .group = (uint64_t)crash->signal,
                                        .fix = fix,
                                        .concerns_hosts = true});
  if (thread->process->number > 1)
    append_format(&finding->message, "Process %d got ", thread->process->pid);
  append_format(&finding->message, "%s.", buffer_text(&draft->summary));
  finding->quote_start = finding->message.length;
  append_fault(&finding->message, &explained, thread->process->pid);
  finding->quote_end = explained.message.length ? finding->message.length : finding->quote_start;
  if (callback && is_users(callback->asked_at))
    add_related(finding, callback->asked_at, "%s asked for this %s",
                apis[callback->asked_with].name,
                runs_on_worker(callback->kind) ? "job" : "callback");
}

static struct draft *draft_of(const struct checker *checker, const struct process *process) {
  void **place = &VIEW_DATA(process, checker->slot);
  return *place ? *place : (*place = NEW(struct draft));
}

static void show_in_trace(struct checker *checker, const struct event *event,
                          const struct draft *draft) {
  if (draft->finding->severity != SEVERITY_NOTE)
    announce_soon(checker->findings, event, draft->finding);
}

/* A handler often ends by raising the signal again, or by returning to the same fault. The first
 * signal then says more than the second. */
static void on_crash(void *view, const struct event *event) {
  const struct crash *crash = event->crash;
  struct draft *draft = draft_of(view, event->thread->process);
  if (draft->is_fatal)
    return;
  if (crash->flags & CRASH_SURVIVED) {
    draft->has_survived = true;
    return;
  }
  draft->is_fatal = !(crash->flags & CRASH_HANDLED);
  bool is_sequel = false;
  for (unsigned i = 0; draft->finding && crash->stack && i < crash->stack->count; i++)
    is_sequel |= crash->stack->frames[i] == draft->innermost;
  if (!is_sequel)
    draft_crash(view, event, draft, crash);
  if (draft->is_fatal)
    show_in_trace(view, event, draft);
}

/* A seccomp filter, a blocked signal or an older recording leaves only the status. */
static void on_process_ending(void *view, const struct event *event) {
  const struct process *process = event->thread->process;
  struct crash crash = {.signal = fatal_signal(process)};
  if (!crash.signal || is_request_to_end(crash.signal) || !process->version)
    return;
  struct draft *draft = draft_of(view, process);
  if (!draft->is_fatal && draft->signal != crash.signal) {
    draft_crash(view, event, draft, &crash);
    append(&draft->finding->message,
           " The signal was not seen to arrive, so there is no stack, and this is where the main "
           "thread was.");
  }
  draft->is_fatal = true;
}

static bool ended_in_handler(const struct process *process, const struct draft *draft) {
  return draft->finding && !draft->has_survived && process->ending == ENDING_STATUS &&
         process->status != 0 && !was_given_up_on(process);
}

static void confirm(struct checker *checker, const struct event *event, struct draft *draft) {
  struct finding *finding = draft->finding;
  bool can_have_cause =
      finding->rule == &rules[CRASH] && !draft->is_from_outside && !draft->is_runtimes_choice;
  struct buffer *explanation =
      can_have_cause ? explain_by_cause(checker, event, EFFECT_CRASH) : NULL;
  if (!draft->is_fatal)
    append_format(&finding->message, " The program's own handler ran, and it exited with %d.",
                  WEXITSTATUS(event->thread->process->status));
  if (explanation) {
    append_format(explanation, "the %s.", buffer_text(&draft->summary));
    finding->fix = FOLLOWS_FROM_CAUSE;
  } else if (can_have_cause && !(event->thread->process->flags & PROCESS_MEMORY_CHECKED)) {
    append(&finding->message, " This was recorded without the memory checks; uvtrace record "
                              "--check may find the cause.");
  }
  confirm_tentative(checker, &draft->finding);
}

static void on_process_end(void *view, const struct event *event) {
  const struct process *process = event->thread->process;
  struct draft *draft = VIEW_DATA(process, ((struct checker *)view)->slot);
  if (!draft)
    return;
  if (draft->is_fatal || ended_in_handler(process, draft))
    confirm(view, event, draft);
  discard_tentative(&draft->finding);
  buffer_free(&draft->summary);
  free(draft);
}

const struct checks crash_checks = {RULES(rules), .uses_slot = true,
                                    .handlers = {
                                        [EVENT_CRASH] = on_crash,
                                        [EVENT_PROCESS_ENDING] = on_process_ending,
                                        [EVENT_PROCESS_END] = on_process_end,
                                    }};
