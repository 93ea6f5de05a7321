/* One inspection from beginning to end: find the loops, sample their threads, read what they hold.
 */
#include "arch/outside.h"
#include "base/errors.h"
#include "event/owners.h"
#include "inspect/internal.h"

#include <time.h>

/* A long inspection samples more rarely, so that its memory is bounded. */
enum { TICKS_MAX = 500, LAST_TRIES = 8 };
static const uint64_t SHORTEST_GAP_NS = 20 * MS;

static void find_libuv(struct inspection *inspection) {
  struct remote_module module;
  uint8_t code[32];
  size_t size = 0;
  inspection->is_built_in = true;
  for (size_t i = 0; i < inspection->remote.count; i++)
    inspection->is_built_in &=
        !starts_with(basename(inspection->remote.mappings[i].path), "libuv.so");
  if (!remote_find_module(&inspection->remote, "uv_version", &module))
    return;
  uint64_t address = remote_find_symbol(&module, "uv_version", &size);
  inspection->is_built_in = !starts_with(basename(module.path), "libuv.so");
  if (remote_read(&inspection->remote, address, code, size = MIN(size, sizeof code)))
    inspection->version = arch_returned_constant(code, size) & 0xffffff;
}

static void find_runtime(struct inspection *inspection) {
  for (size_t i = 0; runtimes[i] && !inspection->runtime; i++) {
    void *reader =
        runtimes[i]->recorder ? runtimes[i]->recorder->open_reader(&inspection->remote) : NULL;
    inspection->runtime = reader ? runtimes[i] : NULL;
    free(reader);
  }
}

/* A thread that is on its way into or out of a wait gives no stack, so it is tried again. */
static struct look *look_for_stack(struct inspection *inspection, struct found_thread *thread) {
  struct look *look = look_at(inspection, thread);
  for (int tries = 1; look && !look->sample && !look->same_as && tries < LAST_TRIES &&
                      uv_hrtime() - look->time < 20 * MS;
       tries++) {
    look_free(look);
    look = look_at(inspection, thread);
  }
  return look;
}

static void keep_look(struct inspection *inspection, struct look *look) {
  struct found_thread *thread = look->thread;
  if (thread->last)
    thread->last->stands_for = look->time - thread->last->time;
  thread->last = look;
  DL_APPEND(inspection->looks, look);
}

static void place_look(struct inspection *inspection, struct look *look) {
  size_t count = 0;
  if (!look->same_as)
    loops_assign_runs(inspection, look);
  if (look->sample && is_in_epoll(look))
    look->thread->last_wait = look;
  for (struct found_loop *loop = inspection->loops; loop && count < RUNS_MAX; loop = loop->next) {
    if (loop->thread != look->thread || !loop_read(inspection, loop))
      continue;
    uint64_t iterations = loop_iterations(inspection, loop),
             now = target_clock(inspection->inspector);
    look->progress[count++] = (struct progress){loop, iterations ? iterations : loop->copy.time,
                                                now - MIN(now, loop->copy.time * MS)};
  }
  look_trim(look);
}

/* Looks at every thread, for the loops and the pool's workers that there are now. */
static void survey(struct inspection *inspection, bool is_first) {
  struct found_thread *thread;
  size_t frame;
  target_list_threads(inspection);
  DL_FOREACH (inspection->threads, thread) {
    thread->last_wait = NULL;
    struct look *look = look_for_stack(inspection, thread);
    if (look)
      keep_look(inspection, look);
    thread->last = look;
    thread->is_worker |= look && worker_function(inspection, look, &frame);
    thread->job = look && thread->is_worker && !is_first ? request_in_work(inspection, look) : NULL;
  }
  loops_find(inspection, is_first);
  /* Those in poll come first, because only they are sure of their loop. */
  for (int round = 0; round < 2; round++) {
    DL_FOREACH (inspection->threads, thread) {
      if (!thread->last || is_in_epoll(thread->last) != (round == 0))
        continue;
      const struct request *job =
          is_first && thread->is_worker ? request_in_work(inspection, thread->last) : NULL;
      thread->first_job = job ? job->key : thread->first_job;
      place_look(inspection, thread->last);
    }
  }
}

static void sleep_until(uint64_t time) {
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                  &(struct timespec){(time_t)(time / 1000000000), (long)(time % 1000000000)}, NULL);
}

/* The gaps are random, so that they cannot keep step with a timer of the program's. */
static void sample_loops(struct inspection *inspection, uint64_t ns,
                         const volatile sig_atomic_t *interrupted) {
  uint64_t gap = MAX(SHORTEST_GAP_NS, ns / TICKS_MAX), now = uv_hrtime(), end = now + ns;
  for (bool has_threads = true; has_threads && !*interrupted; now = uv_hrtime()) {
    uint64_t next = now + gap / 2 + mix(0, now) % gap;
    sleep_until(MIN(next, end));
    if (next >= end)
      return;
    has_threads = false;
    for (struct found_thread *thread = inspection->threads; thread; thread = thread->next) {
      struct look *look = thread->is_sampled ? look_at(inspection, thread) : NULL;
      if (look) {
        keep_look(inspection, look);
        place_look(inspection, look);
      }
      has_threads |= look != NULL;
    }
    has_threads = has_threads || target_is_alive(inspection->inspector);
  }
}

