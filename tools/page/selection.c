/* Which parts of a long recording the page keeps: the slowest iterations, those with findings, and
 * the last ones. */
#include "findings/findings.h"
#include "page/page.h"
#include "recording/reader.h"

static const uint64_t SLOW_NS = 1000000;

static uint64_t end_of(const struct batch *batch) {
  uint64_t end = 0;
  for (const struct line *line = batch->lines; line < batch->lines + batch->count; line++)
    end = MAX(end, line->time + (line->type == LINE_WORK ? 0 : line->duration));
  return end;
}

static void see_batch(void *context, struct thread_lines *source, const struct batch *batch) {
  struct selection *selection = context;
  uint64_t worked = batch_work_time(batch, end_of(batch));
  selection->last_starts[selection->batches++ % COUNT_OF(selection->last_starts)] =
      batch->lines[0].time;
  for (size_t i = 0; i < SLOWEST_KEPT && worked >= SLOW_NS; i++) {
    uint64_t other = selection->slowest[i];
    selection->slowest[i] = MAX(worked, other);
    worked = MIN(worked, other);
  }
}

void selection_make(struct selection *selection, const char *recording) {
  struct model *model = model_new();
  struct findings *findings = findings_new(model, 0);
  struct lines *lines =
      lines_new(model, PAGE_LINES,
                (struct line_sink){.lines = see_batch, .folded = see_batch, .context = selection});
  read_recording(recording, model, READ_QUIETLY | READ_WITH_PROGRESS);
  const struct finding *finding = findings_sorted(findings);
  for (size_t i = 0; finding && i < MOMENTS_KEPT; i++, finding = finding->hh.next)
    selection->moments[i] = finding->time;
  append_findings_json(&selection->findings, findings);
  lines_free(lines);
  findings_free(findings);
  model_free(model);
}

enum worth selection_worth(const struct selection *selection, const struct batch *batch) {
  uint64_t start = batch->lines[0].time, end = end_of(batch);
  for (size_t i = 0; i < MOMENTS_KEPT && selection->moments[i]; i++)
    if (selection->moments[i] >= start && selection->moments[i] <= end)
      return WORTH_ANY_ROOM;
  for (size_t i = 0; i < COUNT_OF(selection->last_starts); i++)
    if (selection->last_starts[i] == start && !batch->is_folded)
      return WORTH_ANY_ROOM;
  uint64_t worked = batch_work_time(batch, end);
  if (worked >= SLOW_NS && worked >= selection->slowest[SLOWEST_KEPT / 4])
    return WORTH_ANY_ROOM;
  return worked >= SLOW_NS && worked >= selection->slowest[SLOWEST_KEPT - 1] ? WORTH_KEEPING
                                                                             : WORTH_LITTLE;
}
