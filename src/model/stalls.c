/* Picks, from the stacks taken during a stall, the one that stands for most of its time. */
#include "model/internal.h"

/* A sample can catch a thread where its stack cannot be followed as far as the user's code. */
static int worth_of(const struct stack *stack) {
  return (stack != NULL) + (first_users_frame(stack) != NULL);
}

static const char *culprit_of(const struct stack *stack) {
  const struct code *const *frame = first_users_frame(stack);
  return frame ? (*frame)->function : "";
}

/* A running majority vote, in which a sample counts for the time since the one before. */
static bool takes_lead(struct stall *stall, const struct stack *stack, uint64_t weight) {
  int gain = worth_of(stack) - worth_of(stall->stack);
  if (gain < 0)
    return false;
  if (gain > 0 || strcmp(culprit_of(stack), culprit_of(stall->stack)) == 0) {
    stall->lead += weight;
    return true;
  }
  bool overtakes = weight > stall->lead;
  stall->lead = overtakes ? weight - stall->lead : stall->lead - weight;
  return overtakes;
}

void stall_sample(struct model *model, const struct record *record, const char *text) {
  struct callback_span *callback = (struct callback_span *)current_callback(model->thread);
  if (!callback)
    return;
  struct stall *stall = &callback->stall;
  struct stack *stack =
      record->flags & STALL_NO_STACK ? NULL : stack_of(model, text, record->length);
  uint64_t weight = model->time - MAX(stall->sampled_at, callback->span.start);
  stall->sampled_at = model->time;
  if (!takes_lead(stall, stack, weight)) {
    free(stack);
    return;
  }
  free(stall->stack);
  stall->flags = record->flags;
  stall->stack = stack;
  if (!stack)
    stall->problem = span_keep_text(&callback->span, text, record->length);
}
