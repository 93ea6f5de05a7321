/* What the recorder asks of a language runtime, from outside the traced program. */
#pragma once

#include "model/runtime.h"
#include "names/place.h"
#include "recorder/remote.h"

/* A thread that is not running, and a copy of its stack from the stack pointer up. */
struct stopped_thread {
  int tid;
  uint64_t pc, stack_pointer, frame_pointer; /* the last is 0 if it is not known */
  const struct buffer *stack;
};

enum { NATIVE_FRAMES_KEPT = 8 }; /* room for those that the innermost script function called */

/* A stack from its innermost script function outwards. */
struct script_frames {
  bool ends_at_users; /* set by the caller: the frames beyond the user's innermost are not needed */
  enum task_kind queue; /* as in `struct script_sample` */
  uint64_t progress;
  uint64_t first_pc; /* where that function is executing */
  unsigned count;
  uint64_t addresses[STACK_MAX]; /* of native code, or of places that SCRIPT records define */
};

/* A script, as its SCRIPT records describe it. */
struct script_file {
  const char *name, *map_url;
  void *state; /* the runtime's own */
};

struct runtime_recorder {
  /* A reader of the process's stacks, or NULL if it is not this runtime's. Release it with free. */
  void *(*open_reader)(const struct remote *remote);
  /* A reader sends the SCRIPT record for an address only once. */
  void (*read_frames)(void *reader, const struct remote *remote,
                      const struct stopped_thread *thread, struct record_sink sink,
                      struct script_frames *frames);

  /* Fills in the file, line and owner that a person knows this line and column by. */
  void (*locate)(struct script_file *file, int line, int column, struct place *place);
  void (*close_file)(struct script_file *file);
};
