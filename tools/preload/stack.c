/* Takes a short stack where a handle or request is made, within a budget of time. */
#include "preload/own_stack.h"
#include "preload/preload.h"
#include "runtimes/probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

enum { FRAMES = 24 };

extern void *__libc_stack_end;

struct walk {
  uintptr_t site;
  struct native_end end; /* its pc is 0 unless the unwinder gave up there */
  unsigned count;
  uint64_t *frames;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *data) {
  struct walk *walk = data;
  uintptr_t address = _Unwind_GetIP(context);
  const struct run *run = this_thread.run;
  walk->end.pc = 0;
  if (!address || walk->count == FRAMES || (run && _Unwind_GetCFA(context) >= run->frame))
    return _URC_END_OF_STACK;
  if (walk->count || address == walk->site)
    walk->frames[walk->count++] = address;
  if (runtime_probe && walk->count)
    walk->end = (struct native_end){address, _Unwind_GetGR(context, ARCH_FRAME_POINTER),
                                    _Unwind_GetCFA(context)};
  return _URC_NO_REASON;
}

/* glibc keeps a thread's own data at the top of its stack, except for the main thread's. */
static uintptr_t top_of_stack(uintptr_t inside) {
  const struct run *run = this_thread.run;
  uintptr_t thread = (uintptr_t)pthread_self();
  return run ? run->frame : thread > inside ? thread : (uintptr_t)__libc_stack_end;
}

static unsigned stack_walk(uintptr_t site, uint64_t frames[STACK_MAX]) {
  struct walk walk = {.site = site, .frames = frames};
  unwind_own_stack(visit, &walk);
  /* Code that a runtime generates has no tables for the unwinder. */
  if (!walk.end.pc)
    return walk.count;
  walk.end.stack_high = top_of_stack(walk.end.stack_low);
  return runtime_probe->add_frames(&walk.end, frames, walk.count);
}

void stack_take_now(uintptr_t site) {
  int saved = errno;
  uint64_t frames[STACK_MAX];
  unsigned count = stack_walk(site, frames);
  for (unsigned i = 0; i < count; i++)
    if (!(frames[i] & SCRIPT_ADDRESS_BIT))
      announce_module((const void *)frames[i]);
  struct record record = {.type = RECORD_STACK, .length = (uint16_t)(count * sizeof *frames)};
  emit(NULL, &record, frames);
  errno = saved;
}

bool stack_is_within_budget(uint64_t *spent_until, struct stack_budget budget) {
  uint64_t now = callback_began_at();
  now = now ? now : probe_time();
  if (is_spent(*spent_until, now, budget))
    return false;
  *spent_until = (*spent_until > now ? *spent_until : now) + budget.interval;
  return true;
}

void stack_take(bool for_request, uintptr_t site) {
  if (stack_is_within_budget(&preload_thread.stack_budget_spent_until[for_request], native_budget))
    stack_take_now(site);
}
