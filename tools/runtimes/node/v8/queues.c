/* Finds out from a stopped thread's stack whether it is draining ticks or microtasks, and how far
 * it has come. That tells a queue which never empties from one task which takes long. */
#include "runtimes/node/v8/frames.h"

enum { SLOTS_MAX = 64 };

/* v8::internal::MicrotaskQueue: a ring, and the number of tasks that it has run. */
struct microtask_queue {
  uint64_t virtual_functions, size, capacity, start, ring, finished;
};

/* The builtin that runs microtasks is called straight from an entry frame, and keeps the queue's
 * address in a slot of its own frame. */
static uint64_t count_microtasks(const struct v8_reader *reader, const struct v8_stack *stack,
                                 uint64_t fp, uint64_t low) {
  for (uint64_t slot = fp - 16; slot >= low && fp - slot < SLOTS_MAX * sizeof slot; slot -= 8) {
    struct microtask_queue queue;
    uint64_t address = word_at(stack, slot, 0);
    if (address % 8 == 0 && heap_read(reader, address + 1, 0, &queue, sizeof queue) &&
        queue.capacity >= 8 && queue.capacity < INT32_MAX &&
        (queue.capacity & (queue.capacity - 1)) == 0 && queue.size <= queue.capacity &&
        queue.start < queue.capacity && queue.ring && queue.virtual_functions)
      return queue.finished + 1;
  }
  return 0;
}

/* Node's function that runs ticks has the current tick's serial number among its variables. While
 * it waits for one tick, none of its numbers can change; only pointers do, when objects move. */
static uint64_t hash_numbers(const struct v8_reader *reader, const struct v8_stack *stack,
                             uint64_t fp, uint64_t low) {
  uint64_t hash = 1;
  for (uint64_t slot = fp - 24; slot >= low && fp - slot < SLOTS_MAX * sizeof slot; slot -= 8) {
    uint64_t word = word_at(stack, slot, 0);
    if (!is_pointer(word) || word <= UINT32_MAX)
      hash = mix(hash, word);
    else if (heap_type(reader, word) == reader->layout->type_number)
      hash = mix(hash, heap_field(reader, word, 8));
  }
  return hash;
}

static enum task_kind search_from(const struct v8_reader *reader, const struct v8_stack *stack,
                                  uint64_t fp, uint64_t *progress) {
  for (uint64_t low = stack->low; fp; low = fp + 16, fp = caller_of(stack, fp)) {
    if (type_of(stack, fp) && is_entry(reader, stack, caller_of(stack, fp)) &&
        (*progress = count_microtasks(reader, stack, fp, low)))
      return TASK_MICROTASK;
    if (is_javascript(stack, fp) &&
        function_is_named(reader, heap_shared_of(reader, word_at(stack, fp, FRAME_FUNCTION)),
                          "processTicksAndRejections")) {
      *progress = hash_numbers(reader, stack, fp, low);
      return TASK_TICK;
    }
  }
  return TASK_SCRIPT;
}

enum task_kind v8_find_queue(const struct v8_reader *reader, const struct v8_stack *stack,
                             uint64_t fp, uint64_t *progress) {
  bool is_followable = fp >= stack->low && caller_of(stack, fp);
  return search_from(reader, stack, is_followable ? fp : find_exit_frame(reader, stack), progress);
}
