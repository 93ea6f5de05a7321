/* Learns each connection's peer. libuv does not ask accept4 for it, so the wrapper does, which
 * takes no further system call. */
#include "preload/preload.h"

#include <sys/socket.h>

/* With _GNU_SOURCE, glibc declares the address as a union of pointers. */
EXPORT int accept4(int fd, __SOCKADDR_ARG address, socklen_t *length, int flags) {
  if (address.__sockaddr__ || !this_thread.active_run || !(probe_sinks() & SINK_RING))
    return NEXT(accept4)(fd, address, length, flags);
  struct sockaddr_storage peer = {0};
  char text[ADDRESS_TEXT_MAX];
  int accepted = NEXT(accept4)(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}, flags);
  if (accepted >= 0)
    emit(NULL,
         &(struct record){.type = RECORD_PEER,
                          .length = format_address((struct sockaddr *)&peer, text)},
         text);
  return accepted;
}
