/* Notices when a function returns while libuv holds one of its locals.
 *
 * The stack pointer alone proves nothing, because a coroutine has a stack of its own, and a deeper
 * call can cover a frame that has gone. So it only says when to look. The proof is a walk up the
 * same stack that no longer meets the place to which the function was to return. */
#include "preload/checks/holds.h"
#include "preload/own_stack.h"

enum { FRAMES_KEPT = 12, DOUBTS_MAX = 64 };

struct watched_frame {
  uintptr_t low, high; /* `high` is its caller's stack pointer */
  uintptr_t return_address, site;
  uintptr_t outermost; /* the last frame that the unwinder reaches: it stands for the stack */
  uint8_t doubts;      /* walks that were on another stack */
  bool is_in_callback;
};

static THREAD_LOCAL struct {
  struct watched_frame frames[FRAMES_KEPT];
  unsigned count;
  uint64_t budget_spent_until;
  struct call_place {
    uintptr_t site, frame;
  } last_call, last_watch;
} locals;

static pthread_key_t thread_end_key;

struct walk {
  uintptr_t address;          /* whose frame is wanted, or 0 */
  struct watched_frame owner; /* that frame */
  uintptr_t pointer, site;    /* of the frame that was seen last */
  unsigned alive;             /* a bit for each of `locals.frames` */
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *data) {
  struct walk *walk = data;
  uintptr_t pointer = _Unwind_GetCFA(context), site = _Unwind_GetIP(context);
  if (pointer < walk->pointer) /* it has crossed to another stack */
    return _URC_END_OF_STACK;
  if (walk->pointer && walk->address >= walk->pointer && walk->address < pointer)
    walk->owner = (struct watched_frame){walk->pointer, pointer, site, walk->site};
  for (unsigned i = 0; i < locals.count; i++)
    if (locals.frames[i].high == pointer && locals.frames[i].return_address == site)
      walk->alive |= 1U << i;
  walk->pointer = pointer;
  walk->site = site;
  return _URC_NO_REASON;
}

static void forget(unsigned index) {
  locals.frames[index] = locals.frames[--locals.count];
}

static void forget_unheld(void) {
  for (unsigned i = locals.count; i-- > 0;)
    if (!holds_any(locals.frames[i].low, locals.frames[i].high - locals.frames[i].low))
      forget(i);
}

static void report_returned(unsigned index) {
  const struct watched_frame *frame = &locals.frames[index];
  holds_report_gone(frame->low, frame->high - frame->low, HAZARD_RETURNED, 0);
  forget(index);
}

/* Reports the frames that have gone, and returns the one that has `address`. */
static struct watched_frame walk_stack(uintptr_t address) {
  struct walk walk = {.address = address};
  unwind_own_stack(visit, &walk);
  for (unsigned i = locals.count; i-- > 0;) {
    if (walk.alive >> i & 1)
      continue;
    if (locals.frames[i].outermost == walk.pointer)
      report_returned(i);
    else if (++locals.frames[i].doubts == DOUBTS_MAX)
      forget(i);
  }
  walk.owner.outermost = walk.pointer;
  return walk.owner;
}

/* A walk takes some microseconds, so this is well under 1% of a thread's time. */
static bool may_walk(void) {
  return stack_is_within_budget(&locals.budget_spent_until,
                                (struct stack_budget){.burst = 2048, .interval = 1 << 21});
}

static bool is_same_place(struct call_place *last, uintptr_t site, uintptr_t frame) {
  bool is_same = last->site == site && last->frame == frame;
  *last = (struct call_place){site, frame};
  return is_same;
}

static struct watched_frame *frame_at(uintptr_t address) {
  for (struct watched_frame *frame = locals.frames; frame < locals.frames + locals.count; frame++)
    if (address >= frame->low && address < frame->high)
      return frame;
  return NULL;
}

uintptr_t locals_watch(uintptr_t address, uintptr_t site) {
  forget_unheld();
  /* One line that fills a local array needs one walk. */
  bool is_repeat = is_same_place(&locals.last_watch, site, CALLER_FRAME());
  struct watched_frame *known = frame_at(address);
  if (is_repeat && known && !is_marked((void *)address))
    return known->site;
  if (!may_walk())
    return 0;
  struct watched_frame owner = walk_stack(address);
  if (!owner.high)
    return 0;
  known = frame_at(owner.high - 1);
  if (!known && locals.count == FRAMES_KEPT)
    return 0;
  owner.is_in_callback = this_thread.run && address < this_thread.run->frame;
  owner.low = known && known->low < owner.low ? known->low : owner.low;
  *(known ? known : &locals.frames[locals.count++]) = owner;
  pthread_setspecific(thread_end_key, &locals);
  return owner.site;
}

static bool is_above_a_frame(uintptr_t pointer) {
  for (unsigned i = 0; i < locals.count; i++)
    if (pointer >= locals.frames[i].high)
      return true;
  return false;
}

static void check_frames(void) {
  forget_unheld();
  if (locals.count)
    walk_stack(0);
}

/* A callback's end shows for certain what has returned inside it. Outside callbacks there is no
 * such moment, so each new place from which libuv is called gets a look. */
void locals_check_call(const struct call *call, uintptr_t frame) {
  if (LIKELY(!locals.count))
    return;
  bool is_reuse =
      apis[call->api].creates && is_marked(call->request ? call->request : call->handle);
  if (is_above_a_frame(frame) || (is_reuse && may_walk()) ||
      ((!this_thread.run || locals_are_in_callback()) &&
       !is_same_place(&locals.last_call, call->site, frame) && may_walk()))
    check_frames();
}

void locals_check_callback_end(uintptr_t frame) {
  if (is_above_a_frame(frame))
    check_frames();
}

bool locals_are_in_callback(void) {
  for (unsigned i = 0; i < locals.count; i++)
    if (locals.frames[i].is_in_callback)
      return true;
  return false;
}

static void on_thread_end(void *unused) {
  while (locals.count)
    report_returned(0);
}

void locals_start(void) {
  pthread_key_create(&thread_end_key, on_thread_end);
}
