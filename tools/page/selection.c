/* Which lines become steps: the first ones that are no repeats, some errors after those, and the
 * lines around each moment. */
#include "page/parts.h"

enum { FIRST_STEPS = 2500, STEPS_WITH_ERRORS = 3500, WHOLE_BATCH = 80, LINES_AROUND = 25 };
enum { MOMENT_USES_MAX = 3 };

void add_moment(struct page *page, struct moment moment) {
  if (page->moment_count < MOMENTS_MAX)
    page->moments[page->moment_count++] = moment;
}

static int by_time(const void *a, const void *b) {
  const struct moment *left = a, *right = b;
  return (left->time > right->time) - (left->time < right->time);
}

void sort_moments(struct page *page) {
  qsort(page->moments, page->moment_count, sizeof *page->moments, by_time);
}

/* The batch in which a thread ends has no `end` of its own. */
uint64_t end_of_batch(const struct batch *batch) {
  const struct line *last = &batch->lines[batch->count - 1];
  return MAX(batch->end, last->time + (last->type == LINE_WORK ? 0 : last->duration));
}

static void keep_range(struct selection *selection, const struct batch *batch, bool *has_any,
                       size_t first, size_t end) {
  if (!*has_any) {
    selection->keeps = resize(selection->keeps, batch->count);
    memset(selection->keeps, 0, batch->count);
  }
  *has_any = true;
  for (size_t i = first; i < MIN(end, batch->count); i++)
    selection->keeps[i] = true;
}

static void keep_around(struct selection *selection, const struct batch *batch, bool *has_any,
                        size_t index) {
  size_t reach = batch->count <= WHOLE_BATCH ? WHOLE_BATCH : LINES_AROUND;
  keep_range(selection, batch, has_any, index - MIN(index, reach), index + reach);
}

static size_t line_at(const struct batch *batch, uint64_t time) {
  size_t index = batch->count - 1;
  while (index && batch->lines[index].time > time)
    index--;
  return index;
}

bool select_lines(struct selection *selection, struct page *page, const struct thread *thread,
                  size_t *next_moment, const struct batch *batch, uint64_t step_count) {
  bool has_any = false;
  if (!batch->is_folded && step_count < FIRST_STEPS)
    keep_range(selection, batch, &has_any, 0, batch->count);
  for (size_t i = 0;
       !has_any && !batch->is_folded && step_count < STEPS_WITH_ERRORS && i < batch->count; i++)
    if (is_alarming(&batch->lines[i]))
      keep_around(selection, batch, &has_any, i);

  uint64_t end = end_of_batch(batch);
  for (size_t i = *next_moment; i < page->moment_count && page->moments[i].time <= end; i++) {
    struct moment *moment = &page->moments[i];
    /* One iteration ends at the very time at which the next begins, so a moment at a batch's end
     * is offered to the next batch too. */
    bool is_inside = moment->time < end;
    if (is_inside)
      *next_moment = i + 1;
    if (moment->pid != thread->process->pid || moment->tid != thread->tid ||
        moment->uses >= MOMENT_USES_MAX || (batch->is_folded && !(moment->opens_fold && is_inside)))
      continue;
    moment->uses = is_inside ? MOMENT_USES_MAX : moment->uses + 1;
    keep_around(selection, batch, &has_any, line_at(batch, moment->time));
  }
  return has_any;
}
