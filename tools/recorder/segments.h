/* System V shared memory segments, which go away with their last user. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct segment {
  int id;
  void *data; /* NULL if there is no segment */
};

/* On failure `data` is NULL, and errno says why. Only the pages that are touched take memory. */
struct segment segment_create(size_t size);
void segment_destroy(struct segment *segment);
bool segment_is_mapped_elsewhere(int id);
void segment_give_to_user(int id, uint32_t user);
