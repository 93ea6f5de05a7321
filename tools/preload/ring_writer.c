/* Writes records into a thread's ring. Once the thread has one, nothing here makes a system call:
 * the program may have a seccomp filter that kills it for a call that it would never make. */
#include "preload/rings.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

/* The mutex's word is read directly, because trying the lock would make this thread its owner. */
bool recorder_is_gone(void) {
  int lock = __atomic_load_n(&preload.session->recorder_alive.__data.__lock, __ATOMIC_RELAXED);
  if (!preload.session->closed && !(lock & FUTEX_OWNER_DIED))
    return false;
  probe.sinks &= ~(unsigned)SINK_RING;
  return true;
}

/* Moves the writer's limit so that `size` bytes fit in one piece, if the recorder is far enough. */
static bool find_room(struct writer *writer, size_t size) {
  uint64_t free_until =
      atomic_load_explicit(&writer->ring->tail, memory_order_acquire) + writer->size;
  uint64_t lap = writer->head - writer->head % writer->size;
  bool wraps = writer->head + size > lap + writer->size;
  if ((wraps ? lap + writer->size : writer->head) + size > free_until)
    return false;
  if (wraps) {
    memset(writer->data + (writer->head - lap), RECORD_PAD, sizeof(uint64_t));
    writer->head = lap += writer->size;
  }
  writer->origin = (uintptr_t)writer->data - lap;
  writer->limit = free_until < lap + writer->size ? free_until : lap + writer->size;
  return true;
}

/* Not memcpy: ThreadSanitizer intercepts that, knows nothing of stdio's lock or the recorder, and
 * would report races in a program that has none. */
static void copy_out(char *to, const char *from, size_t size) {
  size_t i = 0;
  for (; i + sizeof(uint64_t) <= size; i += sizeof(uint64_t)) {
    __builtin_memcpy(to + i, from + i, sizeof(uint64_t));
    atomic_signal_fence(memory_order_seq_cst); /* or the compiler makes a memcpy of the loop */
  }
  for (; i < size; i++)
    ((volatile char *)to)[i] = from[i];
}

static void publish(struct writer *writer, struct record *record, const void *text) {
  char *out = (char *)(writer->origin + writer->head);
  size_t fixed = record_size(record->type, 0);
  record->time = is_untimed(record->type, record->flags) ? 0 : probe_time();
  copy_out(out, (const char *)record, fixed);
  copy_out(out + fixed, text, record->length);
  writer->head += record_size(record->type, record->length);
  atomic_store_explicit(&writer->ring->head, writer->head, memory_order_release);
}

/* Says how many records were dropped, and how long the thread was held up. */
static void report_gap(struct writer *writer, uint64_t waited) {
  uint64_t lost = atomic_exchange(&writer->ring->lost, 0);
  if (lost) {
    struct record record = {.type = RECORD_LOST, .lost.count = lost};
    const struct run *run = this_thread.run;
    if (run) {
      record.depth = run->depth;
      record.lost.loop = (uintptr_t)run->loop;
      record.lost.mode = run->mode;
    }
    publish(writer, &record, NULL);
    forget_announced_modules();
  }
  if (waited)
    publish(writer, &(struct record){.type = RECORD_PAUSE, .pause.ns = waited}, NULL);
}

/* It spins, because sleeping is a system call. The clock is read in the vDSO. */
static bool wait_for_room(struct writer *writer, size_t size) {
  size += record_size(RECORD_LOST, 0) + record_size(RECORD_PAUSE, 0);
  uint64_t began = monotonic_ns(), waited = 0;
  while (!find_room(writer, size)) {
    if (recorder_is_gone() || writer->is_dropping || waited > RECORDER_PATIENCE_NS) {
      writer->is_dropping = true;
      writer->limit = 0;
      return false;
    }
    arch_pause();
    waited = monotonic_ns() - began;
  }
  writer->is_dropping = false;
  report_gap(writer, waited);
  return true;
}

static void write_or_count(struct writer *writer, struct record *record, const void *text) {
  size_t size = record_size(record->type, record->length);
  if (!writer->ring)
    preload.session->lost++;
  else if (writer->head + size <= writer->limit || wait_for_room(writer, size))
    publish(writer, record, text);
  else
    writer->ring->lost++;
}

/* The thread-local writers are the parent's, so a guest looks its ring up for every record. */
static __attribute__((noinline)) void write_as_guest(struct identity guest, struct record *record,
                                                     const void *text) {
  struct writer writer = {0};
  if (!ring_find_reserved(&writer, guest)) {
    if (!ring_claim(&writer, guest, ONLY_RESERVE_RING)) {
      preload.session->lost++;
      return;
    }
    if (guest.pid != *preload.pid)
      announce_memory_guest();
    ring_find_reserved(&writer, guest);
  }
  if (atomic_exchange(&writer.ring->is_being_written, true)) {
    writer.ring->lost++;
    return;
  }
  writer.head = writer.ring->head;
  writer.is_dropping = writer.ring->lost != 0;
  write_or_count(&writer, record, text);
  writer.ring->is_being_written = false;
  forget_announced_modules(); /* the parent shares this list, but not the announcements */
}

/* A signal handler that interrupts a write takes the second writer. That is rare enough for a
 * reserve ring, which costs no system call. */
static struct writer *begin_writing(void) {
  struct writer *writer = &preload_thread.writers[preload_thread.writing++];
  atomic_signal_fence(memory_order_seq_cst);
  if (!writer->ring && writer == preload_thread.writers) {
    ring_claim(writer, current_identity(), PREFER_OWN_RING);
  } else if (!writer->ring) {
    const struct ring *first = preload_thread.writers[0].ring;
    bool is_known = first && first->state == RING_OPEN;
    ring_claim(writer, is_known ? (struct identity){first->pid, first->tid} : current_identity(),
               PREFER_RESERVE_RING);
  }
  return writer;
}

static void end_writing(void) {
  atomic_signal_fence(memory_order_seq_cst);
  preload_thread.writing--;
}

void ring_write(struct record *record, const void *text) {
  int saved = errno;
  struct identity guest;
  notice_fork();
  if (is_memory_guest(&guest)) {
    write_as_guest(guest, record, text);
  } else if (preload_thread.writing == WRITER_COUNT) {
    preload.session->lost++;
  } else {
    write_or_count(begin_writing(), record, text);
    end_writing();
  }
  errno = saved;
}

void ring_mark_busy(bool is_busy) {
  struct identity guest;
  struct ring *ring = preload_thread.writers[0].ring;
  if (ring && !is_memory_guest(&guest))
    atomic_store_explicit(&ring->busy_since, is_busy ? probe_time() : 0, memory_order_relaxed);
}

void ring_prepare(void) {
  if (!preload_thread.writing) {
    begin_writing();
    end_writing();
  }
}
