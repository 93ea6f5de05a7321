/* Takes the signals that are meant for the program, and knows which of them it has had already. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct signals {
  int fd;            /* readable when one has arrived */
  sigset_t original; /* the mask for the program */
  int witness, line; /* a process, and the socket to it */
  struct received {
    int number, sender;
    bool was_for_all;
    uint64_t time;
  } last;
};

struct arrival {
  int number;
  bool reached_program;
};

/* Call it before any thread starts. `target` points into the command line. */
void signals_take(struct signals *signals, const char *target);

/* False when no more have arrived. */
bool signals_next(struct signals *signals, int program, struct arrival *arrival);

/* Stops uvtrace with the signal that has stopped the program. Returns once either is continued. */
void signals_stop_with(struct signals *signals, int program, int number);

/* The witness holds these pipes too, and no others, so that a killed recorder breaks none. */
void signals_share_output(struct signals *signals, const int output[2]);
void signals_release(struct signals *signals);
