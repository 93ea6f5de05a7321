/* Takes a short stack where a handle or request is made, within a budget of time. */
#include "preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>
#include <unwind.h>

/* A stack costs some microseconds. Each thread may take BURST at once and then one per INTERVAL,
 * for handles and for requests apart, so that a busy server pays well under 1%. */
enum { FRAMES = 24, BURST = 256, INTERVAL = 1 << 23 /* ticks of the probe's clock */ };

bool stack_follows_frame_pointers;
extern void *__libc_stack_end;

struct walk {
  uintptr_t site, frame_pointer;
  unsigned count;
  uint64_t frames[FRAMES];
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *data) {
  struct walk *walk = data;
  uintptr_t address = _Unwind_GetIP(context);
  const struct run *run = run_innermost();
  walk->frame_pointer = 0;
  if (!address || walk->count == FRAMES || (run && _Unwind_GetCFA(context) >= run->frame))
    return _URC_END_OF_STACK;
  if (walk->count || address == walk->site)
    walk->frames[walk->count++] = address;
  if (stack_follows_frame_pointers && walk->count)
    walk->frame_pointer = _Unwind_GetGR(context, ARCH_FRAME_POINTER);
  return _URC_NO_REASON;
}

/* V8's code has no unwind tables, but it does keep frame pointers. */
__attribute__((no_sanitize("address"))) static void follow_frame_pointers(struct walk *walk) {
  const struct run *run = run_innermost();
  uintptr_t low = CALLER_FRAME();
  uintptr_t high = run                    ? run->frame
                   : gettid() == getpid() ? (uintptr_t)__libc_stack_end
                                          : (uintptr_t)pthread_self(); /* at the stack's top */
  for (uintptr_t at = walk->frame_pointer;
       walk->count < FRAMES && at > low && at < high - 16 && at % 8 == 0; at = *(uintptr_t *)at) {
    walk->frames[walk->count++] = ((uintptr_t *)at)[1];
    low = at;
  }
}

static bool within_budget(uint64_t *spent_until) {
  /* The start of the running callback will do for the time, and costs nothing to read. */
  const struct ring *ring = this_thread.writers[0].ring;
  uint64_t now = ring ? atomic_load_explicit(&ring->busy_since, memory_order_relaxed) : 0;
  now = now ? now : probe_time();
  if (*spent_until < now)
    *spent_until = now;
  if (*spent_until - now > (uint64_t)BURST * INTERVAL)
    return false;
  *spent_until += INTERVAL;
  return true;
}

static __attribute__((noinline)) void take(uintptr_t site) {
  int saved = errno;
  struct walk walk = {.site = site};
  _Unwind_Backtrace(visit, &walk); /* a private, static copy of libgcc's */
  if (walk.frame_pointer)
    follow_frame_pointers(&walk);
  for (unsigned i = 0; i < walk.count; i++)
    announce_module((const void *)walk.frames[i]);
  struct record record = {.type = RECORD_STACK,
                          .length = (uint16_t)(walk.count * sizeof *walk.frames)};
  emit(NULL, &record, walk.frames);
  errno = saved;
}

void stack_take(bool for_request, uintptr_t site) {
  if (probe_sinks() & SINK_RING &&
      within_budget(&this_thread.stack_budget_spent_until[for_request]))
    take(site);
}
