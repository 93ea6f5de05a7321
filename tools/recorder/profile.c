/* Samples the threads that run scripts, since all that a script does looks alike to libuv.
 *
 * A sample stops its thread for a moment. So they come often at first, which a short program needs,
 * and then ever more rarely. */
#include "recorder/internal.h"
#include "recorder/sample.h"

static const uint64_t SHORTEST_GAP_NS = 4000000, LONGEST_GAP_NS = 100000000;

/* Each sample makes the gap longer by this part of itself. */
enum { GROWTH = 16 };

static void sample_ring(struct rings *rings, struct ring *ring, struct profile *profile,
                        struct collection *collection) {
  struct moment now = rings_now(rings);
  if (!profile->looked_at)
    *profile = (struct profile){now.ns, SHORTEST_GAP_NS};
  profile->has_looped |= ring->busy_since != 0;
  uint64_t elapsed = now.ns - profile->looked_at;
  if (elapsed < profile->gap_ns)
    return;
  profile->looked_at = now.ns;
  /* Before its loop's first callback, only the kernel knows whether a thread is at work. */
  if (profile->has_looped && !ring->busy_since)
    return;
  profile->gap_ns = MIN(profile->gap_ns + profile->gap_ns / GROWTH, LONGEST_GAP_NS);
  struct sample *sample =
      sample_take_brief(ring->pid, ring->tid, ring->pid == rings->root, &ring->busy_since);
  if (!sample || sample->problem) {
    sample_free(sample);
    return;
  }
  /* After a long gap, such as a stop of the whole job, nothing is known about most of it. */
  struct record record = {
      .type = RECORD_SAMPLE, .time = now.ticks, .sample.ns = MIN(elapsed, 2 * LONGEST_GAP_NS)};
  collection_add(collection, ring->pid, ring->tid, record, NULL)->sample = sample;
}

void rings_sample_scripts(struct rings *rings, struct collection *collection) {
  for (uint32_t i = 0; i < rings->count; i++) {
    struct ring *ring = &rings->session->rings[i];
    if (ring->state == RING_OPEN && ring->runs_scripts)
      sample_ring(rings, ring, &rings->readers[i].profile, collection);
  }
}
