/* Adds to the record of a request what Node's one way of making it hides. */
#include "preload/preload.h"
#include "runtimes/node/agent/agent.h"
#include "runtimes/node/probe.h"

#include <dlfcn.h>

/* A script's stack costs a microsecond. So far more may be taken than of native stacks, which lets
 * blocking calls be counted by line. */
static const struct stack_budget blocking_budget = {.burst = 1 << 15, .interval = 1 << 20};

static THREAD_LOCAL uint64_t budget_spent_until;

static void record_script_stack(void) {
  uint64_t frames[STACK_MAX];
  unsigned count = find_script_frames(frames);
  if (count)
    emit(NULL, &(struct record){.type = RECORD_STACK, .length = (uint16_t)(count * sizeof *frames)},
         frames);
}

static bool is_in(const struct dl_find_object *file, const void *address) {
  return address >= file->dlfo_map_start && address < file->dlfo_map_end;
}

/* Node gives all its pool jobs the same callback, which calls a virtual function of the job: an
 * object with that table, a pointer and then the request. That function says what the job is. */
static void name_job(struct call *call) {
  enum { WORDS_BEFORE_REQUEST = 2, AFTER_WORK = 3 };
  struct dl_find_object node;
  if (_dl_find_object((void *)node_address(), &node) != 0 || !is_in(&node, (void *)call->callback))
    return;
  void *const *table = ((void *const *const *)call->request)[-WORDS_BEFORE_REQUEST];
  if (is_in(&node, (const void *)table) && is_in(&node, table[AFTER_WORK]))
    call->callback = FN(table[AFTER_WORK]);
}

void requests_before_call(struct call *call) {
  if (apis[call->api].role != ROLE_REQUEST)
    return;
  if (call->api == API_uv_queue_work)
    name_job(call);
  else if (this_thread.run && is_synchronous(call->api, call->callback) &&
           stack_is_within_budget(&budget_spent_until, blocking_budget))
    record_script_stack();
}
