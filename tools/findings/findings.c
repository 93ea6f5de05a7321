/* Groups occurrences into findings, and finds the user's own line in each. */
#include "findings/check.h"

#define X(id, code) code,
const char *const finding_codes[FINDING_COUNT] = {FINDING_MAP(X)};
#undef X

const char *const severity_names[SEVERITY_COUNT] = {"note", "warning", "error"};

struct findings *findings_new(struct model *model, uint64_t stall_ns) {
  struct findings *findings = NEW(struct findings);
  findings->model = model;
  findings->stall_ns = stall_ns;
  findings->timing_slot = model_add_view(model, timing_checks, findings);
  findings->lifetime_slot = model_add_view(model, lifetime_checks, findings);
  model_listen(model, queue_checks, findings);
  findings->misuse_slot = model_add_view(model, misuse_checks, findings);
  return findings;
}

static void free_finding(struct finding *finding) {
  buffer_free(&finding->message);
  free(finding->stack);
  free(finding);
}

void findings_discard(struct finding **table) {
  TABLE_DESTROY(*table, free_finding);
}

void findings_free(struct findings *findings) {
  findings_discard(&findings->all);
  free(findings);
}

bool is_telling_frame(const struct code *frame) {
  return !strstr(frame->module, "/libuvtrace") && strncmp(frame->function, "Builtins_", 9) != 0 &&
         strcmp(frame->function, "(generated code)") != 0;
}

/* Where a wrapper or a runtime made the call, the user's line is further up the stack. */
static const struct code *find_users_site(const struct occurrence *occurrence) {
  for (unsigned i = 0;
       !is_users(occurrence->site) && occurrence->stack && i < occurrence->stack->count; i++) {
    const struct code *frame = occurrence->stack->frames[i];
    if (is_users(frame) && frame->file && is_telling_frame(frame))
      return frame;
  }
  return occurrence->site;
}

static struct stack *copy_stack(const struct stack *stack) {
  if (!stack)
    return NULL;
  struct stack *copy = allocate(sizeof *copy + stack->count * sizeof(struct code *));
  for (unsigned i = 0; i < stack->count; i++)
    if (is_telling_frame(stack->frames[i]))
      copy->frames[copy->count++] = stack->frames[i];
  return copy;
}

static bool outweighs(enum severity severity, uint64_t weight, const struct finding *finding) {
  return severity != finding->severity ? severity > finding->severity : weight > finding->weight;
}

struct finding *add_occurrence_to(struct finding **table, const struct event *event,
                                  struct occurrence occurrence) {
  const struct code *site = find_users_site(&occurrence);
  /* How an installed program uses libuv is for its authors to judge. */
  if (!is_users(site) && !occurrence.concerns_hosts)
    occurrence.severity = SEVERITY_NOTE;

  struct finding *finding;
  uint64_t key = mix(mix(mix(0, occurrence.code), site ? site->id : 0), occurrence.group);
  KEY_FIND(*table, key, finding);
  if (finding) {
    finding->count += !occurrence.is_update;
    if (!outweighs(occurrence.severity, occurrence.weight, finding))
      return NULL;
  } else {
    finding = NEW(struct finding);
    *finding = (struct finding){.key = key, .code = occurrence.code, .count = 1, .site = site};
    KEY_ADD(*table, finding);
  }
  finding->severity = occurrence.severity;
  finding->weight = occurrence.weight;
  finding->time = occurrence.time ? occurrence.time : event->time;
  finding->pid = event->thread->process->pid;
  finding->tid = event->thread->tid;
  finding->fix = occurrence.fix;
  free(finding->stack);
  finding->stack = copy_stack(occurrence.stack);
  buffer_clear(&finding->message);
  return finding;
}

void findings_merge(struct findings *findings, struct finding **table) {
  struct finding *finding, *next, *known;
  HASH_ITER (hh, *table, finding, next) {
    HASH_DEL(*table, finding);
    KEY_FIND(findings->all, finding->key, known);
    if (known) {
      known->count += finding->count;
      free_finding(finding);
    } else {
      KEY_ADD(findings->all, finding);
    }
  }
}

static int by_gravity(const struct finding *a, const struct finding *b) {
  if (a->severity != b->severity)
    return a->severity > b->severity ? -1 : 1;
  if (a->code != b->code)
    return a->code < b->code ? -1 : 1;
  return (a->weight < b->weight) - (a->weight > b->weight);
}

const struct finding *findings_sorted(struct findings *findings) {
  HASH_SORT(findings->all, by_gravity);
  return findings->all;
}
