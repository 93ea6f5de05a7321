/* Takes snapshots of threads that have gone quiet anywhere but in poll.
 *
 * Ctrl-C ends a program before it can be looked at, and a live recording can be read at any time.
 * So the stacks that would explain a hang are taken while it lasts, less and less often. */
#include "recorder/internal.h"
#include "recorder/remote.h"
#include "recorder/sample.h"

#include <dirent.h>
#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint64_t QUIET_NS = 200000000;

enum { OTHER_THREADS_MAX = 64, COLLECTED_MAX = 32 << 20 };

struct system_call {
  long number; /* -1 if the thread is not blocked in one */
  uint64_t arguments[3];
};

static struct system_call read_system_call(int pid, int tid) {
  struct system_call call = {.number = -1};
  struct buffer text = {0};
  if (read_thread_file(pid, tid, "syscall", &text) && *text.data != 'r') {
    char *at;
    call.number = strtol(text.data, &at, 10);
    for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
      call.arguments[i] = strtoull(at, &at, 16);
  }
  buffer_free(&text);
  return call;
}

static bool is_epoll(long number) {
  return number == SYS_epoll_pwait || number == ARCH_EPOLL_WAIT;
}

static bool is_poll(long number) {
  static const long calls[] = {SYS_ppoll, SYS_pselect6, ARCH_LEGACY_WAITING_CALLS};
  for (size_t i = 0; i < COUNT_OF(calls); i++)
    if (number == calls[i])
      return true;
  return false;
}

static bool is_thread_of(int pid, int tid) {
  return tid > 0 && tgkill(pid, tid, 0) == 0;
}

/* A join waits on the word that the kernel clears when the thread ends. That word was the thread's
 * id until glibc 2.43. Returns how far before it the id is in this glibc. */
static uintptr_t distance_to_thread_id(void) {
  enum { OFFSET = 2 }; /* in the description of a field that glibc gives to debuggers */
  const uint32_t *id_field = dlsym(RTLD_DEFAULT, "_thread_db_pthread_tid");
  uintptr_t word;
  return id_field && prctl(PR_GET_TID_ADDRESS, &word) == 0
             ? word - pthread_self() - id_field[OFFSET]
             : 0;
}

/* These two return a thread's id, or 0 if the futex is not of their kind. */
static int find_joined(int pid, int tid, struct system_call call) {
  int id;
  return !(call.arguments[1] & FUTEX_PRIVATE_FLAG) &&
                 read_process_memory(tid, call.arguments[0] - distance_to_thread_id(), &id,
                                     sizeof id) &&
                 id != tid && is_thread_of(pid, id)
             ? id
             : 0;
}

static int find_mutex_owner(int pid, int tid, struct system_call call) {
  enum { CONTENDED = 2 };
  pthread_mutex_t mutex;
  return (int)call.arguments[2] == CONTENDED &&
                 read_process_memory(tid, call.arguments[0], &mutex, sizeof mutex) &&
                 mutex.__data.__nusers && is_thread_of(pid, mutex.__data.__owner)
             ? mutex.__data.__owner
             : 0;
}

static unsigned find_awaited(int pid, int tid, struct system_call call, uint64_t *awaited) {
  if (call.number != SYS_futex)
    return 0;
  if ((*awaited = (uint64_t)find_joined(pid, tid, call)))
    return SNAPSHOT_JOINS;
  *awaited = (uint64_t)find_mutex_owner(pid, tid, call);
  return *awaited ? SNAPSHOT_LOCKS : 0;
}

/* The record goes to the quiet thread even if it is about another, which may have no ring.
 * Returns whether the thread waits for a known one. */
