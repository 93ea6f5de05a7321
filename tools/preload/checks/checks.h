/* The part of checking libuv's rules that must happen inside the program. It only notices things,
 * and writes them as HAZARD records; tools/findings decides whether they are mistakes. */
#pragma once

#include "event/hazard.h"
#include "preload/preload.h"

/* hooks.c */
extern HIDDEN bool checks_memory;
void checks_start(void);

struct hazard_report {
  uint64_t flags; /* an `enum hazard_type`, with HAZARD_OF_* */
  uintptr_t site;
  const void *object;
  uint64_t other, value;
  bool is_past; /* the call at `site` is no longer on the stack */
};
void report_hazard(struct hazard_report report);

enum { SMALLEST_PAGE = 4096 };

/* Whether the program could read the first and the last of these bytes. It costs a system call. */
bool is_readable(const void *start, size_t size);

/* arguments.c */
void check_arguments(struct call *call, uintptr_t site);

/* heap.c */
bool heap_start(void); /* false if the program's frees cannot be seen */
void check_block_size(const void *object, size_t size, uintptr_t site, unsigned flags);

/* locals.c */
void locals_start(void);
/* If `address` is a local of this thread, watches its function, and returns a place in it. */
uintptr_t locals_watch(uintptr_t address, uintptr_t site);
void locals_check_call(const struct call *call, uintptr_t frame);
void locals_check_callback_end(uintptr_t frame);
bool locals_are_in_callback(void);

extern void *__libc_stack_end;

/* A quick test that may be wrong on a coroutine's stack. glibc keeps a thread's own data at the top
 * of its stack, except for the main thread's. */
static inline bool may_be_local(uintptr_t address, uintptr_t frame) {
  enum { STACK_REACH = 64 << 20 };
  if (LIKELY(address - frame >= STACK_REACH))
    return false;
  uintptr_t thread = (uintptr_t)pthread_self();
  uintptr_t top = thread > frame ? thread : (uintptr_t)__libc_stack_end;
  return address < top && top - frame < STACK_REACH;
}

/* fds.c. A site is where the libc function returns to. */
void fds_after_call(const struct call *call, int result);
void fds_forget(const void *owner);
void fds_before_uv_close(const uv_handle_t *handle);
void fds_before_close(unsigned first, unsigned last, uintptr_t site);
void fds_before_replace(int fd, uintptr_t site);
void fds_before_blocking(int fd, uintptr_t site);
void fds_after_failed_close(int fd, uintptr_t site);
