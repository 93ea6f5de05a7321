/* The agent: a script that the probe runs in each of Node's threads before the user's own, and the
 * native functions through which it writes records. main.js says what it watches. */
#pragma once

#include "event/tasks.h"
#include "preload/state.h"
#include "runtimes/node/agent/napi.h"

/* load.c: call it inside the isolate, after Node's bootstrap and before any script. */
void agent_load(void *isolate);

/* callers.c: who called the native code that is running now. */
struct caller {
  uint64_t innermost;   /* the innermost place that is not Node's own, or 0 */
  uint64_t users;       /* the innermost of the user's own, or 0 */
  unsigned nodes_calls; /* how many of Node's functions lie between `innermost` and here */
};

static inline uint64_t caller_site(struct caller caller) {
  return caller.users ? caller.users : caller.innermost;
}

/* How a promise that is being made will get its value. */
struct reaction {
  enum { REACTION_AWAIT, REACTION_ATTACHED, REACTION_INDIRECT } form;
  uint64_t on_fulfilled, on_rejected; /* functions, as tagged words; 0 for none */
};

bool callers_calibrate(void *isolate); /* from a native function that a script has called */
bool is_script_running(void);
struct caller find_caller(void);
struct caller find_caller_from(uint64_t frame);
unsigned find_script_frames(uint64_t places[STACK_MAX]); /* all, the innermost first */
uint64_t find_entered_function(void);                    /* the user's outermost, or 0 */
uint64_t innermost_frame(void);                          /* 0 while no script is running */
struct reaction find_reaction(uint64_t frame, uint64_t parent);

/* A call of Promise.prototype.then that is in progress. */
struct then_call {
  uint64_t frame; /* 0 if there is none */
  napi_value receiver;
};
struct then_call find_then_call(void);

/* tasks.c */
struct native {
  const char *name;
  napi_callback *call;
};
extern const struct native task_natives[]; /* ends with a NULL name */
void tasks_before_call(const struct call *call);
uint64_t carried_site(void); /* the line of the user's that Node is working for, or 0 */
uint64_t new_task_id(void);
void emit_schedule(uint64_t id, unsigned flags, uint64_t site, uint64_t function_place,
                   uint64_t delay);

/* promises.c */
extern const struct native promise_natives[];

/* origins.c */
extern const struct native origin_natives[];
void origins_before_call(const struct call *call);

/* Fills `values` with a native function's arguments, and returns the isolate. */
static inline void *take_arguments(napi_env env, napi_callback_info info, size_t count,
                                   napi_value *values) {
  void *data = NULL;
  napi_get_cb_info(env, info, &count, values, NULL, &data);
  return data;
}

static inline int64_t number_of(napi_env env, napi_value value) {
  int64_t number = 0;
  napi_get_value_int64(env, value, &number);
  return number;
}

static inline napi_value new_number(napi_env env, int64_t number) {
  napi_value value = NULL;
  napi_create_int64(env, number, &value);
  return value;
}