static bool add_snapshot(struct rings *rings, struct collection *collection, struct ring *quiet,
                         int tid, uint64_t time) {
  struct record record = {.type = RECORD_SNAPSHOT, .time = time, .snapshot.tid = (uint64_t)tid};
  struct system_call call = read_system_call(quiet->pid, tid);
  struct sample *sample =
      sample_take(quiet->pid, tid, quiet->pid == rings->root, &quiet->busy_since);
  if (!sample)
    return false;
  sample->flags |= call.number == SYS_futex ? SNAPSHOT_SYNCHRONISES : 0;
  sample->flags |= is_poll(call.number) ? SNAPSHOT_POLLS : 0;
  sample->flags |= call.number == SYS_restart_syscall ? SNAPSHOT_RESUMED : 0;
  sample->flags |= find_awaited(quiet->pid, tid, call, &record.snapshot.awaited);
  collection_add(collection, quiet->pid, quiet->tid, record, NULL)->sample = sample;
  return record.snapshot.awaited;
}

/* On a busy machine this can take longer than a thread will wait for a ring, or for room in one. So
 * the rings are emptied on the way, and that may find that the quiet thread has ended. */
static void add_other_threads(struct rings *rings, struct collection *collection,
                              struct ring *quiet, uint64_t time) {
  char *path = format_text("/proc/%d/task", quiet->pid);
  DIR *threads = opendir(path);
  free(path);
  unsigned count = 0;
  int quiet_tid = quiet->tid;
  for (struct dirent *entry; threads && count < OTHER_THREADS_MAX && (entry = readdir(threads));) {
    int tid = (int)strtol(entry->d_name, NULL, 10);
    if (tid > 0 && tid != quiet_tid)
      add_snapshot(rings, collection, quiet, tid, time + ++count);
    if (collection->size < COLLECTED_MAX)
      rings_empty(rings, collection);
    if (quiet->state != RING_OPEN || quiet->tid != quiet_tid)
      break;
  }
  if (threads)
    closedir(threads);
}

/* An idle pool worker's last record is the end of a job, which is a header alone. */
static bool has_just_left_job(const struct rings *rings, uint32_t index) {
  const struct ring_reader *reader = &rings->readers[index];
  struct record last, outermost_leave = {.type = RECORD_LEAVE};
  uint64_t at = (reader->quiet.head - RECORD_HEADER) % ring_size(index);
  memcpy(&last, (char *)reader->segment.data + (at & ~UINT64_C(7)), sizeof(uint64_t));
  return memcmp(&last, &outermost_leave, sizeof(uint64_t)) == 0;
}

/* The model discards a snapshot when its thread records something after it. So it is dated before
 * the last look at the ring. */
static void look_at(struct rings *rings, struct collection *collection, uint32_t index) {
  struct ring *ring = &rings->session->rings[index];
  uint64_t time = rings_now(rings).ticks;
  long call = read_system_call(ring->pid, ring->tid).number;
  bool is_main = ring->tid == ring->pid;
  if (is_epoll(call) || (!is_main && call == SYS_futex && has_just_left_job(rings, index)) ||
      ring->head != rings->readers[index].quiet.head)
    return;
  bool awaits = add_snapshot(rings, collection, ring, ring->tid, time);
  if (awaits || (call == SYS_futex && (is_main || ring->busy_since)))
    add_other_threads(rings, collection, ring, time);
}

void quiet_threads_sample(struct rings *rings, struct collection *collection) {
  uint64_t now = rings_now(rings).ns;
  for (uint32_t i = 0; i < rings->count; i++) {
    const struct ring *ring = &rings->session->rings[i];
    struct quiet_watch *watch = &rings->readers[i].quiet;
    if (ring->state != RING_OPEN || !ring->has_libuv || ring->is_released ||
        !rings->readers[i].segment.data)
      continue;
    uint64_t head = ring->head;
    if (head != watch->head || !watch->since) {
      *watch = (struct quiet_watch){head, now, now + QUIET_NS};
    } else if (now >= watch->next_look) {
      watch->next_look = now + (now - watch->since) / 2;
      look_at(rings, collection, i);
      return; /* one in a turn, since the rings must not fill meanwhile */
    }
  }
}
