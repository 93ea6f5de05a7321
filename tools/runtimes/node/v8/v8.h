/* Reads JavaScript stacks out of V8's memory, without running any of V8's code.
 *
 * The probe uses it on its own thread, and the recorder on another process. So it needs libc alone,
 * allocates nothing, and reaches memory only through `struct v8_memory`. */
#pragma once

#include "event/record.h"
#include "event/tasks.h"

#include <string.h>

/* Where V8 keeps things. Offsets are in bytes, and types are V8's instance types. */
struct v8_layout {
  int version; /* 1103 for V8 11.3 */
  int function_shared, shared_name, shared_script, scope_first_local;
  int code_start, bytecode_data, bytecode_positions;
  int inlining_literals, inlining_positions, inlining_function; /* indexes */
  int entry_frame, regexp_frame, wasm_frame;
  int type_bytecode, type_code, type_instructions, type_scope, type_script, type_shared;
  int type_debug_info, type_oddball, type_number, type_first_function;
  /* The length of each bytecode, in three rows for the three widths of operands. Without it, a
   * frame of baseline code has only the line at which its function begins. */
  unsigned bytecode_count;
  uint8_t bytecode_sizes[3 * 256];
};

struct v8_memory {
  bool (*read)(void *context, uint64_t address, void *into, size_t size);
  /* Whether an address is in code that V8 compiled at run time, which its builtins are not. */
  bool (*is_compiled_code)(void *context, uint64_t address);
  void *context;
};

struct v8_symbols {
  /* The address of an exported symbol, or 0. */
  uint64_t (*find)(void *context, const char *name, size_t *size);
  void *context;
  const char *path; /* of the file that holds V8, for the one table that it may not export */
  uint64_t bias;    /* what the loader added to that file's addresses */
};

#define V8_MARK_SYMBOL "v8dbg_off_fp_function"

/* False if this V8 is not one whose layout is known. */
bool v8_layout_load(struct v8_layout *layout, const struct v8_symbols *symbols,
                    const struct v8_memory *memory);

enum { V8_PLACES_KEPT = 4096, V8_MILESTONES_KEPT = 256, V8_FRAMES_KEPT = 512, V8_INLINED_KEPT = 4 };

/* For one thread. A place in a script is given an address that no real code can have, and a SCRIPT
 * record that says what it stands for goes to `sink` before its first use. */
struct v8_reader {
  const struct v8_layout *layout;
  struct v8_memory memory;
  struct record_sink sink;
  uint64_t salt; /* differs between any two readers whose records may meet */

  uint64_t instructions_map;
  uint64_t announced[V8_PLACES_KEPT];
  struct v8_milestone { /* how many lines come before a block of a long script */
    uint64_t key;
    uint32_t line, line_start;
  } milestones[V8_MILESTONES_KEPT];
  struct v8_known_frame {
    uint64_t key, places[V8_INLINED_KEPT];
  } frames[V8_FRAMES_KEPT];
  uint64_t epoch; /* add one whenever V8 may have moved or freed code, to empty `frames` */
  char text[8192];
};

/* A thread's stack, or a copy of it. */
struct v8_stack {
  const char *bytes;
  uint64_t low, high;
};

struct v8_frames {
  uint64_t *addresses; /* innermost first */
  unsigned count, capacity;
  /* Whether to list a return address of native code between JavaScript frames. May be NULL. */
  bool (*is_native_code)(void *context, uint64_t address);
  bool stops_at_users;  /* the user's innermost frame is the last that is wanted */
  bool names_functions; /* each place is where its function begins, not where it has come to */
};

/* Whether `fp` is one of V8's frames. It reads nothing but the stack. */
bool v8_is_frame(const struct v8_reader *reader, const struct v8_stack *stack, uint64_t fp);

/* Appends the frames from the one at `fp`, which is executing at `pc`, outwards. That must be one
 * of V8's frames. */
void v8_walk(struct v8_reader *reader, const struct v8_stack *stack, uint64_t pc, uint64_t fp,
             struct v8_frames *frames);

/* The same for a thread that was stopped anywhere. `fp` is 0 if it is not known. It follows
 * pointers that may be wrong, so `read` must be able to fail. Returns the address at which the
 * innermost JavaScript function is executing, or 0 if there is none. */
uint64_t v8_walk_stopped(struct v8_reader *reader, const struct v8_stack *stack, uint64_t pc,
                         uint64_t fp, struct v8_frames *frames);

/* For a stopped thread: TASK_TICK or TASK_MICROTASK if it is draining that queue, and then
 * `*progress` differs from one task to the next. Otherwise TASK_SCRIPT. */
enum task_kind v8_find_queue(const struct v8_reader *reader, const struct v8_stack *stack,
                             uint64_t fp, uint64_t *progress);

/* The place at which a function object's code begins, or 0 if it has no script. A bound function
 * gives its target's. */
uint64_t v8_place_of_function(struct v8_reader *reader, uint64_t function);

uint64_t v8_place_from_text(struct v8_reader *reader, const char *function, const char *file,
                            int line, int column);

/* The lowest bits of a place say whose script it is in. Node's own have neither. */
enum { V8_PLACE_USERS = 1, V8_PLACE_PACKAGES = 2, V8_PLACE_OWNER = 3 };

/* Whether a script of this name has source that somebody outside Node wrote. What has no name was
 * made by eval or by V8 itself, and a WebAssembly module's name is only a hash. */
static inline bool is_script_of_program(const char *name) {
  return *name && strncmp(name, "node:", 5) != 0 && strncmp(name, "wasm://", 7) != 0;
}

static inline bool v8_place_is_users(uint64_t place) {
  return place & V8_PLACE_USERS;
}

static inline bool v8_place_is_packages(uint64_t place) {
  return place & V8_PLACE_PACKAGES;
}
