/* Node, as the probe sees it from inside. All of this is for the calling thread. */
#pragma once

#include "runtimes/node/v8/v8.h"
#include "runtimes/probe.h"

extern const struct runtime_probe node_probe;

/* A place is an address that no code has. Wherever a record takes a code address, it stands for a
 * function, file and line in a script. These return 0 where there is none. */

/* Where a function begins. `object` is V8's tagged pointer, which a napi_value points to. */
uint64_t node_place_of_function(uint64_t object);

/* The JavaScript stack, innermost first. v8_place_is_users and v8_place_is_packages tell whose a
 * frame is. For use in native code that JavaScript has called. */
unsigned node_frames(uint64_t frames[STACK_MAX]);

/* The innermost place in the user's own scripts on the stack. `*dependency` becomes the place that
 * it called, if that is in a package. */
uint64_t node_caller(uint64_t *dependency);

/* For a place that is known only as text. Lines and columns count from 1. */
uint64_t node_place(const char *name, const char *file, int line, int column);

/* NULL on a thread that runs no JavaScript, and during garbage collection. */
struct v8_reader *node_reader(void);
