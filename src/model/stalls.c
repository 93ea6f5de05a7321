/* Picks, from the stacks taken during a stall, the one that stands for most of its time. */
#include "model/internal.h"

/* A sample can catch a thread where its stack cannot be followed as far as the user's code. */
static int worth_of(const struct stack *stack) {
  return (stack != NULL) + (first_users_frame(stack) != NULL);
}

static const struct code *culprit_of(const struct stack *stack) {
  static const struct code nobody = {.function = ""};
  const struct code *const *frame = first_users_frame(stack);
  return frame ? *frame : &nobody;
}

/* One step of a running majority vote. Returns whether the voter's choice is in the lead. */
static bool vote(uint64_t *lead, bool agrees, uint64_t weight) {
  bool overtakes = !agrees && weight > *lead;
  *lead = agrees ? *lead + weight : overtakes ? weight - *lead : *lead - weight;
  return agrees || overtakes;
}

/* A sample counts for the time since the one before. The vote is on the function first, because
 * one that computes spreads its time over many lines. */
static bool takes_lead(struct stall *stall, const struct stack *stack, uint64_t weight) {
  const struct code *culprit = culprit_of(stack), *leader = culprit_of(stall->stack);
  int gain = worth_of(stack) - worth_of(stall->stack);
  bool is_same_function = gain == 0 && strcmp(culprit->function, leader->function) == 0;
  if (gain < 0 || !vote(&stall->lead, gain > 0 || is_same_function, weight))
    return false;
  if (!is_same_function)
    stall->line_lead = 0;
  return vote(&stall->line_lead, !is_same_function || culprit->line == leader->line, weight);
}

enum { STATES = STALL_COMPUTING | STALL_WAITING };

/* The samples of the leading line vote on this too. */
static unsigned choose_state(struct stall *stall, unsigned seen, uint64_t weight) {
  unsigned leading = stall->flags & STATES;
  return vote(&stall->state_lead, !stall->state_lead || seen == leading, weight) ? seen : leading;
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
  if (culprit_of(stack)->line != culprit_of(stall->stack)->line)
    stall->state_lead = 0;
  free(stall->stack);
  stall->flags = (record->flags & ~STATES) | choose_state(stall, record->flags & STATES, weight);
  stall->stack = stack;
  if (!stack)
    stall->problem = span_keep_text(&callback->span, text, record->length);
}
