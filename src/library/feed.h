/* What the general way of feeding a watch shares with the short one. */
#pragma once

#include "library/clock.h"
#include "library/watch.h"

static inline uint64_t time_of(const struct record *record) {
  return is_untimed(record->type, record->flags) ? 0 : clock_now();
}

/* feed.c */
void hand_out(const uv_loop_t *loop, struct record *record, const char *text);
__attribute__((cold)) void tell_lack_of_memory(struct watch *watch, const struct record *record);

/* feed_usual.c */
void feed_held_call(void);
