/* How long the recorder sleeps between turns. */
#include "model/model.h"
#include "recorder/internal.h"
#include "suite.h"

static struct rings rings = {.stall_ns = STALL_NS};

/* The sleep that it settles on beside a thread that writes at this rate. */
static int settle(double bytes_a_ms) {
  int ms = 1;
  for (int i = 0; i < 20; i++) {
    rings.turn.ns = (uint64_t)ms * 1000000;
    rings.turn.fill = MIN(bytes_a_ms * ms / RING_SIZE, 1);
    ms = pace_next_sleep(&rings, ms);
  }
  return ms;
}

START_TEST(no_steady_rate_fills_half_a_ring_or_outsleeps_a_stalls_first_sample)
  {
    for (int rate = 1; rate < 700000; rate += rate / 2 + 1) {
      int ms = settle(rate);
      ck_assert_int_lt((intmax_t)rate * ms, RING_SIZE / 2);
      ck_assert_int_lt(ms, STALL_NS / 1000000 * 3 / 4);
    }
  }
END_TEST

START_TEST(only_a_steadily_busy_program_is_left_alone_for_long)
  {
    int idle = settle(0);
    ck_assert_int_gt(settle(20000), 3 * idle);
    rings.turn.has_new_thread = true;
    ck_assert_int_eq(settle(20000), idle);
    rings.turn = (struct turn){.longest_callback_ns = STALL_NS / 4};
    ck_assert_int_eq(settle(20000), idle);
    rings.stall_ns = STALL_NS / 10;
    ck_assert_int_lt(settle(0), idle);
  }
END_TEST

START_TEST(a_sleep_that_a_signal_cut_short_changes_nothing)
  {
    for (int rate = 0; rate <= 20000; rate += 20000) {
      int ms = settle(rate);
      rings.turn = (struct turn){.ns = 20000};
      ck_assert_int_eq(pace_next_sleep(&rings, ms), ms);
    }
  }
END_TEST

UNIT_TESTS(a_sleep_that_a_signal_cut_short_changes_nothing,
           no_steady_rate_fills_half_a_ring_or_outsleeps_a_stalls_first_sample,
           only_a_steadily_busy_program_is_left_alone_for_long)
