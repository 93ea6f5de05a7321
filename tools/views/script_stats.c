/* Adds up a runtime's samples and pauses. */
#include "views/script_stats.h"

#include "model/runtime.h"

/* The user's innermost frame or, failing that, a package's. */
static const struct code *find_owner(const struct stack *stack) {
  const struct code *const *users = first_users_frame(stack);
  return users ? *users : first_package_frame(stack);
}

static uint64_t function_key(const struct code *line) {
  if (!line || !line->file)
    return 0;
  /* Functions with no name, which are in brackets, can be told apart only by their lines. */
  uint64_t key = *line->function == '(' ? mix(0, (uint64_t)line->line) : 0;
  return mix_bytes(mix_bytes(key, line->function, strlen(line->function)), line->file,
                   strlen(line->file));
}

static void on_sample(void *view, const struct event *event) {
  struct script_stats *stats = view;
  uint64_t ns = event->sample->stands_for;
  if (!ns || !event->thread->process->runtime)
    return;
  const struct code *line = find_owner(event->sample->stack);
  struct function_stats *function;
  KEY_FIND_OR_ADD(stats->functions, function_key(line), function);
  if (!function->line_lead)
    function->line = line;
  function->line_lead += function->line == line ? 1 : UINT64_MAX; /* a running majority vote */
  function->samples++;
  function->ns += ns;
  stats->sampled_ns += ns;
  stats->runtime = event->thread->process->runtime;
}

static void on_gc(void *view, const struct event *event) {
  histogram_add(&((struct script_stats *)view)->pauses, event->gc.duration);
}

void script_stats_listen(struct script_stats *stats, struct model *model) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_SAMPLE] = on_sample, [EVENT_GC] = on_gc};
  model_listen(model, handlers, stats);
}

static int by_time(const struct function_stats *a, const struct function_stats *b) {
  return (a->ns < b->ns) - (a->ns > b->ns);
}

void script_stats_sort(struct script_stats *stats) {
  HASH_SORT(stats->functions, by_time);
}

void script_stats_free(struct script_stats *stats) {
  TABLE_DESTROY(stats->functions, free);
}
