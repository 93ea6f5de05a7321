/* What the probe asks of a language runtime, inside the traced program. */
#pragma once

#include "preload/state.h"

/* The outermost frame that the C unwinder reached, and the stack from there up. */
struct native_end {
  uintptr_t pc, frame_pointer;
  uintptr_t stack_low, stack_high;
};

struct runtime_probe {
  unsigned process_flag; /* as in its `struct runtime` */
  bool (*is_here)(void);
  void (*start)(void); /* before main, once the process has been announced */
  /* Before a call of libuv is recorded. Unless tasks are recorded, it may miss the calls that only
   * use an existing handle, other than uv_ref and uv_listen. */
  void (*before_call)(struct call *call);
  void (*after_setup)(const struct call *call); /* a handle was initialised or opened */
  /* Appends the script's frames, innermost first, and returns the new count. */
  unsigned (*add_frames)(const struct native_end *end, uint64_t frames[STACK_MAX], unsigned count);
};

/* The runtime of this process, or NULL. */
extern HIDDEN const struct runtime_probe *runtime_probe;

/* Sets runtime_probe, and returns its flag or 0. */
unsigned runtime_probe_find(void);
