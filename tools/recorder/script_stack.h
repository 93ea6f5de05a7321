/* The script's part of a thread's stack, read from outside while the thread stands still. */
#pragma once

#include "recorder/scripts.h"
#include "runtimes/recorder.h"

/* Prepares, which takes a while, so do it before stopping the thread. Returns NULL unless the
 * process runs a runtime whose stacks can be read. `maps` is the text of /proc/PID/maps.
 * One thread of the recorder opens and reads all stacks; another may use and free them. */
struct script_stack *script_stack_open(int pid, const struct buffer *maps);
void script_stack_read(struct script_stack *stack, const struct stopped_thread *thread);

/* Given the `count` addresses that the C unwinder found, puts the script's frames in their place
 * and returns the new count. `scripts` learns what the new addresses stand for. */
size_t script_stack_merge(struct script_stack *stack, struct scripts *scripts,
                          uint64_t addresses[STACK_MAX], size_t count);
void script_stack_free(struct script_stack *stack);
