/* What the files that make lines from events share. */
#pragma once

#include "text/batch.h"

static inline struct thread_lines *thread_lines_of(struct lines *lines,
                                                   const struct thread *thread) {
  if (!VIEW_DATA(thread, lines->slot))
    VIEW_DATA(thread, lines->slot) = thread_lines_new(lines, thread);
  return VIEW_DATA(thread, lines->slot);
}

/* The runtime whose own doings are left out of this thread's trace, or NULL. */
static inline const struct runtime *hidden_runtime(const struct lines *lines,
                                                   const struct thread *thread) {
  return lines->options.all ? NULL : thread->process->runtime;
}

/* The thread's lines, or NULL if it is filtered out, or is in a run that no script can reach. */
static inline struct thread_lines *shown_thread(struct lines *lines, const struct thread *thread) {
  const struct code *site = thread->run ? thread->run->site : NULL;
  int pid = lines->options.filter.pid;
  if ((hidden_runtime(lines, thread) && site && site->is_housekeeping) ||
      (pid && pid != thread->process->pid))
    return NULL;
  return thread_lines_of(lines, thread);
}

/* The function in a runtime that made a call means nothing to a script's author. */
static inline const struct code *shown_site(const struct lines *lines, const struct thread *thread,
                                            const struct code *site) {
  return hidden_runtime(lines, thread) && !is_users(site) ? NULL : site;
}

/* lines.c: names the process's libuv, the first time. */
void add_version_once(struct lines *lines, const struct thread *thread);

/* run_lines.c */
extern const event_handler run_line_handlers[EVENT_COUNT];
void add_poll(struct lines *lines, struct thread_lines *own, enum line_type type);

/* span_lines.c */
extern const event_handler span_line_handlers[EVENT_COUNT];
void add_call(struct lines *lines, struct thread_lines *own, const struct call_span *call,
              enum progress progress);
