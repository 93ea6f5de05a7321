/* What the checks of libuv's rules share. */
#pragma once

#include "findings/check.h"

/* The members of a rule whose breach corrupts libuv's state. */
#define BREACH .severity = SEVERITY_ERROR, .rank = RANK_CAUSE, .effects = EFFECT_ANY

#define HANDLE_MEMORY_RULE \
  .statement = "a handle's memory is libuv's from its init until its close callback", \
  .source = "uv_close, in \"uv_handle_t\""

struct breach {
  const struct rule *rule;
  const struct code *site;
  const char *fix;
  uint64_t time;
  /* Once an error has named an object, what else goes wrong with it is left out. */
  const struct object *object;
  /* A loop that is never used again cannot be harmed, so the finding waits until it is. */
  const struct loop *harms;
  bool is_note;
  bool is_note_if_harmless; /* otherwise it is dropped then */
};

/* As add_occurrence, with the stack of the call or hazard that the event is about. */
struct finding *add_breach(struct checker *checker, const struct event *event,
                           struct breach breach);

static inline const struct object *handle_of(const struct call_span *call) {
  return apis[call->api].role == ROLE_REQUEST ? call->handle : call->object;
}

/* Whether the call found in the handle's memory what its init had put there. */
static inline bool is_intact(const struct call_span *call, const struct object *handle) {
  return call->operands.handle_type == handle->type &&
         (!handle->loop || call->operands.loop == handle->loop->key);
}

bool is_blamed(const struct checker *checker, const struct object *object);

/* Adds the calls that made the object and that last gave it something to do. */
void add_history(struct finding *finding, const struct object *object);

/* "uv_timer_start was called on timer#1". */
void append_call_on(struct buffer *out, enum api api, const struct object *object);

/* For when the cause may be a free that went unseen. */
void append_unchecked_remark(struct buffer *out, const struct process *process);

/* Whether a handle or loop that was not seen being made was never made. */
bool saw_every_init(const struct checker *checker, const struct process *process);
