#include "recorder/relay.h"

#include "base/files.h"
#include "base/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

static void close_pipe(struct relay *relay, int stream) {
  if (relay->pipes[stream] >= 0)
    close(relay->pipes[stream]);
  relay->pipes[stream] = -1;
}

void relay_share_pipes(struct relay *relay, int owner, const int fds[2]) {
  for (int i = 0; i < 2; i++) {
    close_pipe(relay, i);
    if (fds[i] < 0)
      continue;
    char *path = format_text("/proc/%d/fd/%d", owner, fds[i]);
    relay->pipes[i] = open(path, O_RDONLY | O_NONBLOCK);
    free(path);
  }
}

void relay_until_end(struct relay *relay) {
  while (relay->pipes[0] >= 0 || relay->pipes[1] >= 0) {
    struct pollfd ready[] = {{relay->pipes[0], POLLIN}, {relay->pipes[1], POLLIN}};
    /* A pipe that is opened after its last writer has gone never polls as closed. */
    poll(ready, 2, 1000);
    for (int i = 0; i < 2; i++) {
      char bytes[PIPE_BUF];
      ssize_t size = read(relay->pipes[i], bytes, sizeof bytes);
      if (size == 0 || (size > 0 && !write_fully(STDOUT_FILENO + i, bytes, (size_t)size)))
        close_pipe(relay, i);
    }
  }
}
