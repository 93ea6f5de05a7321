/* The second reading: turns the chosen lines into steps, and each stretch between them into one. */
#include "findings/findings.h"
#include "page/parts.h"
#include "recording/reader.h"
#include "text/words.h"

/* A run with no more activity than this is short enough to show with nothing folded. */
enum { UNFOLDED_ACTIVITY = 200, RUNS_NESTED = 8 };

struct place_in_run {
  unsigned version;
  uv_run_mode mode;
  uint64_t iteration;
  int cursor;
  bool is_lead;
};

/* The lines since the thread's last step. */
struct gap {
  uint64_t lines, start, end;
  uint64_t iterations, first_iteration, last_iteration;
  uint64_t state_key; /* of the last of them that has one */
  bool has_news;      /* not all of them repeat earlier lines */
};

struct thread_steps {
  struct place_in_run runs[RUNS_NESTED];
  unsigned depth;
  uint64_t time;
  size_t next_moment;
  struct gap gap;
  bool has_steps;
  unsigned index; /* in the page's `threads`, once it has steps */
};

struct steps {
  struct page *page;
  struct selection selection;
  struct list threads, runs;
  struct buffer json, words, item;
  uint64_t count, left_out, folded;
};

static struct place_in_run *place_of(struct thread_steps *own) {
  return own->depth ? &own->runs[(own->depth - 1) % RUNS_NESTED] : NULL;
}

static void follow_run(struct thread_steps *own, const struct line *line) {
  if (line->type == LINE_RUN)
    own->runs[own->depth++ % RUNS_NESTED] =
        (struct place_in_run){.version = line->run.version, .mode = line->run.mode};
  struct place_in_run *place = place_of(own);
  if (place && line->type == LINE_ITERATION) {
    place->iteration = line->iteration.number;
    place->is_lead = line->iteration.is_lead;
  } else if (place && line->type == LINE_PHASE) {
    place->cursor = line->phase.cursor;
  }
}

static unsigned add_run(struct steps *steps, const struct place_in_run *place) {
  const struct order *order = order_of_libuv(place->version, place->mode);
  struct buffer *item = buffer_clear(&steps->item);
  json_begin_object(item, NULL);
  append_version(buffer_clear(&steps->words), place->version);
  json_buffer(item, "version", &steps->words);
  json_word(item, "mode", mode_name(place->mode));
  json_boolean(item, "lead", order->lead);
  json_boolean(item, "repeats", order->repeats);
  json_begin_array(item, "phases");
  for (int i = 0; i < order->count; i++)
    json_word(item, NULL,
              order->steps[i] == STEP_LATE_PENDING ? "pending again" : step_name(order->steps[i]));
  json_end_array(item);
  json_end_object(item);
  return list_add(&steps->runs, item);
}

static unsigned add_thread(struct steps *steps, const struct thread *thread) {
  enum lane_type type = thread->worker ? LANE_WORKER : LANE_LOOP;
  int lane = lane_of(steps->page, thread, type);
  struct buffer *item = buffer_clear(&steps->item), *name = buffer_clear(&steps->words);
  if (lane >= 0 && steps->page->lanes[lane].key)
    append(name, steps->page->lanes[lane].name);
  else
    append_thread(name, thread);
  json_begin_object(item, NULL);
  json_buffer(item, "name", name);
  json_int(item, "pid", thread->process->pid);
  json_int(item, "tid", thread->tid);
  if (lane >= 0)
    json_int(item, "lane", lane);
  json_end_object(item);
  return list_add(&steps->threads, item);
}

static void begin_step(struct steps *steps, struct thread_lines *source, const char *kind,
                       uint64_t time, uint64_t key) {
  struct thread_steps *own = source->data;
  const struct place_in_run *place = place_of(own);
  struct buffer *out = &steps->json;
  if (!own->has_steps)
    own->index = add_thread(steps, source->thread);
  own->has_steps = true;
  own->time = MAX(own->time, page_time(steps->page, time));
  steps->count++;
  json_new_line(out);
  json_begin_object(out, NULL);
  json_word(out, "kind", kind);
  json_uint(out, "time", own->time);
  json_uint(out, "thread", own->index);
  if (key)
    json_uint(out, "state", state_wanted(steps->page, key));
  if (place) {
    json_uint(out, "run", add_run(steps, place));
    json_uint(out, "iteration", place->iteration);
  }
}

static void describe_gap(struct buffer *out, const struct gap *gap) {
  if (gap->iterations > 1 && gap->last_iteration - gap->first_iteration + 1 == gap->iterations) {
    append(out, "iterations ");
    append_count(out, gap->first_iteration);
    append(out, " to ");
    append_count(out, gap->last_iteration);
  } else if (gap->iterations) {
    append_plural(out, gap->iterations, "iteration");
  } else {
    append_plural(out, gap->lines, "step");
  }
  append(out, gap->has_news ? ": left out" : ": like those above");
}

/* A thread with no step of its own gets none for its gap, since there may be millions of threads.
 */
static void end_gap(struct steps *steps, struct thread_lines *source, bool is_before_step) {
  struct thread_steps *own = source->data;
  struct gap gap = own->gap;
  own->gap = (struct gap){0};
  *(gap.has_news ? &steps->left_out : &steps->folded) += gap.lines;
  if (!gap.lines || !(own->has_steps || is_before_step))
    return;
  struct buffer *out = &steps->json;
  begin_step(steps, source, "gap", gap.start, gap.state_key);
  json_uint(out, "indent", 2);
  json_uint(out, "duration", gap.end - MIN(gap.end, gap.start));
  describe_gap(buffer_clear(&steps->words), &gap);
  json_buffer(out, "text", &steps->words);
  json_word(out, "why",
            gap.has_news ? "This stretch is left out to keep the page small. The handles and the "
                           "output are as they were at its end."
                         : "This stretch is like earlier steps, so it is folded into one. The "
                           "handles and the output are as they were at its end.");
  json_end_object(out);
}

