/* Ways past libc's thin wrappers, which win back what the probe's own wrappers cost.
 *
 * After a system call the processor mispredicts each return and each indirect jump, so one layer
 * fewer is worth more than its few instructions. A shortcut is taken only where libc is next in
 * line, so that sanitizers and other preloads still see the call. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <time.h>

typedef int (*clock_reader)(clockid_t clock, struct timespec *time);

struct shortcuts {
  _Atomic clock_reader clock; /* for the monotonic clocks, which cannot fail */
  _Atomic bool poll;
};

extern struct shortcuts shortcuts;

void shortcuts_find(void);

/* A wait of no time cannot be cancelled half-way, so it needs none of libc's preparations. */
static inline bool poll_directly(bool with_mask, int fd, struct epoll_event *events, int count,
                                 int *result) {
#ifdef __x86_64__
  if (!atomic_load_explicit(&shortcuts.poll, memory_order_relaxed))
    return false;
  if (!__libc_single_threaded)
    pthread_testcancel();
  long value = with_mask ? SYS_epoll_pwait : SYS_epoll_wait; /* the call that libc would make */
  register long timeout __asm__("r10") = 0, mask __asm__("r8") = 0;
  __asm__ volatile("syscall"
                   : "+a"(value)
                   : "D"((long)fd), "S"(events), "d"((long)count), "r"(timeout), "r"(mask)
                   : "rcx", "r11", "memory");
  if (value < 0)
    errno = (int)-value;
  *result = value < 0 ? -1 : (int)value;
  return true;
#else
  return false;
#endif
}
