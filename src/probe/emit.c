/* Hands records to the recorder's rings and to the library's hooks. Async-signal-safe. */
#include "probe/probe.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A recorder that falls behind holds the thread up for this long. After that, records are dropped
 * and counted. */
static const uint64_t PATIENCE_NS = 1000000000;

static uint64_t wait_since(uint64_t began) {
  /* A raw call, because nanosleep is a cancellation point. */
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000}, NULL);
  return monotonic_ns() - began;
}

static bool recorder_is_gone(void) {
  if (!probe.session->closed && (kill(probe.session->recorder, 0) == 0 || errno != ESRCH))
    return false;
  probe.sinks &= ~(unsigned)SINK_RING;
  return true;
}

static bool claim_ring(struct writer *writer) {
  struct session *session = probe.session;
  for (uint32_t i = 0; i < session->ring_count; i++) {
    struct ring *ring = &session->rings[i];
    uint32_t expected = RING_FREE;
    if (ring->state != RING_FREE ||
        !atomic_compare_exchange_strong(&ring->state, &expected, RING_CLAIMED))
      continue;
    if (mprotect(ring_data(session, ring), RING_SIZE, PROT_READ | PROT_WRITE) != 0) {
      ring->state = RING_FREE;
      return false;
    }
    ring->pid = getpid();
    ring->tid = gettid();
    ring->has_libuv = probe.resolved;
    *writer = (struct writer){.ring = ring, .data = ring_data(session, ring)};
    for (uint32_t used = session->rings_used; used <= i;)
      atomic_compare_exchange_weak(&session->rings_used, &used, i + 1);
    ring->state = RING_OPEN;
    return true;
  }
  return false;
}

/* Moves the writer's limit so that `size` bytes fit in one piece, if the recorder is far enough. */
static bool find_room(struct writer *writer, size_t size) {
  if (!writer->ring && !claim_ring(writer))
    return false;
  uint64_t free_until = atomic_load_explicit(&writer->ring->tail, memory_order_acquire) + RING_SIZE;
  uint64_t lap_end = (writer->head / RING_SIZE + 1) * RING_SIZE;
  if (writer->head + size > lap_end) {
    if (lap_end + size > free_until)
      return false;
    memset(writer->data + writer->head % RING_SIZE, RECORD_PAD, sizeof(uint64_t));
    writer->head = lap_end;
    lap_end += RING_SIZE;
  }
  if (writer->head + size > free_until)
    return false;
  writer->limit = free_until < lap_end ? free_until : lap_end;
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
  char *out = writer->data + writer->head % RING_SIZE;
  size_t fixed = record_size(record->type, 0);
  record->time = probe_time();
  copy_out(out, (const char *)record, fixed);
  copy_out(out + fixed, text, record->length);
  writer->head += record_size(record->type, record->length);
  atomic_store_explicit(&writer->ring->head, writer->head, memory_order_release);
}

static void report_gap(struct writer *writer, uint64_t waited) {
  uint64_t lost = atomic_exchange(&writer->ring->lost, 0);
  if (lost) {
    struct record record = {.type = RECORD_LOST, .lost.count = lost};
    const struct run *run = run_innermost();
    if (run) {
      record.depth = run->depth;
      record.lost.loop = (uintptr_t)run->loop;
      record.lost.mode = run->mode;
    }
    publish(writer, &record, NULL);
    memset(this_thread.modules, 0, sizeof this_thread.modules);
    this_thread.executable.end = NULL;
  }
  if (waited)
    publish(writer, &(struct record){.type = RECORD_PAUSE, .pause.ns = waited}, NULL);
}

static bool wait_for_room(struct writer *writer, size_t size) {
  size += record_size(RECORD_LOST, 0) + record_size(RECORD_PAUSE, 0);
  uint64_t began = monotonic_ns(), waited = 0;
  while (!find_room(writer, size)) {
    if (writer->dropping || waited > PATIENCE_NS || recorder_is_gone()) {
      writer->dropping = true;
      writer->limit = 0;
      return false;
    }
    waited = wait_since(began);
  }
  writer->dropping = false;
  report_gap(writer, waited);
  return true;
}

static void write_record(struct record *record, const void *text) {
  if (this_thread.writing == sizeof this_thread.writers / sizeof *this_thread.writers) {
    probe.session->lost++;
    return;
  }
  struct writer *writer = &this_thread.writers[this_thread.writing++];
  atomic_signal_fence(memory_order_seq_cst);
  size_t size = record_size(record->type, record->length);
  bool fits = writer->head + size <= writer->limit;
  if (!fits) {
    int saved = errno;
    fits = wait_for_room(writer, size);
    errno = saved;
  }
  if (fits)
    publish(writer, record, text);
  else
    ++*(writer->ring ? &writer->ring->lost : &probe.session->lost);
  atomic_signal_fence(memory_order_seq_cst);
  this_thread.writing--;
}

void emit(const uv_loop_t *loop, struct record *record, const void *text) {
  unsigned sinks = probe_sinks();
  if (sinks & SINK_RING)
    write_record(record, text);
  if (sinks & SINK_LISTENER) {
    /* Hooks are the user's code, wherever they are called from. */
    struct run *active_run = this_thread.active_run;
    bool in_libuv = this_thread.in_libuv;
    int saved = errno;
    this_thread.active_run = NULL;
    this_thread.in_libuv = false;
    this_thread.depth++;
    probe_listener listener = atomic_load(&probe.listener);
    listener(loop, record, text);
    this_thread.depth--;
    this_thread.in_libuv = in_libuv;
    this_thread.active_run = active_run;
    errno = saved;
  }
}

void emit_small_slowly(const uv_loop_t *loop, enum record_type type, unsigned flags, uint64_t a,
                       uint64_t b, uint64_t c) {
  emit(loop, &(struct record){type, this_thread.depth, (uint16_t)flags, .field = {a, b, c}}, NULL);
  if (this_thread.writers[0].ring)
    atomic_store_explicit(&this_thread.writers[0].ring->busy_since,
                          type == RECORD_ENTER ? probe_time() : 0, memory_order_relaxed);
}

void emit_notice(const char *text) {
  emit(NULL, &(struct record){.type = RECORD_NOTICE, .length = (uint16_t)strlen(text)}, text);
}
