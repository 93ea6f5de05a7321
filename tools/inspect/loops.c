/* Finds the loops of a process without any symbol, and the thread that runs each.
 *
 * A loop at an address holds `wq_async`, an async handle whose `loop` is that address. */
#include "event/owners.h"
#include "inspect/internal.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

enum { SELF = offsetof(uv_loop_t, wq_async) + offsetof(uv_async_t, loop) };
enum { LOOPS_MAX = 1024, FDS_MAX = 4096, WORDS_MAX = 16 << 10 };

bool loop_read(struct inspection *inspection, struct found_loop *loop) {
  uv_loop_t copy;
  /* uv_loop_close leaves all but the descriptor as it was. */
  loop->is_gone = !READ(inspection, loop->address, copy) ||
                  ADDRESS(copy.wq_async.loop) != loop->address || copy.wq_async.type != UV_ASYNC ||
                  copy.backend_fd < 0 || !copy.internal_fields;
  if (!loop->is_gone)
    loop->copy = copy;
  return !loop->is_gone;
}

/* Returns 0 where libuv does not count them. Before 1.45 the same word is a time, under metrics. */
uint64_t loop_iterations(const struct inspection *inspection, const struct found_loop *loop) {
  struct {
    uint32_t flags;
    uint64_t count;
  } fields;
  if (!READ(inspection, ADDRESS(loop->copy.internal_fields), fields))
    return 0;
  bool counts = inspection->version ? inspection->version >= LIBUV_TIMERS_LAST
                                    : !(fields.flags & UV_METRICS_IDLE_TIME);
  return counts ? fields.count : 0;
}

struct found_loop *loop_found_at(const struct inspection *inspection, uint64_t address) {
  struct found_loop *loop;
  DL_SEARCH_SCALAR(inspection->loops, loop, address, address);
  return loop;
}

static bool is_epoll_fd(int pid, int fd) {
  char link[64], target[32] = "";
  snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, fd);
  return readlink(link, target, sizeof target - 1) > 0 &&
         strcmp(target, "anon_inode:[eventpoll]") == 0;
}

/* The default loop is a static variable of libuv's. In a runtime, no other loop is one with a
 * pointer to itself right beside it. */
static bool is_default(const struct inspection *inspection, uint64_t address) {
  const struct remote_mapping *mapping = remote_mapping_at(&inspection->remote, address);
  if (!mapping)
    return false;
  if (!*mapping->path && mapping > inspection->remote.mappings && mapping[-1].end == mapping->start)
    mapping--; /* the end of a file's zeroed data has no name */
  if (is_libuv_soname(basename(mapping->path)))
    return true;
  uint64_t before[4] = {0}, after = 0;
  return inspection->runtime && *mapping->path == '/' &&
         READ(inspection, address - sizeof before, before) &&
         READ(inspection, address + sizeof(uv_loop_t), after) &&
         (after == address || memmem(before, sizeof before, &address, sizeof address));
}

static struct found_loop *add_loop(struct inspection *inspection, uint64_t address) {
  struct found_loop found = {.address = address}, *loop = loop_found_at(inspection, address),
                    *other;
  int count;
  DL_COUNT(inspection->loops, other, count);
  if (loop || count == LOOPS_MAX || !loop_read(inspection, &found) ||
      !is_epoll_fd(inspection->inspector->reader, found.copy.backend_fd))
    return loop;
  found.is_default = is_default(inspection, address);
  loop = memcpy(NEW(struct found_loop), &found, sizeof found);
  if (loop->is_default)
    DL_PREPEND(inspection->loops, loop);
  else
    DL_APPEND(inspection->loops, loop);
  return loop;
}

static void try_pointer(struct inspection *inspection, struct found_thread *thread, uint64_t word) {
  uint64_t self;
  if (!target_is_data(inspection, word) || !READ(inspection, word + SELF, self) || self != word)
    return;
  struct found_loop *loop = add_loop(inspection, word);
  if (loop && !loop->thread && !thread->is_worker)
    loop->thread = thread;
}

static void search_stack(struct inspection *inspection, const struct look *look) {
  uint64_t tried[256] = {0};
  const uint64_t *words;
  size_t count = look_words(look, &words);
  for (size_t i = 0; look->sample && i < ARCH_REGISTER_COUNT; i++)
    try_pointer(inspection, look->thread, look->sample->registers[i]);
  for (size_t i = count - MIN(count, WORDS_MAX); i < count; i++) {
    uint64_t *last = &tried[mix(0, words[i]) % COUNT_OF(tried)];
    if (*last != words[i])
      try_pointer(inspection, look->thread, *last = words[i]);
  }
}

/* Each loop has an epoll descriptor, so these say whether any is still to be found. */
static size_t count_epoll_fds(int pid) {
  char path[64];
  size_t count = 0, seen = 0;
  snprintf(path, sizeof path, "/proc/%d/fd", pid);
  DIR *fds = opendir(path);
  for (struct dirent *entry; fds && seen++ < FDS_MAX && (entry = readdir(fds));)
    count += *entry->d_name != '.' && is_epoll_fd(pid, (int)strtol(entry->d_name, NULL, 10));
  if (fds)
    closedir(fds);
  return count;
}

