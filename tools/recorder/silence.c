/* Says why a trace is empty. It states what was seen, since a libuv can be out of sight. */
#include "recorder/internal.h"

const char *explain_silence(const struct outcome *outcome) {
  if (outcome->saw_call || *outcome->notice)
    return NULL;
  if (!outcome->saw_program)
    return "cannot trace this program: the probe could not be loaded into it. It is statically "
           "linked, set-user-ID or built for another system";
  return outcome->saw_libuv
             ? "the program has libuv, but no call to a loop was seen, so there is nothing to show"
             : "no libuv was found in the program, so there is no loop to show";
}
