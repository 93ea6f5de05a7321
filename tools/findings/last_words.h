/* What a runtime said on standard error as an error ended it. */
#pragma once

#include "findings/check.h"

/* NULL unless the process's runtime has said why it aborts. */
const struct last_words *find_abort_words(const struct checker *checker,
                                          const struct process *process);
