/* What the checks of crashes, hangs, spins and early ends share. */
#pragma once

#include "findings/check.h"

#define LISTENER_ADVICE "None, if the program is meant to go on serving."
#define FOLLOWS_FROM_CAUSE "Put right the mistake that explains it."

/* The signal that ended the process, or 0 if none is known to have. */
int fatal_signal(const struct process *process);

/* Whether this is a signal with which people and watchdogs end a program. */
bool is_request_to_end(int signal);

/* Whether the thread is in the callback of a signal handle. */
bool is_handling_signal(const struct thread *thread);

/* Someone interrupted or killed it, or is asking while it still runs. */
bool was_given_up_on(const struct process *process);

/* Whether a handle, or any on a loop, listens for connections or datagrams. */
bool is_listener(const struct object *object);
bool is_serving(const struct loop *loop);

/* Whether this is a script's further thread, and has no connection that a pause could delay. */
bool is_dedicated_worker(const struct thread *thread);

/* False for a loop that a runtime keeps for itself. */
bool is_users_loop(const struct loop *loop);

/* hangs.c: whether the thread has long been silent, anywhere but in poll. */
bool is_stuck(const struct thread *thread, uint64_t now);

/* spin.c: whether the thread's loop is spinning now. */
bool is_spinning(const struct checker *checker, const struct thread *thread);

/* Whether an early end can be told: every call was seen, and no runtime made them. */
bool is_judged(const struct checker *checker, const struct event *event);

/* "in uv_write on tcp#2, in on_tick (timer#1), in the timers phase", or "before uv_run". */
void append_whereabouts(struct buffer *out, const struct thread *thread);

/* The user's innermost line, leaving out those that only led to the innermost uv_run. */
const struct code *users_line_inside_run(const struct stack *stack);

/* That line, or else the line of the call, the callback or the run that the thread is in. */
const struct code *find_guilty_line(const struct thread *thread, const struct stack *stack);

/* Whether the stack is of a thread that is ending its process. */
bool is_exiting(const struct process *process, const struct stack *stack);

bool stack_has_function(const struct stack *stack, const char *function);

/* Like begin_explanation, for the earliest mistake of the user's that can have this effect.
 * Returns NULL if there is none. */
struct buffer *explain_by_cause(struct checker *checker, const struct event *event,
                                enum effect effect);