static void add_to_gap(struct gap *gap, const struct batch *batch, const struct line *line) {
  if (!gap->lines++)
    gap->start = line->time;
  gap->end = line + 1 < batch->lines + batch->count ? line[1].time : end_of_batch(batch);
  gap->has_news |= !batch->is_folded;
  if (line->type == LINE_ITERATION && !line->iteration.is_lead) {
    gap->last_iteration = line->iteration.number;
    if (!gap->iterations++)
      gap->first_iteration = line->iteration.number;
  }
}

static const char *kind_of(const struct line *line) {
  static const char *const names[LINE_TYPE_COUNT] = {
      [LINE_RUN] = "run",     [LINE_RUN_END] = "return",    [LINE_ITERATION] = "iteration",
      [LINE_PHASE] = "phase", [LINE_CALLBACK] = "callback", [LINE_CALL] = "call",
      [LINE_POLL] = "poll",   [LINE_WORK] = "work",         [LINE_OUTPUT] = "output",
      [LINE_TASK] = "task"};
  return names[line->type] ? names[line->type] : "note";
}

static bool is_timed(const struct line *line) {
  if (line->type == LINE_CALL)
    return line->call.is_timed;
  return line->type == LINE_POLL || line->type == LINE_TASK ||
         (line->type == LINE_CALLBACK && line->function);
}

/* The code that runs. A task whose function is not known has only the line that scheduled it. */
static const struct code *code_of_line(const struct line *line) {
  bool is_task = line->type == LINE_TASK && line->function && line->function->file;
  return line->type == LINE_CALLBACK || is_task ? line->function : line->site;
}

static void append_step(struct steps *steps, struct thread_lines *source, const struct batch *batch,
                        const struct line *line) {
  const struct place_in_run *place = place_of(source->data);
  struct buffer *out = &steps->json;
  begin_step(steps, source, kind_of(line), line->time, state_key(source->thread, batch, line));
  json_uint(out, "indent", line->indent);
  if (place && line->step != STEP_NONE)
    json_int(out, "box", place->is_lead ? -1 : place->cursor);
  if (is_timed(line) && line->progress != PROGRESS_OPEN)
    json_uint(out, "duration", line->duration);
  append_source_place(out, steps->page, code_of_line(line));
  json_flag(out, "empty", line->type == LINE_PHASE && line->phase.is_inferred);
  json_flag(out, "waits", line->type == LINE_POLL && line->poll.timeout);
  json_flag(out, "bad", is_alarming(line));
  append_line(buffer_clear(&steps->words), batch, line, false);
  json_shortened(out, "text", &steps->words, TEXT_SHOWN);
  append_narration(buffer_clear(&steps->words), batch, line);
  json_shortened(out, "why", &steps->words, TEXT_SHOWN);
  json_end_object(out);
}

/* Finds the last line that has a state, among those that the gap has just taken. */
static void note_gap_state(struct thread_lines *source, const struct batch *batch, size_t end) {
  struct gap *gap = &((struct thread_steps *)source->data)->gap;
  uint64_t key = 0;
  for (size_t back = 1; !key && back <= MIN(gap->lines, end); back++)
    key = state_key(source->thread, batch, &batch->lines[end - back]);
  gap->state_key = key ? key : gap->state_key;
}

static void take_batch(void *context, struct thread_lines *source, const struct batch *batch) {
  struct steps *steps = context;
  struct thread_steps *own =
      source->data ? source->data : (source->data = NEW(struct thread_steps));
  bool has_steps = select_lines(&steps->selection, steps->page, source->thread, &own->next_moment,
                                batch, steps->count);
  for (size_t i = batch->sent; i < batch->count; i++) {
    const struct line *line = &batch->lines[i];
    bool is_kept = has_steps && steps->selection.keeps[i];
    if (is_kept) {
      note_gap_state(source, batch, i);
      end_gap(steps, source, true);
    }
    follow_run(own, line);
    if (!is_kept)
      add_to_gap(&own->gap, batch, line);
    else if (line->type != LINE_OUTPUT || steps->page->with_source)
      append_step(steps, source, batch, line);
    own->depth -= line->type == LINE_RUN_END && own->depth;
  }
  note_gap_state(source, batch, batch->count);
}

static void end_thread(void *context, struct thread_lines *source) {
  if (source->data)
    end_gap(context, source, false);
  free(source->data);
}

void steps_read(struct page *page, const char *recording) {
  struct steps steps = {.page = page};
  struct model *model = model_new();
  struct line_options options = {
      .timeless = true, .folds_alike = true, .unfolded = page->activity <= UNFOLDED_ACTIVITY};
  struct lines *lines = lines_new(
      model, options,
      (struct line_sink){
          .lines = take_batch, .folded = take_batch, .end = end_thread, .context = &steps});
  struct findings *findings = page->has_mistakes ? findings_new(model, 0) : NULL;
  read_recording(recording, model, READ_QUIETLY | READ_WITH_PROGRESS);
  lines_free(lines);
  if (findings)
    findings_free(findings);
  model_free(model);

  json_uint(&page->data, "stepsLeftOut", steps.left_out);
  json_uint(&page->data, "stepsFolded", steps.folded);
  list_finish(&steps.threads, &page->data, "threads");
  list_finish(&steps.runs, &page->data, "runs");
  move_to_array(&page->data, "steps", &steps.json);
  buffer_free(&steps.words);
  buffer_free(&steps.item);
  free(steps.selection.keeps);
}
