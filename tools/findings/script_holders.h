/* Why a script does not exit, in its own terms. `occurrence` has the rule and the severity. */
#pragma once

#include "findings/check.h"

/* A runtime has one libuv handle for all its timers, and one for all its workers. */
struct listed_tasks {
  bool has_timers, has_workers;
};

/* Lists each timer and worker that keeps the loop alive. */
struct listed_tasks list_script_tasks(struct checker *checker, const struct event *event,
                                      const struct loop *loop, struct occurrence occurrence);

/* Whether `holder` is the handle that those share. */
bool stands_for_tasks(const struct object *holder, struct listed_tasks listed);

/* Returns false if nothing is known of the script behind `holder`. */
bool list_script_holder(struct checker *checker, const struct event *event,
                        const struct object *holder, struct occurrence occurrence);

/* Whether its process would end without waiting for it, or for a worker that started it. */
bool is_unreferenced_worker(const struct thread *thread);

/* Whether it, or a process that started it, runs tests. A server is then not meant to stay. */
bool is_test_run(const struct model *model, const struct process *process);
