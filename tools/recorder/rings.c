/* The recorder's side of the shared rings. */
#include "recorder/internal.h"
#include "recorder/sample.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>
#include <uv.h>

/* How often every ring's thread is checked for having ended. */
static const uint64_t SWEEP_NS = 50000000;

/* Hundreds of threads can stall at once. After this long the rest are left for the next turn, since
 * rings must be emptied and supplied meanwhile. */
static const uint64_t SAMPLING_NS = 10000000;

enum { SPARE_RINGS = 64 };

/* The counter is right across cores and sleep states only where the kernel itself relies on it. */
static bool kernel_trusts_cycles(void) {
  struct buffer source = {0};
  bool trusts =
      read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", &source, 64) &&
      strcmp(source.data, ARCH_CYCLE_CLOCK_SOURCE "\n") == 0;
  buffer_free(&source);
  return trusts;
}

/* Keeps enough free rings for the threads that will start before the next turn: four times as many
 * as started since the last one. After a burst, that number falls only slowly. */
static void supply_rings(struct rings *rings) {
  struct session *session = rings->session;
  uint32_t spare = 0;
  for (uint32_t i = RESERVE_RING_COUNT; i < rings->count; i++) {
    struct ring *ring = &session->rings[i];
    spare += ring->state == RING_FREE;
    uint32_t denied = RING_DENIED;
    if (ring->state == RING_DENIED && rings->readers[i].segment.data) {
      segment_give_to_user(rings->readers[i].segment.id, ring->user);
      atomic_compare_exchange_strong(&ring->state, &denied, RING_CLAIMED);
    }
  }
  uint32_t claimed = rings->spare_count - MIN(spare, rings->spare_count);
  rings->turn.has_new_thread = claimed > 0;
  rings->demand = MAX(4 * claimed, rings->demand * 15 / 16);
  uint32_t wanted = MAX(SPARE_RINGS, rings->demand);
  for (uint32_t i = RESERVE_RING_COUNT; i < rings->limit && spare < wanted; i++) {
    struct segment *segment = &rings->readers[i].segment;
    if (segment->data)
      continue;
    if (!(*segment = segment_create(RING_SIZE)).data)
      break;
    session->rings[i].segment = segment->id;
    session->rings[i].state = RING_FREE;
    session->ring_count = rings->count = MAX(rings->count, i + 1);
    spare++;
  }
  rings->spare_count = spare;
  if (spare == 0) /* ended threads may be holding them all */
    rings->swept_at = 0;
}

/* Traced threads see from this lock, with no system call, that the recorder has been killed. */
static void lock_for_life(pthread_mutex_t *mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  if (pthread_mutex_init(mutex, &attributes) == 0)
    pthread_mutex_lock(mutex);
  pthread_mutexattr_destroy(&attributes);
}

void rings_create(struct rings *rings) {
  struct segment segment = segment_create(sizeof(struct session));
  struct session *session = rings->session = segment.data;
  if (!session || getrandom(&session->token, sizeof session->token, 0) < 0)
    fail("cannot create shared memory: %m");
  rings->id = segment.id;
  /* Each turn copies up to a ring's worth. malloc would give that memory back, to fault it in
   * again. */
  mallopt(M_MMAP_THRESHOLD, 2 * RING_SIZE);
  mallopt(M_TRIM_THRESHOLD, 4 * RING_SIZE);
  session->recorder = getpid();
  lock_for_life(&session->recorder_alive);
  session->counts_cycles = kernel_trusts_cycles();
  for (uint32_t i = 0; i < RESERVE_RING_COUNT; i++) {
    rings->readers[i].segment.data = session->reserve_data[i];
    session->rings[i].state = RING_FREE;
  }
  session->ring_count = rings->count = RESERVE_RING_COUNT;

  /* The recorder maps every ring. Under a limit on address space, most is left for its other work.
   */
  struct rlimit space;
  getrlimit(RLIMIT_AS, &space);
  rings->limit = (uint32_t)MIN(RESERVE_RING_COUNT + space.rlim_cur / 8 / RING_SIZE, RING_LIMIT);
  supply_rings(rings);
  rings->origin = rings_now(rings);
  rings->turn.ended_at = rings->origin.ns;
}

struct moment rings_now(const struct rings *rings) {
  enum { UNDISTURBED_TICKS = 2000 };
  for (int attempt = 0;; attempt++) {
    uint64_t before = arch_read_cycles(), ns = uv_hrtime(), after = arch_read_cycles();
    if (!rings->session->counts_cycles)
      return (struct moment){ns, ns};
    if (after - before < UNDISTURBED_TICKS || attempt == 8)
      return (struct moment){before + (after - before) / 2, ns};
  }
}

static struct chunk *add_chunk(struct collection *collection, int ring, int pid, int tid,
                               size_t size) {
  struct chunk *chunk = resize(NULL, sizeof *chunk + size + sizeof(struct record));
  *chunk = (struct chunk){.ring = ring, .pid = pid, .tid = tid, .size = size};
  DL_APPEND(collection->chunks, chunk);
  collection->size += size;
  return chunk;
}

