/* What libuv holds: the memory of its loops, handles, requests and buffers, and its descriptors.
 * It can be searched by address, for what the program gives up, and by owner. */
#pragma once

#include "preload/checks/checks.h"

#include <string.h>

/* A descriptor is kept as an address that no memory has. */
#define FD_ADDRESS(fd) ((UINT64_C(1) << 55) + (uint64_t)(fd)*GRANULE)

enum { GRANULE = 16, GRANULE_MARKS = 1 << 18, PAGE_BITS = 12, PAGE_MARKS = 1 << 12 };

enum { MARKS_REACH = 56 * GRANULE };

struct hold {
  uintptr_t start;
  const void *owner; /* the loop, handle or request */
  const uv_loop_t *loop;
  uintptr_t site; /* in the function that has it as a local; for a descriptor, of its close */
  uint16_t flags; /* HAZARD_OF_* */
  uint8_t type;   /* the owner's `enum object_type` */
  bool is_descriptor;
  unsigned watch_number; /* tells contents.c that the entry has not gone to another hold */
  union {
    unsigned type_field; /* of the owner's struct, which is not to change */
    struct {
      bool is_polled, is_closed;
    } descriptor;
    struct unsent {
      const uv_buf_t *array; /* libuv's copy, in which it notes its progress */
      unsigned index;
      uv_buf_t rest;
      uint64_t fingerprint, tail_fingerprint;
    } unsent;
  };
  struct hold *next_of_owner, *next_in_page, **link_in_page;
};

/* False if the table cannot be used now, as in a signal handler that interrupted its use. All that
 * follows needs the lock, unless it says otherwise. */
bool holds_lock(void);
void holds_unlock(void);

/* LeakSanitizer searches static data, and would take what is in the table for still reachable. */
void holds_avoid_static_data(void);

struct hold *hold_add(const struct hold *hold); /* NULL if there is no memory for it */
void hold_remove(struct hold *hold);
struct hold *hold_of(const void *owner, bool is_descriptor);
void holds_remove_owner(const void *owner, bool descriptors);

/* The holds that begin in a range, up to `most` of them. */
size_t holds_find(uintptr_t start, size_t size, struct hold **found, size_t most);

/* These take the lock themselves. The second forgets what it finds, and reports it as gone. */
bool holds_any(uintptr_t start, size_t size);
void holds_report_gone(uintptr_t start, size_t size, enum hazard_type how, uintptr_t site);

/* A bit for each granule in which a hold begins, so that free need not take the lock. Distant
 * addresses share a bit, so only a zero is certain. None of these needs the lock. */
extern uint8_t granule_marks[GRANULE_MARKS / 8 + sizeof(uint64_t)];
extern HIDDEN size_t memory_holds,
    buffer_holds; /* how many are not of descriptors; and are of buffers */
bool holds_marked_slowly(uintptr_t start, size_t size);

/* The marks of MARKS_REACH bytes from this address, and of a few before and after. */
static inline uint64_t marks_around(uintptr_t address) {
  uint64_t marks;
  memcpy(&marks, &granule_marks[address / GRANULE % GRANULE_MARKS / 8], sizeof marks);
  return le64toh(marks);
}

/* The mark of this address is the lowest bit. */
static inline uint64_t marks_from(uintptr_t address) {
  return marks_around(address) >> address / GRANULE % 8;
}

static inline bool is_marked(const void *address) {
  return marks_from((uintptr_t)address) & 1;
}

/* `size` is that of one or more whole granules. */
static inline bool are_granules_marked(uintptr_t start, size_t size) {
  for (; !LIKELY(size <= MARKS_REACH); start += MARKS_REACH, size -= MARKS_REACH)
    if (marks_from(start) << 8)
      return true;
  return marks_from(start) << (64 - size / GRANULE);
}

/* contents.c */
void contents_watch(struct hold *hold);
bool is_unsent(const struct call *call);
void contents_watch_buffer(struct hold *hold, const struct call *call, unsigned index);
void contents_check(const uv_loop_t *loop, uintptr_t site);
