/* The histogram, and the buffer that keeps JSON lines in order. */
#include "suite.h"
#include "views/histogram.h"
#include "views/ordered.h"

static int ascending(const void *a, const void *b) {
  return (*(const uint64_t *)a > *(const uint64_t *)b) -
         (*(const uint64_t *)a < *(const uint64_t *)b);
}

START_TEST(percentiles_are_within_four_percent_of_the_sorted_values)
  {
    for (uint64_t seed = 0; seed < 50; seed++) {
      struct histogram histogram = {0};
      uint64_t values[1000], state = seed;
      for (size_t i = 0; i < COUNT_OF(values); i++)
        histogram_add(&histogram,
                      values[i] = next_random(&state) >> (20 + next_random(&state) % 44));
      qsort(values, COUNT_OF(values), sizeof *values, ascending);
      for (unsigned percent = 1; percent <= 100; percent += 7) {
        double exact = (double)values[percent * 10 - 1];
        ck_assert_double_eq_tol((double)histogram_percentile(&histogram, percent), exact,
                                exact * 0.04 + 0.5);
      }
      ck_assert_uint_eq(histogram.worst, values[999]);
    }
  }
END_TEST

START_TEST(lines_come_out_in_the_order_in_which_they_began)
  {
    char *text, *at;
    size_t size;
    struct ordered ordered = {.out = open_memstream(&text, &size)};
    struct hole *open[8] = {0};
    uint64_t seed = 3, next = 0;
    for (int i = 0; i < 20008; i++) {
      struct hole **hole = &open[i < 20000 ? next_random(&seed) % 8 : (size_t)i % 8];
      if (*hole) {
        append_format(ordered_line(&ordered, *hole), "%d\n", (int)(*hole)->time);
        ordered_fill(&ordered, *hole);
        *hole = NULL;
      } else if (i < 20000 && next_random(&seed) % 2) {
        *hole = ordered_reserve(&ordered, next++, NULL);
      } else {
        append_format(&ordered.held, "%d\n", (int)next++);
      }
      ordered_send(&ordered, i % 7 == 0 || i == 20007);
    }
    fclose(ordered.out);
    at = text;
    for (uint64_t i = 0; i < next; i++)
      ck_assert_uint_eq(strtoull(at, &at, 10), i);
    ordered_free(&ordered);
    free(text);
  }
END_TEST

UNIT_TESTS(percentiles_are_within_four_percent_of_the_sorted_values,
           lines_come_out_in_the_order_in_which_they_began)