struct chunk *collection_add(struct collection *collection, int pid, int tid, struct record record,
                             const void *text) {
  struct chunk *chunk =
      add_chunk(collection, -1, pid, tid, record_size(record.type, record.length));
  char *end = mempcpy(chunk->data, &record, record_size(record.type, 0));
  if (record.length)
    memcpy(end, text, record.length);
  return chunk;
}

static void empty_ring(struct rings *rings, int index, struct collection *collection) {
  struct ring *ring = &rings->session->rings[index];
  uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire), tail = ring->tail;
  if (head == tail)
    return;
  uint64_t capacity = ring_size((uint32_t)index);
  rings->turn.fill = MAX(rings->turn.fill, (double)(head - tail) / (double)capacity);
  while (tail < head && head - tail <= capacity) {
    size_t size = MIN(head - tail, capacity - tail % capacity);
    memcpy(add_chunk(collection, index, ring->pid, ring->tid, size)->data,
           (char *)rings->readers[index].segment.data + tail % capacity, size);
    tail += size;
  }
  atomic_store_explicit(&ring->tail, head, memory_order_release);
}

static void report_loss(struct rings *rings, struct collection *collection, int pid, int tid,
                        _Atomic uint64_t *lost) {
  uint64_t count = *lost ? atomic_exchange(lost, 0) : 0;
  if (count)
    collection_add(
        collection, pid, tid,
        (struct record){.type = RECORD_LOST, .time = rings_now(rings).ticks, .lost.count = count},
        NULL);
}

static void retire_ring(struct rings *rings, int index, struct collection *collection) {
  struct ring *ring = &rings->session->rings[index];
  report_loss(rings, collection, ring->pid, ring->tid, &ring->lost);
  /* The program's end comes with its status. A thread that was killed with its process ends with
   * it in the model too, so that findings see where it was. */
  if (ring->tid != rings->root && (ring->tid == ring->pid || ring->is_released))
    collection_add(collection, ring->pid, ring->tid,
                   (struct record){.type = RECORD_GONE,
                                   .flags = ring->pid == ring->tid ? GONE_PROCESS : 0,
                                   .time = rings_now(rings).ticks},
                   NULL);
  struct segment segment = rings->readers[index].segment;
  bool is_reserve = is_reserve_ring((uint32_t)index);
  if (!is_reserve)
    segment_destroy(&segment);
  rings->readers[index] = (struct ring_reader){.segment = segment};
  ring->head = ring->tail = ring->busy_since = 0;
  ring->is_released = ring->is_being_written = ring->runs_scripts = false;
  ring->state = is_reserve ? RING_FREE : RING_ABSENT;
  rings->session->is_out_of_rings = false;
}

static bool is_open(const struct rings *rings, uint32_t index) {
  return rings->session->rings[index].state == RING_OPEN && rings->readers[index].segment.data;
}

static bool has_memory(int pid) {
  char byte;
  struct iovec local = {&byte, 1}, nowhere = {NULL, 1};
  return process_vm_readv(pid, &local, 1, &nowhere, 1, 0) == 1 || errno == EFAULT;
}

/* A signal of 0 is not enough for a process: it succeeds until the parent has waited for it. */
static bool has_ended(int pid, int tid) {
  if (tgkill(pid, tid, 0) != 0 && errno == ESRCH)
    return true;
  /* A pidfd is the last resort. Freeing one keeps a processor's timer ticking for some 12 ms, and
   * in a virtual machine that takes 3% from a busy server if it is done at every turn. */
  if (pid != tid || has_memory(pid))
    return false;
  struct pollfd process = {(int)syscall(SYS_pidfd_open, pid, 0), POLLIN};
  if (process.fd >= 0) {
    poll(&process, 1, 0);
    close(process.fd);
  }
  return process.revents;
}

/* A forked child has the session mapped until it runs another program, and a ring by then. The
 * child of uv_spawn has neither while it starts, so the probe leaves its pid in the session. */
enum survivors rings_find_survivors(const struct rings *rings) {
  bool is_shared = segment_is_mapped_elsewhere(rings->id);
  int spawned = rings->session->last_spawned;
  bool is_any = is_shared || (spawned > 0 && !has_ended(spawned, spawned));
  for (uint32_t i = 0; i < rings->count; i++) {
    const struct ring *ring = &rings->session->rings[i];
    if (!is_open(rings, i) || has_ended(ring->pid, ring->tid))
      continue;
    if (ring->has_libuv && is_shared)
      return SURVIVORS_WITH_LIBUV;
    is_any = true;
  }
  return is_any ? SURVIVORS_SOME : SURVIVORS_NONE;
}

/* A ring that is still mapped has a writer, whatever its ids say: they mean something else in
 * another pid namespace. That is also the cheaper question. */
static bool has_lost_its_writer(const struct rings *rings, uint32_t index) {
  const struct ring *ring = &rings->session->rings[index];
  return (is_reserve_ring(index) || ring->is_released ||
          !segment_is_mapped_elsewhere(rings->readers[index].segment.id)) &&
         has_ended(ring->pid, ring->tid);
}

