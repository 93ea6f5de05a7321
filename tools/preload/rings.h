/* The program's side of the shared rings. All of it is async-signal-safe. */
#pragma once

#include "preload/preload.h"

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

/* Writes a record that has no text straight into the ring, and returns false if it must go through
 * ring_write instead. */
ALWAYS_INLINE bool ring_write_directly(enum record_type type, unsigned depth, unsigned flags,
                                       const uint64_t *fields) {
  enum { LOOK_AHEAD = 768 };
  struct writer *writer = &preload_thread.writers[0];
  if (UNLIKELY(preload_thread.writing || preload_thread.writers_pid != *preload.pid))
    return false;
  preload_thread.writing = 1;
  atomic_signal_fence(memory_order_seq_cst);
  uint64_t end = writer->head + record_size(type, 0);
  bool fits = end <= writer->limit;
  if (LIKELY(fits)) {
    struct ring *ring = writer->ring;
    uint64_t *out = (uint64_t *)(writer->origin + writer->head);
    uint64_t time = is_untimed(type, flags) ? 0 : probe_time();
    arch_prefetch_to_write((char *)out + LOOK_AHEAD); /* the recorder's core has it */
    out[0] = record_header(type, depth, flags);
    out[1] = time;
    for (unsigned i = 0; i < record_fields[type]; i++)
      ((volatile uint64_t *)out)[2 + i] = fields[i]; /* not a memcpy: see copy_out */
    writer->head = end;
    atomic_store_explicit(&ring->head, end, memory_order_release);
    if (type == RECORD_WAIT)
      atomic_store_explicit(&ring->polled_at, time, memory_order_relaxed);
    if (changes_busy_state(type))
      atomic_store_explicit(&ring->busy_since, type == RECORD_ENTER ? time : 0,
                            memory_order_relaxed);
  }
  atomic_signal_fence(memory_order_seq_cst);
  preload_thread.writing = 0;
  return fits;
}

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
void check_environment(char **variables); /* of a child that uv_spawn is about to start */

static inline int current_pid(void) {
  notice_fork();
  return *preload.pid;
}

/* observed.c */
void observed_start(void);
