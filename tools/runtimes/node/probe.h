/* Node, as the probe sees it from inside. All of this is for the calling thread. */
#pragma once

#include "runtimes/node/v8/v8.h"
#include "runtimes/probe.h"

extern const struct runtime_probe node_probe;

/* A place is an address that no code has. Wherever a record takes a code address, it stands for a
 * function, file and line in a script. These return 0 where there is none. */

/* Where a function begins. `object` is V8's tagged pointer, which a napi_value points to. */
uint64_t node_place_of_function(uint64_t object);

/* For a place that is known only as text. Lines and columns count from 1. */
uint64_t node_place(const char *name, const char *file, int line, int column);

/* NULL on a thread that runs no JavaScript, and during garbage collection. */
struct v8_reader *node_reader(void);

/* An address in the file that holds Node's code: the executable, or libnode. */
const void *node_address(void);

/* requests.c */
void requests_before_call(struct call *call);
