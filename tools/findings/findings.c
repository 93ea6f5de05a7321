/* Groups occurrences into findings, finds the user's own line in each, and puts causes first. */
#include "event/owners.h"
#include "findings/internal.h"

#include <stdarg.h>

const char *const severity_names[SEVERITY_COUNT] = {"note", "warning", "error"};

struct findings *findings_new(struct model *model, uint64_t stall_ns) {
  struct findings *findings = NEW(struct findings);
  findings->model = model;
  findings->stall_ns = stall_ns;
  findings->checkers = allocate(check_table_count * sizeof(struct checker));
  unsigned rules = 0;
  for (size_t i = 0; i < check_table_count; i++) {
    const struct checks *checks = check_tables[i];
    struct checker *checker = &findings->checkers[i];
    *checker = (struct checker){findings, model, checks, .first_rule = rules,
                                .state = checks->state_size ? allocate(checks->state_size) : NULL};
    if (checks->uses_slot)
      checker->slot = model_add_view(model, checks->handlers, checker);
    else
      model_listen(model, checks->handlers, checker);
    if (checks->call_roles)
      model_narrow_calls(model, EVENT_CALL, checker, checks->call_roles);
    if (checks->call_end_roles)
      model_narrow_calls(model, EVENT_CALL_END, checker, checks->call_end_roles);
    rules += (unsigned)checks->rule_count;
  }
  return findings;
}

static void clear_details(struct finding *finding) {
  while (finding->related_count)
    free(finding->related[--finding->related_count].what);
  struct other_thread *other, *next;
  LL_FOREACH_SAFE (finding->other_threads, other, next) {
    free(other->what);
    free(other->stack);
    free(other);
  }
  finding->other_threads = NULL;
  free(finding->stack);
  buffer_clear(&finding->message);
}

static void free_finding(struct finding *finding) {
  clear_details(finding);
  buffer_free(&finding->message);
  buffer_free(&finding->explains);
  free(finding);
}

void discard_tentative(struct finding **table) {
  TABLE_DESTROY(*table, free_finding);
}

void findings_free(struct findings *findings) {
  for (struct checker *checker = findings->checkers;
       checker < findings->checkers + check_table_count; checker++) {
    if (checker->checks->free_state)
      checker->checks->free_state(checker->state);
    free(checker->state);
  }
  struct announcement *untold, *next;
  LL_FOREACH_SAFE (findings->announcements, untold, next)
    free(untold);
  discard_tentative(&findings->all);
  free(findings->checkers);
  free(findings);
}

uint64_t stall_limit(const struct checker *checker) {
  return checker->findings->stall_ns ? checker->findings->stall_ns : checker->model->stall_ns;
}

bool is_telling_frame(const struct code *frame) {
  return !(frame->flags & NAME_UVTRACE) && !frame->is_glue &&
         strncmp(frame->function, "Builtins_", 9) != 0 &&
         strcmp(frame->function, "(generated code)") != 0;
}

const struct code *users_site(const struct code *site, const struct stack *stack) {
  for (unsigned i = 0; !is_users(site) && stack && i < stack->count; i++) {
    const struct code *frame = stack->frames[i];
    if (is_users(frame) && frame->file && is_telling_frame(frame))
      return frame;
  }
  return site;
}

