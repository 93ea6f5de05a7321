/* Unwinds copied stacks of one process. */
#pragma once

#include "recorder/sample.h"

struct stack_frame {
  uint64_t address;       /* where it runs, or where the frame inside it returns to */
  uint64_t stack_pointer; /* about: the end of what was read to get past the frames inside it */
};

/* `maps` is the text of /proc/PID/maps. */
struct unwinder *unwinder_new(int pid, const struct buffer *maps);
void unwinder_free(struct unwinder *unwinder);

/* Returns the number of frames. The innermost comes first. */
size_t unwinder_walk(struct unwinder *unwinder, const struct sample *sample,
                     struct stack_frame *frames, size_t capacity);

struct unwound_module {
  const char *path;
  uint64_t start, end, bias;
};

bool unwinder_find_module(struct unwinder *unwinder, uint64_t address,
                          struct unwound_module *module);
