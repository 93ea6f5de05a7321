/* Lists the files of checks. They see each event in this order, so causes come before endings,
 * and mistake_checks must be first. Symptoms of one severity are reported in this order too. */
#include "findings/check.h"

/* clang-format off */
#define CHECKS_MAP(X) \
  X(mistake_checks) \
  X(argument_checks) \
  X(memory_checks) \
  X(loop_checks) \
  X(handle_checks) \
  X(request_checks) \
  X(descriptor_checks) \
  X(accept_checks) \
  X(misuse_checks) \
  X(seen_time_checks) \
  X(seen_queue_checks) \
  X(lifetime_checks) \
  X(await_checks) \
  X(script_checks) \
  X(stall_checks) \
  X(timing_checks) \
  X(blocking_checks) \
  X(iteration_checks) \
  X(pile_checks) \
  X(queue_checks) \
  X(spin_checks) \
  X(left_idle_checks) \
  X(early_end_checks) \
  X(last_words_checks) \
  X(crash_checks) \
  X(hang_checks)
/* clang-format on */

#define X(name) extern const struct checks name;
CHECKS_MAP(X)
#undef X

#define X(name) &name,
const struct checks *const check_tables[] = {CHECKS_MAP(X)};
#undef X

const size_t check_table_count = COUNT_OF(check_tables);