struct stack *copy_telling_frames(const struct stack *stack) {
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

uint64_t line_key(const struct code *code) {
  return code->file && code->line ? mix_bytes(code->line, code->file, strlen(code->file))
                                  : code->id;
}

static uint64_t site_key(const struct code *site, bool is_sampled) {
  if (!site)
    return 0;
  return is_sampled ? mix_bytes(0, site->function, strlen(site->function)) : line_key(site);
}

struct finding *add_tentative(struct checker *checker, struct finding **table,
                              const struct event *event, struct occurrence occurrence) {
  const struct rule *rule = occurrence.rule;
  const struct code *site = users_site(occurrence.site, occurrence.stack);
  /* How an installed program uses libuv is for its authors to judge. */
  bool is_note = occurrence.is_note || (!is_users(site) && !occurrence.concerns_hosts);
  enum severity severity = is_note ? SEVERITY_NOTE : rule->severity;

  struct finding *finding;
  uint64_t key =
      mix(mix(mix(0, (uintptr_t)rule), site_key(site, occurrence.is_sampled)), occurrence.group);
  KEY_FIND(*table, key, finding);
  if (finding) {
    finding->count += !occurrence.is_update;
    if (!outweighs(severity, occurrence.weight, finding))
      return NULL;
  } else {
    finding = NEW(struct finding);
    *finding = (struct finding){.key = key, .rule = rule, .count = 1};
    finding->position = checker->first_rule + (unsigned)(rule - checker->checks->rules);
    KEY_ADD(*table, finding);
  }
  clear_details(finding);
  finding->site = site;
  finding->severity = severity;
  finding->weight = occurrence.weight;
  finding->time = occurrence.time ? occurrence.time : event->time;
  finding->pid = event->thread->process->pid;
  finding->tid = event->thread->tid;
  finding->fix = occurrence.fix ? occurrence.fix : rule->fix;
  finding->stack = copy_telling_frames(occurrence.stack);
  return finding;
}

struct finding *add_occurrence(struct checker *checker, const struct event *event,
                               struct occurrence occurrence) {
  struct finding *finding = add_tentative(checker, &checker->findings->all, event, occurrence);
  if (finding && finding->count == 1 && !occurrence.is_update &&
      finding->rule->rank == RANK_CAUSE && finding->severity != SEVERITY_NOTE)
    announce_soon(checker->findings, event, finding);
  return finding;
}

void confirm_tentative(struct checker *checker, struct finding **table) {
  struct finding *finding, *next, *known;
  HASH_ITER (hh, *table, finding, next) {
    KEY_REMOVE(*table, finding);
    KEY_FIND(checker->findings->all, finding->key, known);
    if (known) {
      known->count += finding->count;
      free_finding(finding);
    } else {
      KEY_ADD(checker->findings->all, finding);
    }
  }
}

void add_related(struct finding *finding, const struct code *site, const char *what, ...) {
  if (!site || finding->related_count == RELATED_MAX)
    return;
  char words[256];
  va_list arguments;
  va_start(arguments, what);
  vsnprintf(words, sizeof words, what, arguments);
  va_end(arguments);
  finding->related[finding->related_count++] =
      (struct related){site, copy_text(words, strlen(words))};
}

struct finding *find_cause(struct checker *checker, const struct event *event, enum effect effect) {
  struct finding *cause = NULL;
  for (struct finding *finding = checker->findings->all; finding; finding = finding->hh.next) {
    if (!(finding->rule->effects & effect) || finding->pid != event->thread->process->pid)
      continue;
    /* A note at the user's line is known to be harmless. Any other is an installed program's. */
    if (finding->severity == SEVERITY_NOTE && is_users(finding->site))
      continue;
    if (!cause || finding->severity > cause->severity ||
        (finding->severity == cause->severity && finding->time < cause->time))
      cause = finding;
  }
  return cause;
}

void add_other_thread(struct finding *finding, int tid, const char *what,
                      const struct stack *stack) {
  struct other_thread *other;
  int count;
  LL_COUNT(finding->other_threads, other, count);
  if (count == RELATED_MAX)
    return;
  other = NEW(struct other_thread);
  *other = (struct other_thread){tid, copy_text(what, strlen(what)), copy_telling_frames(stack)};
  LL_APPEND(finding->other_threads, other);
}

const struct checker *checker_of(const struct checker *checker, const struct checks *checks) {
  const struct checker *other = checker->findings->checkers;
  while (other->checks != checks)
    other++;
  return other;
}

struct finding *add_occurrence_of(struct checker *checker, const struct event *event,
                                  const char *code, struct occurrence occurrence) {
  for (struct checker *owner = checker->findings->checkers;; owner++) {
    for (size_t i = 0; i < owner->checks->rule_count; i++) {
      occurrence.rule = &owner->checks->rules[i];
      if (strcmp(occurrence.rule->code, code) == 0)
        return add_occurrence(owner, event, occurrence);
    }
  }
}

struct buffer *begin_explanation(struct finding *cause) {
  cause->severity = SEVERITY_ERROR;
  append(&cause->explains, cause->explains.length ? " It also explains " : "This explains ");
  return &cause->explains;
}

static int compare(uint64_t a, uint64_t b) {
  return (a > b) - (a < b);
}

enum { FIRST_RANK = 2 };

/* Notes come last, whatever their rule. */
static unsigned standing(const struct finding *finding) {
  if (finding->severity == SEVERITY_NOTE)
    return 0;
  if (finding->rule->is_latent)
    return 1;
  return FIRST_RANK + (finding->explains.length ? RANK_CAUSE : finding->rule->rank);
}

/* Each kind comes once before any is repeated, but a list stays together. */
static unsigned round_of(const struct finding *finding) {
  return finding->rule->is_list ? 0 : finding->repeat;
}

static int causes_first(const struct finding *a, const struct finding *b) {
  if (standing(a) != standing(b))
    return compare(standing(b), standing(a));
  if (a->severity != b->severity)
    return compare(b->severity, a->severity);
  if (standing(a) > FIRST_RANK + RANK_SYMPTOM)
    return compare(a->time, b->time);
  if (is_users(a->site) != is_users(b->site))
    return is_users(a->site) ? -1 : 1;
  if (round_of(a) != round_of(b))
    return compare(round_of(a), round_of(b));
  return a->position != b->position ? compare(a->position, b->position)
                                    : compare(b->weight, a->weight);
}

const struct finding *findings_sorted(struct findings *findings) {
  unsigned *counts = NULL;
  size_t capacity = 0;
  for (struct finding *finding = findings->all; finding; finding = finding->hh.next)
    finding->repeat = 0;
  HASH_SORT(findings->all, causes_first);
  for (struct finding *finding = findings->all; finding; finding = finding->hh.next)
    finding->repeat = (*ITEM_AT(counts, capacity, finding->position))++;
  free(counts);
  HASH_SORT(findings->all, causes_first);
  return findings->all;
}

bool findings_reach(const struct findings *findings, enum severity severity) {
  const struct finding *finding = findings->all;
  while (finding && finding->severity < severity)
    finding = finding->hh.next;
  return finding != NULL;
}
