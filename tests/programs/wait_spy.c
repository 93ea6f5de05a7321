/* Preloaded behind the probe: tells random_loop.c each timeout on its way to the kernel. */
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

void note_wait(int timeout) __attribute__((weak));

int epoll_pwait(int fd, struct epoll_event *events, int count, int timeout, const sigset_t *mask) {
  if (note_wait)
    note_wait(timeout);
  return (int)syscall(SYS_epoll_pwait, fd, events, count, timeout, mask, sizeof(long));
}

int epoll_wait(int fd, struct epoll_event *events, int count, int timeout) {
  return epoll_pwait(fd, events, count, timeout, NULL);
}