static void begin_sampling(struct inspection *inspection) {
  requests_free(inspection);
  for (struct found_loop *loop = inspection->loops; loop; loop = loop->next) {
    loop_read(inspection, loop);
    loop->first_iteration = loop_iterations(inspection, loop);
    loop->first_timer_start = loop->copy.timer_counter;
    if (loop->thread && !loop->thread->is_sampled) {
      loop->thread->is_sampled = true;
      loop->thread->usage = target_usage(inspection->inspector, loop->thread->tid);
    }
  }
}

static void end_sampling(struct inspection *inspection) {
  for (struct found_loop *loop = inspection->loops; loop; loop = loop->next) {
    loop_read(inspection, loop);
    loop->iterations = loop_iterations(inspection, loop) - loop->first_iteration;
    loop->timer_starts = loop->copy.timer_counter - loop->first_timer_start;
  }
  for (struct found_thread *thread = inspection->threads; thread; thread = thread->next) {
    struct usage first = thread->usage,
                 last =
                     thread->is_sampled ? target_usage(inspection->inspector, thread->tid) : first;
    if (last.cpu_ns >= first.cpu_ns) /* unless it has gone */
      thread->usage =
          (struct usage){last.time - first.time, last.cpu_ns - first.cpu_ns,
                         last.sleeps - first.sleeps, last.bytes - MIN(last.bytes, first.bytes)};
    else
      thread->usage = (struct usage){0};
  }
}

static void read_contents(struct inspection *inspection) {
  for (struct found_loop *loop = inspection->loops; loop; loop = loop->next) {
    handles_read(inspection, loop);
    loop->read_at = target_clock(inspection->inspector);
    positions_prepare(loop);
  }
  requests_read(inspection);
  sockets_add_addresses(inspection);
  handles_find_backlogs(inspection);
}

static void release(struct inspection *inspection) {
  struct look *look, *next_look;
  struct found_loop *loop, *next_loop;
  struct found_thread *thread, *next_thread;
  DL_FOREACH_SAFE (inspection->looks, look, next_look)
    look_free(look);
  DL_FOREACH_SAFE (inspection->loops, loop, next_loop) {
    handles_free(loop);
    positions_free(loop);
    free(loop);
  }
  DL_FOREACH_SAFE (inspection->threads, thread, next_thread) {
    glance_close(thread->glance);
    free(thread);
  }
  requests_free(inspection);
  functions_free(inspection);
  remote_close(&inspection->remote);
  buffer_free(&inspection->maps);
}

static void require_loop(const struct inspection *inspection) {
  int pid = inspection->inspector->pid;
  unsigned version = inspection->version;
  if (version && (version < LIBUV_OLDEST || version >> 16 > 1))
    fail("process %d has libuv %u.%u.%u, and uvtrace reads 1.44.2 and later 1.x", pid,
         version >> 16, version >> 8 & 0xff, version & 0xff);
  if (!inspection->loops)
    fail(version ? "process %d has libuv, but no loop that is open"
                 : "process %d has no libuv loop",
         pid);
}

uint64_t inspector_run(struct inspector *inspector, uint64_t ns,
                       const volatile sig_atomic_t *interrupted, struct record_sink sink) {
  struct inspection inspection = {inspector, sink, .time = uv_hrtime()};
  if (!target_is_alive(inspector))
    return 0;
  target_read_maps(&inspection);
  uint64_t identity = remote_identity(&inspection.remote);
  find_libuv(&inspection);
  find_runtime(&inspection);
  functions_begin(&inspection);
  records_begin(&inspection);
  survey(&inspection, true);
  if (target_is_alive(inspector))
    require_loop(&inspection);
  begin_sampling(&inspection);
  uint64_t began = uv_hrtime();
  sample_loops(&inspection, ns, interrupted);
  inspection.sampled_ns = uv_hrtime() - began;
  end_sampling(&inspection);

  bool is_alive = target_is_alive(inspector);
  if (is_alive) {
    target_read_maps(&inspection);
    if (inspection.remote.count && remote_identity(&inspection.remote) != identity)
      fail("process %d started another program meanwhile; inspect it again", inspector->pid);
    survey(&inspection, false);
    read_contents(&inspection);
  }
  if ((is_alive = is_alive && target_is_alive(inspector)))
    records_send(&inspection);
  release(&inspection);
  return is_alive ? inspection.time : 0;
}
