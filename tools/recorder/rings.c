/* The recorder's side of the shared rings. */
#include "recorder/internal.h"
#include "recorder/sample.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <uv.h>

static const uint64_t SWEEP_NS = 50000000;

/* The counter is right across cores and sleep states only where the kernel itself relies on it. */
static bool kernel_trusts_cycles(void) {
  struct buffer source = {0};
  bool trusts =
      read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", &source, 64) &&
      strcmp(source.data, ARCH_CYCLE_CLOCK_SOURCE "\n") == 0;
  buffer_free(&source);
  return trusts;
}

void rings_create(struct rings *rings) {
  /* Only touched pages take memory, but a limit on address space must stay the program's own. */
  struct rlimit space;
  getrlimit(RLIMIT_AS, &space);
  uint32_t count = (uint32_t)MAX(MIN(space.rlim_cur / 16 / RING_SIZE, RING_LIMIT), 2);
  while ((rings->id = shmget(IPC_PRIVATE, (count + 1) * (size_t)RING_SIZE, 0600 | SHM_NORESERVE)) <
         0)
    if ((count /= 2) == 0)
      fail("cannot create shared memory: %m");
  struct session *session = rings->session = shmat(rings->id, NULL, 0);
  shmctl(rings->id, IPC_RMID, NULL); /* Linux lets others attach until the last user has gone */
  if (session == MAP_FAILED || getrandom(&session->token, sizeof session->token, 0) < 0)
    fail("cannot attach shared memory: %m");
  session->recorder = getpid();
  session->ring_count = count;
  session->counts_cycles = kernel_trusts_cycles();
  rings->origin = rings_now(rings);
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

static uint32_t rings_in_use(const struct rings *rings) {
  return MIN(rings->session->rings_used, RING_LIMIT);
}

static void empty_ring(struct rings *rings, int index, struct collection *collection) {
  struct ring *ring = &rings->session->rings[index];
  uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire), tail = ring->tail;
  if (head == tail)
    return;
  while (tail < head && head - tail <= RING_SIZE) {
    size_t size = MIN(head - tail, RING_SIZE - tail % RING_SIZE);
    memcpy(add_chunk(collection, index, ring->pid, ring->tid, size)->data,
           ring_data(rings->session, ring) + tail % RING_SIZE, size);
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
  if (ring->tid != rings->root) /* its end comes with its status */
    collection_add(collection, ring->pid, ring->tid,
                   (struct record){.type = RECORD_GONE,
                                   .flags = ring->pid == ring->tid ? GONE_PROCESS : 0,
                                   .time = rings_now(rings).ticks},
                   NULL);
  madvise(ring_data(rings->session, ring), MIN(ring->head + 1, RING_SIZE), MADV_REMOVE);
  ring->head = ring->tail = ring->busy_since = 0;
  rings->threads[index] = (struct watched){0};
  ring->state = RING_FREE;
}

static bool is_open(const struct rings *rings, uint32_t index) {
  return rings->session->rings[index].state == RING_OPEN;
}

/* A process that its parent has not collected yet still takes signals. */
static bool has_ended(int pid, int tid) {
  if (tgkill(pid, tid, 0) != 0 && errno == ESRCH)
    return true;
  struct pollfd process = {pid == tid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1, POLLIN};
  if (process.fd >= 0) {
    poll(&process, 1, 0);
    close(process.fd);
  }
  return process.revents;
}

/* A forked child is attached from its first moment, and has a ring by the time it runs another
 * program. Only uv_spawn's has none. */
enum survivors rings_find_survivors(const struct rings *rings) {
  struct shmid_ds segment;
  bool is_shared = shmctl(rings->id, IPC_STAT, &segment) == 0 && segment.shm_nattch > 1;
  int spawned = rings->session->last_spawned;
  bool is_any = is_shared || (spawned > 0 && !has_ended(spawned, spawned));
  for (uint32_t i = 0; i < rings_in_use(rings); i++) {
    const struct ring *ring = &rings->session->rings[i];
    if (!is_open(rings, i) || has_ended(ring->pid, ring->tid))
      continue;
    if (ring->has_libuv && is_shared)
      return SURVIVORS_WITH_LIBUV;
    is_any = true;
  }
  return is_any ? SURVIVORS_SOME : SURVIVORS_NONE;
}

void rings_empty(struct rings *rings, struct collection *collection) {
  collection->cut = rings_now(rings);
  uint32_t count = rings_in_use(rings);
  /* Ended threads are looked for first, so that their last records are in this collection. */
  if (collection->cut.ns - rings->swept_at > SWEEP_NS) {
    rings->swept_at = collection->cut.ns;
    for (uint32_t i = 0; i < count; i++) {
      const struct ring *ring = &rings->session->rings[i];
      rings->threads[i].is_gone = is_open(rings, i) && has_ended(ring->pid, ring->tid);
    }
    report_loss(rings, collection, rings->root, 0, &rings->session->lost);
  }
  for (uint32_t i = 0; i < count; i++)
    if (is_open(rings, i))
      empty_ring(rings, (int)i, collection);
  for (uint32_t i = 0; i < count; i++)
    if (rings->threads[i].is_gone)
      retire_ring(rings, (int)i, collection);
}

/* The first sample comes a little early, so that a stall just over the limit has one too. Later
 * ones come ever more rarely, but the last never stands for more time than all before it. */
void rings_sample_stalls(struct rings *rings, struct collection *collection) {
  struct moment now = rings_now(rings);
  double ns_per_tick =
      (double)(now.ns - rings->origin.ns + 1) / (double)(now.ticks - rings->origin.ticks + 1);
  for (uint32_t i = 0; i < rings_in_use(rings); i++) {
    struct ring *ring = &rings->session->rings[i];
    struct watched *thread = &rings->threads[i];
    uint64_t since = atomic_load_explicit(&ring->busy_since, memory_order_relaxed);
    if (since != thread->since)
      *thread = (struct watched){since, rings->stall_ns / 4 * 3};
    uint64_t age =
        since && since < now.ticks ? (uint64_t)((double)(now.ticks - since) * ns_per_tick) : 0;
    if (!since || age < thread->next_sample || !is_open(rings, i))
      continue;
    thread->next_sample = age + age / 2;
    struct record record = {.type = RECORD_STALL, .time = rings_now(rings).ticks};
    struct sample *sample =
        sample_take(ring->pid, ring->tid, ring->pid == rings->root, &ring->busy_since);
    if (sample && sample->busy_since == since)
      collection_add(collection, ring->pid, ring->tid, record, NULL)->sample = sample;
    else
      sample_free(sample);
  }
}

void rings_empty_thoroughly(struct rings *rings, struct collection *collection) {
  rings->swept_at = 0;
  rings_empty(rings, collection);
  for (uint32_t i = 0; i < rings_in_use(rings); i++) {
    struct ring *ring = &rings->session->rings[i];
    report_loss(rings, collection, ring->pid, ring->tid, &ring->lost);
  }
}
