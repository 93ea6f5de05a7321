/* Chooses how long the recorder sleeps between turns.
 *
 * Where no core is spare, each waking costs the program far more than the turn's own work: over
 * 100 us in a virtual machine. So a program that is steadily busy is looked at less often than one
 * that is idle, and may burst into activity at any moment. */
#include "model/model.h"
#include "recorder/internal.h"

/* A ring holds about 6 ms of the busiest loop. The longest sleep ends before a callback that begins
 * with it is due for its first sample. */
enum { SHORTEST_MS = 2, USUAL_MS = 8, LONGEST_MS = 32 };

/* Less than this part of a ring in a turn is idling, and a turn should find no more than that. */
static const double IDLE_FILL = 0.002, AIMED_FILL = 1.0 / 3;

int pace_next_sleep(const struct rings *rings, int last_ms) {
  const struct turn *turn = &rings->turn;
  if (rings->stall_ns < STALL_NS)
    return SHORTEST_MS;
  bool is_steady = turn->fill > IDLE_FILL && !turn->has_new_thread &&
                   turn->longest_callback_ns < USUAL_MS * UINT64_C(1000000);
  int longest = is_steady ? MIN(MAX(last_ms + last_ms / 2, USUAL_MS), LONGEST_MS) : USUAL_MS;
  double until_filled = turn->fill > 0 ? (double)turn->ns / 1e6 * AIMED_FILL / turn->fill : longest;
  return (int)MAX(MIN(until_filled, longest), SHORTEST_MS);
}
