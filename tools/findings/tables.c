/* Lists the files of checks. Symptoms of one severity are reported in this order. */
#include "findings/check.h"

/* clang-format off */
#define CHECKS_MAP(X) \
  X(misuse_checks) \
  X(lifetime_checks) \
  X(await_checks) \
  X(script_checks) \
  X(stall_checks) \
  X(timing_checks) \
  X(blocking_checks) \
  X(iteration_checks) \
  X(pile_checks) \
  X(queue_checks) \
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

/* The fuzzer has all of the other views at once. */
enum { OTHER_VIEWS = 7 };
_Static_assert(COUNT_OF(check_tables) + OTHER_VIEWS <= MODEL_VIEWS,
               "every table can have a slot: raise MODEL_VIEWS in model/view_data.h");
