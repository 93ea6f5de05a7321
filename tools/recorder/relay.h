/* Stands in for a recorder that was killed: passes the program's output on, as it is. */
#pragma once

struct relay {
  int pipes[2]; /* that lead to stdout and stderr; -1 for none */
};

#define RELAY_NONE ((struct relay){{-1, -1}})

/* Opens the pipes that the process `owner` has at `fds`, in place of any that the relay had. */
void relay_share_pipes(struct relay *relay, int owner, const int fds[2]);
/* Returns once each pipe has lost its writers, or its stream has lost its reader. */
void relay_until_end(struct relay *relay);
