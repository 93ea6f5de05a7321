/* Finds the iterations in a fold that took much longer than their like. */
#include "text/fold.h"

static const uint64_t SLOW_WAIT_NS = 10000000;

static bool could_wait(const struct batch *batch) {
  for (size_t i = 0; i < batch->count; i++)
    if (batch->lines[i].type == LINE_POLL && batch->lines[i].poll.timeout != 0)
      return true;
  return false;
}

void note_if_slow(struct fold *fold, const struct batch *batch) {
  struct slow slow = {batch->iteration, batch_work_time(batch, batch->end)};
  if (is_much_slower(slow.duration, batch->usual_work)) {
    for (size_t i = 0; i < batch->count; i++)
      if (batch->lines[i].type == LINE_CALLBACK && batch->lines[i].duration > slow.duration / 2)
        slow.callback = batch->lines[i].function;
  } else if (batch->waited >= SLOW_WAIT_NS && is_much_slower(batch->waited, batch->usual_wait)) {
    slow = (struct slow){batch->iteration, batch->waited,
                         could_wait(batch) ? SLOW_WAIT : SLOW_OFF_CPU};
  } else {
    return;
  }
  fold->slow_count++;
  for (size_t i = 0; i < FOLD_SLOW_MAX; i++) {
    if (slow.duration > fold->slow[i].duration) {
      struct slow displaced = fold->slow[i];
      fold->slow[i] = slow;
      slow = displaced;
    }
  }
}
