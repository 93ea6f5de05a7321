/* The script's part of a thread's stack, read from outside while the thread stands still. */
#pragma once

#include "names/namer.h"
#include "recorder/scripts.h"
#include "runtimes/recorder.h"

/* Prepares, which takes a while, so do it before stopping the thread. Returns NULL unless the
 * process runs a runtime whose stacks can be read. `maps` is the text of /proc/PID/maps.
 * A brief stack ends at the user's innermost frame.
 * One thread of the recorder opens and reads all stacks; another may use and free them. */
struct script_stack *script_stack_open(int pid, const struct buffer *maps, bool is_brief);
void script_stack_read(struct script_stack *stack, const struct stopped_thread *thread);

/* Given the `count` addresses that the C unwinder found, puts the script's frames in their place
 * and returns the new count. `scripts` learns what the new addresses stand for. */
size_t script_stack_merge(struct script_stack *stack, struct scripts *scripts,
                          uint64_t addresses[STACK_MAX], size_t count);

/* Sends the script's frames alone, as a SAMPLE with the time and the `ns` of `record`. */
void script_stack_send_sample(struct script_stack *stack, struct scripts *scripts,
                              struct namer *namer, struct record record);
void script_stack_free(struct script_stack *stack);