/* Reads only pages that are in memory, so that the process gains none. Returns the bytes read. */
static size_t search_mapping(struct inspection *inspection, int pagemap,
                             const struct remote_mapping *mapping, size_t budget) {
  size_t page = (size_t)getpagesize(), spent = 0;
  uint64_t entries[512], *words = allocate(page);
  for (uint64_t at = mapping->start; at < mapping->end && spent < budget;
       at += COUNT_OF(entries) * page) {
    size_t count = MIN(COUNT_OF(entries), (mapping->end - at) / page);
    spent += page;
    if (pread(pagemap, entries, count * sizeof *entries, (off_t)(at / page * sizeof *entries)) <= 0)
      break;
    for (uint64_t i = 0, start = at; i < count; i++, start += page) {
      if (!(entries[i] >> 63) || !remote_read(&inspection->remote, start, words, page))
        continue;
      spent += page;
      for (size_t k = 0; k < page / sizeof *words; k++)
        if (words[k] + SELF == start + k * sizeof *words)
          add_loop(inspection, words[k]);
    }
  }
  free(words);
  return spent;
}

/* For a loop that no thread has in hand. Small mappings come first, since files' data is in those.
 */
static void search_memory(struct inspection *inspection, size_t wanted) {
  static const uint64_t sizes[] = {0, 1 << 20, 32 << 20, UINT64_C(16) << 30};
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/pagemap", inspection->inspector->reader);
  int pagemap = open(path, O_RDONLY | O_CLOEXEC);
  size_t spent = 0, count;
  for (size_t round = 1; pagemap >= 0 && round < COUNT_OF(sizes); round++) {
    for (size_t i = 0; i < inspection->remote.count; i++) {
      const struct remote_mapping *mapping = &inspection->remote.mappings[i];
      const struct found_loop *loop;
      uint64_t size = mapping->end - mapping->start,
               budget = inspection->loops ? 32 << 20 : 512 << 20;
      DL_COUNT(inspection->loops, loop, count);
      if (count < wanted && spent < budget && mapping->is_private_data && size > sizes[round - 1] &&
          size <= sizes[round])
        spent += search_mapping(inspection, pagemap, mapping, budget - spent);
    }
  }
  if (pagemap >= 0)
    close(pagemap);
}

void loops_find(struct inspection *inspection, bool is_thorough) {
  struct found_thread *thread;
  struct found_loop *loop;
  DL_FOREACH (inspection->threads, thread)
    if (thread->last)
      search_stack(inspection, thread->last);
  if (is_thorough)
    search_memory(inspection, count_epoll_fds(inspection->inspector->reader));
  DL_FOREACH (inspection->loops, loop)
    if (!loop->thread && (loop->is_default || loop->prev == loop))
      loop->thread = inspection->threads;
}

static bool has_run_of(const struct look *look, const struct found_loop *loop) {
  for (size_t i = 0; i < look->run_count; i++)
    if (look->runs[i].loop == loop)
      return true;
  return false;
}

/* uv_run keeps its loop in a register, which the function that it calls usually saves first thing.
 * So the pointer nearest to its stack pointer is the one. If that function leaves the register
 * alone, a callback's pointer to the loop of an inner run can be nearer. Such a loop is taken only
 * from that function's own frame, or for want of any other. */
static struct found_loop *find_nearest_loop(const struct inspection *inspection,
                                            const struct look *look, size_t frame) {
  enum { NEAR = 32, FAR = 4096 };
  const uint64_t *words, *registers = look->sample->registers;
  uint64_t stack_pointer = look->frames[frame].stack_pointer;
  size_t count = look_words(look, &words);
  size_t middle = (stack_pointer - registers[ARCH_STACK_POINTER]) / sizeof *words;
  size_t callee_words =
      frame ? (stack_pointer - look->frames[frame - 1].stack_pointer) / sizeof *words : 0;
  struct found_loop *inner = NULL;
  for (size_t distance = 0; distance < FAR; distance++) {
    uint64_t candidates[2 + ARCH_REGISTER_COUNT] = {
        middle - 1 - distance < count ? words[middle - 1 - distance] : 0,
        middle + distance < count ? words[middle + distance] : 0};
    if (distance == (frame ? NEAR : 0))
      memcpy(candidates + 2, registers, ARCH_REGISTER_COUNT * sizeof *registers);
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
      struct found_loop *loop = candidates[i] ? loop_found_at(inspection, candidates[i]) : NULL;
      if (!loop || (loop->has_waited && loop->thread != look->thread))
        continue;
      if (!has_run_of(look, loop) || (i == 0 && distance < callee_words))
        return loop;
      inner = inner ? inner : loop;
    }
  }
  return inner;
}

static struct found_loop *find_awaited_loop(const struct inspection *inspection,
                                            const struct look *look) {
  struct found_loop *loop = inspection->loops;
  while (loop && (loop->is_gone || !is_in_epoll(look) ||
                  loop->copy.backend_fd != (int)look->call.arguments[0]))
    loop = loop->next;
  return loop;
}

static void add_run(struct look *look, struct found_loop *loop, size_t frame) {
  look->run_count -= look->run_count == RUNS_MAX; /* deeper ones share the last place */
  look->runs[look->run_count++] = (struct run){loop, frame};
}

void loops_assign_runs(struct inspection *inspection, struct look *look) {
  struct found_loop *awaited = find_awaited_loop(inspection, look);
  look->run_count = 0;
  for (size_t frame = look->frame_count; frame-- > 0;)
    if (function_of_frame(inspection, look, frame)->is_run)
      add_run(look, NULL, frame);
  /* The innermost comes first, because its loop is the surest. */
  for (size_t i = look->run_count; i-- > 0;) {
    struct run *run = &look->runs[i];
    bool is_waiting = awaited && i == look->run_count - 1;
    run->loop = is_waiting ? awaited : find_nearest_loop(inspection, look, run->frame);
    if (run->loop && !run->loop->has_waited)
      run->loop->thread = look->thread;
  }
  if (!awaited)
    return;
  if (!look->run_count)
    add_run(look, awaited, 0);
  awaited->thread = look->thread;
  awaited->has_waited = true;
}
