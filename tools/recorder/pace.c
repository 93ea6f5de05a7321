/* Chooses how long the recorder sleeps between turns.
 *
 * Where no core is spare, each waking costs the program far more than the turn's own work: over
 * 100 us in a virtual machine. So a program that is steadily busy is looked at less often than one
 * that is idle, and may burst into activity at any moment. */
#include "base/units.h"
#include "model/model.h"
#include "recorder/internal.h"

#include <sys/prctl.h>

/* A ring holds about 6 ms of the busiest loop. The longest sleep ends before a callback that begins
 * with it is due for its first sample. */
enum { SHORTEST_MS = 2, USUAL_MS = 8, LONGEST_MS = 32 };

/* Less than this part of a ring in a turn is idling, and a turn should find no more than that. */
static const double IDLE_FILL = 0.002, AIMED_FILL = 1.0 / 3;

static int longest_sleep(const struct turn *turn, int last_ms) {
  if (turn->has_new_thread || turn->longest_callback_ns >= USUAL_MS * MS)
    return USUAL_MS;
  /* A signal cuts a sleep short, as after each sample. So little time tells nothing of idling. */
  if (turn->ns < MS)
    return last_ms;
  return turn->fill > IDLE_FILL ? MIN(last_ms + last_ms / 2, LONGEST_MS) : USUAL_MS;
}

int pace_next_sleep(const struct rings *rings, int last_ms) {
  const struct turn *turn = &rings->turn;
  if (rings->stall_ns < STALL_NS)
    return SHORTEST_MS;
  int longest = MAX(longest_sleep(turn, last_ms), USUAL_MS);
  double until_filled = turn->fill > 0 ? (double)turn->ns / 1e6 * AIMED_FILL / turn->fill : longest;
  return (int)MAX(MIN(until_filled, longest), SHORTEST_MS);
}

/* With slack, the kernel wakes the recorder at a tick that it has anyway. A timer of its own costs
 * a busy server in a virtual machine 1%. The slack is taken back, since other waits must be exact.
 */
int pace_poll(struct pollfd *fds, size_t count, int longest_ms) {
  if (longest_ms <= USUAL_MS)
    return poll(fds, count, longest_ms);
  int slack_ms = longest_ms / 4;
  prctl(PR_SET_TIMERSLACK, (uint64_t)slack_ms * MS);
  int ready = poll(fds, count, longest_ms - slack_ms);
  prctl(PR_SET_TIMERSLACK, 0UL);
  return ready;
}
