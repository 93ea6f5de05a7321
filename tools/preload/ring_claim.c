/* Gets a thread its ring, and unmaps it when the thread ends. */
#include "preload/crashes.h"
#include "preload/rings.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_key_t thread_end;
static bool has_thread_end;

/* Not nanosleep, which is a cancellation point. */
static void nap(void) {
  if (preload.is_sandboxed)
    arch_pause();
  else
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000}, NULL);
}

static bool may_go_on_waiting(uint64_t began) {
  return monotonic_ns() - began < RECORDER_PATIENCE_NS && !recorder_is_gone();
}

static struct ring *take_free_ring(uint32_t from, uint32_t to) {
  for (uint32_t i = from; i < to && i < RING_LIMIT; i++) {
    struct ring *ring = &preload.session->rings[i];
    uint32_t expected = RING_FREE;
    if (ring->state == RING_FREE &&
        atomic_compare_exchange_strong(&ring->state, &expected, RING_CLAIMED))
      return ring;
  }
  return NULL;
}

static char *map_ring(struct ring *ring) {
  void *data = shmat(ring->segment, NULL, 0);
  if (data == MAP_FAILED && errno == EACCES) {
    ring->user = geteuid();
    ring->state = RING_DENIED;
    for (uint64_t began = monotonic_ns(); ring->state == RING_DENIED && may_go_on_waiting(began);)
      nap();
    data = shmat(ring->segment, NULL, 0);
  }
  if (data == MAP_FAILED)
    return NULL;
  /* It is no part of the program's core dump, nor of its children. */
  madvise(data, RING_SIZE, MADV_DONTDUMP);
  madvise(data, RING_SIZE, MADV_DONTFORK);
  munlock(data, RING_SIZE); /* see mlockall below */
  return data;
}

static bool claim_own_ring(struct writer *writer) {
  struct ring *ring = take_free_ring(RESERVE_RING_COUNT, preload.session->ring_count);
  if (!ring)
    return false;
  char *data = map_ring(ring);
  if (!data) {
    ring->state = RING_FREE;
    writer->cannot_map = true;
    return false;
  }
  *writer = (struct writer){.ring = ring, .data = data, .size = RING_SIZE};
  return true;
}

static void use_reserve_ring(struct writer *writer, struct ring *ring) {
  *writer = (struct writer){.ring = ring,
                            .data = preload.session->reserve_data[ring - preload.session->rings],
                            .size = RESERVE_RING_SIZE,
                            .head = ring->head};
}

static bool claim_reserve_ring(struct writer *writer) {
  struct ring *ring = take_free_ring(0, RESERVE_RING_COUNT);
  if (ring)
    use_reserve_ring(writer, ring);
  return ring != NULL;
}

/* The recorder makes more rings on its next turn, and one of those is worth a short wait. */
static bool try_claim(struct writer *writer, enum ring_choice choice, bool is_last_try) {
  if (choice != PREFER_OWN_RING && claim_reserve_ring(writer))
    return true;
  bool may_map = choice != ONLY_RESERVE_RING && !preload.is_sandboxed && !writer->cannot_map;
  if (may_map && claim_own_ring(writer))
    return true;
  return (!may_map || is_last_try) && claim_reserve_ring(writer);
}

bool ring_claim(struct writer *writer, struct identity owner, enum ring_choice choice) {
  struct session *session = preload.session;
  if (!owner.tid || recorder_is_gone())
    return false;
  bool was_dropping = writer->is_dropping;
  for (uint64_t began = monotonic_ns();; nap()) {
    bool is_last_try = writer->is_dropping || session->is_out_of_rings || !may_go_on_waiting(began);
    if (try_claim(writer, choice, is_last_try))
      break;
    if (is_last_try) {
      session->is_out_of_rings = writer->is_dropping = true;
      return false;
    }
  }
  if (was_dropping)
    forget_announced_modules();
  writer->ring->pid = owner.pid;
  writer->ring->tid = owner.tid;
  writer->ring->has_libuv = probe.resolved;
  writer->ring->state = RING_OPEN;
  if (has_thread_end && choice != ONLY_RESERVE_RING) {
    pthread_setspecific(thread_end, writer);
    signal_stack_add();
  }
  return true;
}

bool ring_find_reserved(struct writer *writer, struct identity owner) {
  for (struct ring *ring = preload.session->rings;
       ring < preload.session->rings + RESERVE_RING_COUNT; ring++) {
    if (ring->state == RING_OPEN && ring->pid == owner.pid && ring->tid == owner.tid) {
      use_reserve_ring(writer, ring);
      return true;
    }
  }
  return false;
}

static void release_rings(void) {
  int saved = errno;
  notice_fork();
  for (uint8_t i = WRITER_COUNT; i-- > 0;) {
    preload_thread.writing =
        WRITER_COUNT; /* keeps signal handlers away from a half-cleared writer */
    atomic_signal_fence(memory_order_seq_cst);
    struct writer writer = preload_thread.writers[i];
    preload_thread.writers[i] = (struct writer){0};
    atomic_signal_fence(memory_order_seq_cst);
    preload_thread.writing = 0;
    if (!writer.ring)
      continue;
    writer.ring->busy_since = 0;
    writer.ring->is_released = true;
    if (writer.size == RING_SIZE && !preload.is_sandboxed)
      shmdt(writer.data);
  }
  signal_stack_remove();
  errno = saved;
}

/* A later destructor that records something claims a ring again, and this then runs once more. */
static void on_thread_end(void *unused) {
  /* It was cancelled, or called pthread_exit. Whoever joins it may use its loops at once. */
  if (this_thread.run) {
    this_thread = (struct probe_thread){0};
    emit(NULL, &(struct record){.type = RECORD_UNWIND}, NULL);
  }
  release_rings();
}

/* The limit on locked memory is small, and what uvtrace maps should not use it up. The kernel
 * refuses the call if all mappings together exceed the limit, so then this thread gives up its
 * ring. Its next record claims another. */
EXPORT int mlockall(int flags) {
  int saved = errno;
  signal_stack_remove();
  int result = NEXT(mlockall)(flags);
  if (!preload.session || preload.is_sandboxed)
    return result;
  if (result != 0 && errno == ENOMEM) {
    release_rings();
    errno = saved;
    result = NEXT(mlockall)(flags);
  }
  if (result != 0)
    return result;
  munlock(preload.session, sizeof *preload.session);
  if (preload_thread.writers[0].size == RING_SIZE)
    munlock(preload_thread.writers[0].data, RING_SIZE);
  return 0;
}

void ring_claims_start(void) {
  has_thread_end = pthread_key_create(&thread_end, on_thread_end) == 0;
}
