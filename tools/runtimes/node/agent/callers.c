/* Finds the script that called the native code which is running now.
 *
 * V8 notes in the isolate the frame through which JavaScript last left for C++. Starting there
 * skips the C++ frames, which would take microseconds to unwind. */
#include "runtimes/node/agent/agent.h"
#include "runtimes/node/probe.h"
#include "runtimes/node/v8/frames.h"

enum { FRAME_RECEIVER = 16, FRAME_FIRST_ARGUMENT = 24, FRAME_SECOND_ARGUMENT = 32 };

/* V8's frames link to each other, so the top need not be known. */
#define STACK_FROM_HERE() \
  ((struct v8_stack){(const char *)CALLER_FRAME(), CALLER_FRAME(), UINT64_MAX})

/* It holds 0 while no script is on the stack. */
static THREAD_LOCAL const uint64_t *exit_frame;

/* The offset differs in each version of V8, so it is found by what it must hold just now. */
bool callers_calibrate(void *isolate) {
  enum { ISOLATE_WORDS = 6000, NATIVE_FRAMES_SIZE = 4096 };
  struct v8_stack stack = STACK_FROM_HERE();
  uint64_t nearest = stack.low + NATIVE_FRAMES_SIZE;
  exit_frame = NULL;
  for (const uint64_t *word = isolate; word < (const uint64_t *)isolate + ISOLATE_WORDS; word++) {
    if (*word <= stack.low || *word >= nearest || *word % 8)
      continue;
    uint64_t left_at = word_at(&stack, *word, EXIT_STACK_POINTER);
    if (left_at > stack.low && left_at < *word && v8_is_frame(node_reader(), &stack, *word)) {
      exit_frame = word;
      nearest = *word;
    }
  }
  return exit_frame;
}

bool is_script_running(void) {
  return exit_frame && node_reader() && *exit_frame;
}

uint64_t innermost_frame(void) {
  return is_script_running() ? *exit_frame : 0;
}

static void walk(uint64_t frame, struct v8_frames *frames) {
  if (frame)
    v8_walk(node_reader(), &STACK_FROM_HERE(), 0, frame, frames);
}

unsigned find_script_frames(uint64_t places[STACK_MAX]) {
  struct v8_frames frames = {places, 0, STACK_MAX};
  walk(innermost_frame(), &frames);
  return frames.count;
}

struct caller find_caller_from(uint64_t frame) {
  uint64_t places[STACK_MAX];
  struct v8_frames frames = {places, 0, STACK_MAX, .stops_at_users = true};
  struct caller caller = {0};
  walk(frame, &frames);
  for (unsigned i = 0; i < frames.count && !caller.users; i++) {
    if (!caller.innermost && places[i] & V8_PLACE_OWNER)
      caller = (struct caller){.innermost = places[i], .nodes_calls = i};
    if (v8_place_is_users(places[i]))
      caller.users = places[i];
  }
  return caller;
}

struct caller find_caller(void) {
  return find_caller_from(innermost_frame());
}

uint64_t find_entered_function(void) {
  uint64_t places[4 * STACK_MAX];
  struct v8_frames frames = {places, 0, COUNT_OF(places), .names_functions = true};
  walk(innermost_frame(), &frames);
  for (unsigned i = frames.count; i--;)
    if (v8_place_is_users(places[i]))
      return places[i];
  return 0;
}

static uint64_t function_or_none(const struct v8_reader *reader, uint64_t value) {
  return heap_shared_of(reader, value) ? value : 0;
}

/* No hook is told which functions `then` was given, but they are still its arguments on the stack.
 * `catch` and `finally` call `then`, with the same promise as their receiver. An `await` has none
 * of these frames between the script and the hook. */
struct reaction find_reaction(uint64_t frame, uint64_t parent) {
  struct reaction reaction = {REACTION_AWAIT};
  struct v8_stack stack = STACK_FROM_HERE();
  const struct v8_reader *reader = node_reader();
  for (uint64_t fp = frame; fp && !is_entry(reader, &stack, fp); fp = caller_of(&stack, fp)) {
    if (!is_javascript(&stack, fp))
      continue;
    if (node_place_of_function(word_at(&stack, fp, FRAME_FUNCTION)))
      return reaction;
    if (word_at(&stack, fp, FRAME_RECEIVER) != parent)
      break;
    uint64_t first = function_or_none(reader, word_at(&stack, fp, FRAME_FIRST_ARGUMENT));
    if (reaction.form == REACTION_AWAIT)
      reaction =
          (struct reaction){REACTION_ATTACHED, first,
                            function_or_none(reader, word_at(&stack, fp, FRAME_SECOND_ARGUMENT))};
    else if (reaction.on_fulfilled) /* `finally` gave `then` two functions that call this one */
      reaction.on_fulfilled = reaction.on_rejected = first;
  }
  reaction.form = REACTION_INDIRECT;
  return reaction;
}

/* On a subclass of Promise, `then` makes its result with the subclass's constructor. So V8 tells
 * the hook of no parent, and the frames of the constructors lie between it and `then`. */
struct then_call find_then_call(void) {
  enum { FRAMES_SEARCHED = 24 };
  struct v8_stack stack = STACK_FROM_HERE();
  struct v8_reader *reader = node_reader();
  uint64_t fp = innermost_frame();
  for (int i = 0; i < FRAMES_SEARCHED && fp && !is_entry(reader, &stack, fp);
       i++, fp = caller_of(&stack, fp)) {
    uint64_t called = is_javascript(&stack, fp) ? word_at(&stack, fp, FRAME_FUNCTION) : 0;
    if (called && !node_place_of_function(called) &&
        function_is_named(reader, heap_shared_of(reader, called), "then"))
      return (struct then_call){fp, (napi_value)(fp + FRAME_RECEIVER)};
  }
  return (struct then_call){0};
}
