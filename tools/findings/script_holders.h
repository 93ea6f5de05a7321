/* Why a script does not exit, in its own terms. `occurrence` has the rule and the severity. */
#pragma once

#include "findings/check.h"

/* A runtime has one libuv timer for all of these. Returns false if none keeps the loop alive. */
bool list_script_timers(struct checker *checker, const struct event *event, const struct loop *loop,
                        struct occurrence occurrence);

/* Returns false if nothing is known of the script behind `holder`. */
bool list_script_holder(struct checker *checker, const struct event *event,
                        const struct object *holder, struct occurrence occurrence);

/* Whether it, or a process that started it, runs tests. A server is then not meant to stay. */
bool is_test_run(const struct model *model, const struct process *process);
