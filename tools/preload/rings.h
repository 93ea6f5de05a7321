/* The program's side of the shared rings. All of it is async-signal-safe. */
#pragma once

#include "probe/probe.h"

/* ring_claim.c */
struct identity {
  int pid, tid;
};
enum ring_choice { PREFER_OWN_RING, PREFER_RESERVE_RING, ONLY_RESERVE_RING };
void ring_claims_start(void);
bool ring_claim(struct writer *writer, struct identity owner, enum ring_choice choice);
/* Finds the reserve ring that `owner` claimed earlier. */
bool ring_find_reserved(struct writer *writer, struct identity owner);

/* ring_writer.c */
enum { RECORDER_PATIENCE_NS = 1000000000 }; /* a thread waits this long, and then drops records */
bool recorder_is_gone(void);
void ring_write(struct record *record, const void *text);
void ring_mark_busy(bool is_busy);
/* Gets this thread its ring, if it has none yet. */
void ring_prepare(void);

/* children.c */
bool children_prepare(void);
void children_start(int argc, char **argv, unsigned process_flags);
/* Call before using anything that a child inherits: not every way to fork runs fork handlers. */
void notice_fork(void);
void before_fork(void);
void before_sharing_memory(bool is_suspended);
/* True in a child that runs on its parent's memory and thread-local storage; says who that is. */
bool is_memory_guest(struct identity *guest);
/* Makes no system call under a seccomp filter. The tid is 0 if it cannot be known without one. */
struct identity current_identity(void);
void announce_memory_guest(void);

static inline int current_pid(void) {
  notice_fork();
  return *probe.pid;
}

/* observed.c */
void observed_start(void);
