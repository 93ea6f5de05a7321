/* Samples the threads that run scripts, since all that a script does looks alike to libuv.
 *
 * A sample stops its thread for a moment. So they come often at first, which a short program needs,
 * and then ever more rarely. */
#include "recorder/internal.h"
#include "recorder/sample.h"

static const uint64_t SHORTEST_GAP_NS = 4000000;

/* Each sample makes the gap longer by a part of itself, up to a limit. */
struct thinning {
  unsigned part;
  uint64_t longest_gap_ns;
};

/* The second is for a loop that keeps polling while uvtrace is to cost as little as it can. */
static const struct thinning slowly = {16, 100000000}, quickly = {5, 400000000};

static void sample_ring(struct rings *rings, struct ring *ring, struct profile *profile,
                        struct collection *collection) {
  struct moment now = rings_now(rings);
  if (!profile->looked_at)
    *profile = (struct profile){now.ns, SHORTEST_GAP_NS};
  profile->has_looped |= ring->busy_since != 0;
  uint64_t elapsed = now.ns - profile->looked_at;
  /* A loop that has stopped polling since the last turn must not wait for the end of a long gap. */
  bool has_polled = ring->polled_at != profile->polled_at;
  profile->polled_at = ring->polled_at;
  if (elapsed < (has_polled ? profile->gap_ns : MIN(profile->gap_ns, slowly.longest_gap_ns)))
    return;
  profile->looked_at = now.ns;
  uint64_t gap = profile->gap_ns;
  /* Before its loop's first callback, only the kernel knows whether a thread is at work. */
  if (profile->has_looped && !ring->busy_since)
    return;
  struct thinning thinning = has_polled && !rings->session->has_tasks ? quickly : slowly;
  profile->gap_ns = MIN(gap + gap / thinning.part, thinning.longest_gap_ns);
  struct sample *sample =
      sample_take_brief(ring->pid, ring->tid, ring->pid == rings->root, &ring->busy_since);
  if (!sample || sample->problem) {
    sample_free(sample);
    return;
  }
  /* After a long gap, such as a stop of the whole job, nothing is known about most of it. */
  struct record record = {.type = RECORD_SAMPLE,
                          .time = now.ticks,
                          .sample.ns = MIN(elapsed, MAX(2 * gap, 2 * slowly.longest_gap_ns))};
  collection_add(collection, ring->pid, ring->tid, record, NULL)->sample = sample;
}

void rings_sample_scripts(struct rings *rings, struct collection *collection) {
  for (uint32_t i = 0; i < rings->count; i++) {
    struct ring *ring = &rings->session->rings[i];
    if (ring->state == RING_OPEN && ring->runs_scripts)
      sample_ring(rings, ring, &rings->readers[i].profile, collection);
  }
}
