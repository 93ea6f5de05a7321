/* What the text trace leaves out for Node, unless it is asked for all. */
#pragma once

#include "text/track.h"

static inline bool hides_node(const struct lines *lines, const struct thread *thread) {
  return thread->process->flags & PROCESS_NODE && !lines->options.all;
}

/* Node runs loops that no script can reach, and runs its main loop once more to shut down. */
static inline bool is_hidden_thread(const struct lines *lines, const struct thread *thread) {
  return hides_node(lines, thread) && thread->run && thread->run->site &&
         thread->run->site->is_plumbing;
}

bool is_hidden_call(const struct lines *lines, const struct thread *thread,
                    const struct span *call);

/* The C++ function in Node that made a call means nothing to the script's author. */
const struct code *shown_site(const struct lines *lines, const struct thread *thread,
                              const struct span *span);
