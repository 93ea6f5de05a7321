/* Reads the loops of a process that is already running, and tells of them as records.
 *
 * It only reads. target.c opens the process, loops.c finds its loops, look.c samples their threads,
 * handles.c and pool.c read what the loops hold, position.c works out where each sample was, and
 * records.c sends it all on. */
#pragma once

#include "event/record.h"

#include <signal.h>

/* Fails, with one line, if the process cannot be inspected. */
struct inspector *inspector_new(int pid);
void inspector_free(struct inspector *inspector);

/* Samples for `ns`, or until `*interrupted` is set, and then sends the records of one whole
 * recording. Returns the time of its end, or 0 if the process has ended. */
uint64_t inspector_run(struct inspector *inspector, uint64_t ns,
                       const volatile sig_atomic_t *interrupted, struct record_sink sink);