static void report_shortage(struct rings *rings, struct collection *collection) {
  static const char notice[] =
      "a thread could not get shared memory for its events, which are counted as lost; the cause "
      "is a limit on memory, a seccomp filter, or too many threads";
  if (rings->session->lost && !rings->has_told_of_shortage) {
    rings->has_told_of_shortage = true;
    collection_add(collection, rings->root, 0,
                   (struct record){.type = RECORD_NOTICE,
                                   .length = sizeof notice - 1,
                                   .time = rings_now(rings).ticks},
                   notice);
  }
  report_loss(rings, collection, rings->root, 0, &rings->session->lost);
}

void rings_empty(struct rings *rings, struct collection *collection) {
  collection->cut = rings_now(rings);
  rings->turn.ns = collection->cut.ns - rings->turn.ended_at;
  rings->turn.ended_at = collection->cut.ns;
  rings->turn.fill = 0;
  bool sweeps = collection->cut.ns - rings->swept_at > SWEEP_NS;
  if (sweeps) {
    rings->swept_at = collection->cut.ns;
    report_shortage(rings, collection);
  }
  /* Ended threads are looked for first, so that their last records are in this collection. */
  for (uint32_t i = 0; i < rings->count; i++)
    rings->readers[i].is_gone =
        is_open(rings, i) &&
        (sweeps || is_reserve_ring(i) || rings->session->rings[i].is_released) &&
        has_lost_its_writer(rings, i);
  for (uint32_t i = 0; i < rings->count; i++)
    if (is_open(rings, i))
      empty_ring(rings, (int)i, collection);
  for (uint32_t i = 0; i < rings->count; i++)
    if (rings->readers[i].is_gone)
      retire_ring(rings, (int)i, collection);
  supply_rings(rings);
}

/* Many short callbacks in a row keep the loop from polling too, and are sampled in the same way. */
static bool is_stretch_due(struct ring_reader *reader, const struct ring *ring, uint64_t now,
                           uint64_t stall_ns) {
  uint64_t polled_at = atomic_load_explicit(&ring->polled_at, memory_order_relaxed);
  if (polled_at != reader->stretch.polled_at || !reader->stretch.began) {
    reader->stretch.polled_at = polled_at;
    reader->stretch.began = now;
    reader->stretch.next_sample_age = stall_ns;
  }
  uint64_t age = now - reader->stretch.began;
  if (age < reader->stretch.next_sample_age)
    return false;
  reader->stretch.next_sample_age = age + age / 2;
  return true;
}

/* The first sample comes a little early, so that a stall just over the limit has one too. Each
 * later one comes when the stall is half as old again, so a long stall takes few samples. */
void rings_sample_stalls(struct rings *rings, struct collection *collection) {
  struct moment now = rings_now(rings);
  double ns_per_tick =
      (double)(now.ns - rings->origin.ns + 1) / (double)(now.ticks - rings->origin.ticks + 1);
  uint32_t first = rings->next_to_sample;
  rings->turn.longest_callback_ns = 0;
  for (uint32_t step = 0; step < rings->count; step++) {
    uint32_t i = (first + step) % rings->count;
    struct ring *ring = &rings->session->rings[i];
    struct ring_reader *reader = &rings->readers[i];
    uint64_t since = atomic_load_explicit(&ring->busy_since, memory_order_relaxed);
    if (since != reader->busy_since) {
      reader->busy_since = since;
      reader->next_sample_age = rings->stall_ns / 4 * 3;
    }
    uint64_t age =
        since && since < now.ticks ? (uint64_t)((double)(now.ticks - since) * ns_per_tick) : 0;
    if (!since || !is_open(rings, i))
      continue;
    rings->turn.longest_callback_ns = MAX(rings->turn.longest_callback_ns, age);
    if (age >= reader->next_sample_age)
      reader->next_sample_age = age + age / 2;
    else if (ring->runs_scripts || !is_stretch_due(reader, ring, now.ns, rings->stall_ns))
      continue;
    struct record record = {.type = RECORD_STALL, .time = rings_now(rings).ticks};
    struct sample *sample =
        sample_take(ring->pid, ring->tid, ring->pid == rings->root, &ring->busy_since);
    if (sample && sample->busy_since == since)
      collection_add(collection, ring->pid, ring->tid, record, NULL)->sample = sample;
    else
      sample_free(sample);
    rings->next_to_sample = i + 1;
    if (rings_now(rings).ns - now.ns > SAMPLING_NS)
      break;
  }
  rings_sample_scripts(rings, collection);
}

void rings_empty_thoroughly(struct rings *rings, struct collection *collection) {
  rings->swept_at = 0;
  rings_empty(rings, collection);
  for (uint32_t i = 0; i < rings->count; i++) {
    struct ring *ring = &rings->session->rings[i];
    report_loss(rings, collection, ring->pid, ring->tid, &ring->lost);
  }
}
