/* Holds a thread's batches back while they repeat, and folds them. */
#include "text/fold.h"

#include "text/shapes.h"

enum { ALL_PERIODS = (1 << FOLD_PERIOD_MAX) - 1 };

/* Until this many familiar lines have been printed, only exact repeats fold. So a short trace
 * stays whole. */
enum { FAMILIAR_LINES_PRINTED = 48 };

static struct batch *take_batch(struct thread_lines *own) {
  struct batch *batch = own->spare;
  if (batch)
    own->spare = batch->next;
  else
    batch = NEW(struct batch);
  batch->count = batch->sent = batch->text.length = 0;
  batch->iterations = 0;
  batch->waited = 0;
  batch->is_job = batch->is_whole_run = batch->has_requests = batch->is_folded = false;
  batch->is_foldable = true;
  return batch;
}

struct thread_lines *thread_lines_new(struct lines *lines, const struct thread *thread) {
  struct thread_lines *own = NEW(struct thread_lines);
  own->thread = thread;
  own->batch = take_batch(own);
  DL_APPEND(lines->threads, own);
  return own;
}

static uint64_t hash_of(const struct batch *batch) {
  return batch->lines[batch->count - 1].hash;
}

static void remember(struct thread_lines *own, struct batch *batch) {
  if (own->recent[FOLD_PERIOD_MAX - 1])
    LL_PREPEND(own->spare, own->recent[FOLD_PERIOD_MAX - 1]);
  memmove((void *)&own->recent[1], (void *)own->recent, sizeof own->recent - sizeof batch);
  own->recent[0] = batch;
}

/* It stays among the recent ones. */
static struct batch *take_oldest_held(struct thread_lines *own) {
  struct batch *batch = own->held[0];
  memmove((void *)own->held, (void *)&own->held[1], --own->held_count * sizeof(void *));
  remember(own, batch);
  return batch;
}

/* The batch `back` places before the current one, or NULL. */
static struct batch *earlier(const struct thread_lines *own, unsigned back) {
  return back <= own->held_count ? own->held[own->held_count - back]
                                 : own->recent[back - own->held_count - 1];
}

static bool batch_may_repeat(const struct thread_lines *own) {
  const struct batch *batch = own->batch;
  for (unsigned back = 1; !batch->sent && batch->count && back <= FOLD_PERIOD_MAX; back++) {
    const struct batch *other = earlier(own, back);
    if (other && other->count >= batch->count &&
        other->lines[batch->count - 1].hash == hash_of(batch))
      return true;
  }
  return false;
}

static bool folds_familiar(const struct lines *lines) {
  return lines->familiar_lines >= FAMILIAR_LINES_PRINTED;
}

bool batch_may_fold(struct lines *lines, const struct thread_lines *own) {
  const struct batch *batch = own->batch;
  return batch_may_repeat(own) ||
         (folds_familiar(lines) && !batch->sent && batch->iterations &&
          shape_is_known(lines->known, batch, &batch->lines[batch->count - 1]));
}

void thread_lines_mark_unsent(struct lines *lines, struct thread_lines *own) {
  if (!own->prev_unsent && !lines->options.timeless)
    DL_APPEND2(lines->unsent, own, prev_unsent, next_unsent);
}

static void unmark_unsent(struct lines *lines, struct thread_lines *own) {
  if (own->prev_unsent)
    DL_DELETE2(lines->unsent, own, prev_unsent, next_unsent);
  own->prev_unsent = NULL;
}

/* Whether this thread has lines from before `time` that must be printed first, since they may be
 * the cause of what another thread did then. Repeats and mere headings can wait. */
static bool has_news_before(const struct thread_lines *own, uint64_t time) {
  const struct batch *batch = own->batch;
  if (own->held_count || own->fold.count || batch_may_repeat(own))
    return false;
  for (size_t i = batch->sent; i < batch->count && batch->lines[i].time < time; i++)
    if (batch->lines[i].type != LINE_PHASE && batch->lines[i].type != LINE_ITERATION)
      return true;
  return false;
}

static void send_batch(struct lines *lines, struct thread_lines *own, struct batch *batch) {
  if (batch->sent == batch->count)
    return;
  if (batch == own->batch)
    fold_like_lines(lines, own);
  lines->sink.lines(lines->sink.context, own, batch);
  batch->sent = batch->count;
}

static void send_others_first(struct lines *lines, struct thread_lines *own) {
  struct batch *batch = own->batch;
  struct thread_lines *other, *next;
  unmark_unsent(lines, own);
  DL_FOREACH_SAFE2(lines->unsent, other, next, next_unsent) {
    if (batch->count > batch->sent && has_news_before(other, batch->lines[batch->sent].time)) {
      send_batch(lines, other, other->batch);
      unmark_unsent(lines, other);
    }
  }
}

static uint64_t worked(const struct batch *batch) {
  return batch_work_time(batch, batch->end);
}

static unsigned period_of(const struct thread_lines *own) {
  return own->periods ? (unsigned)__builtin_ctz(own->periods) + 1 : 0;
}

/* Batches that are only alike are measured against the average of their fold. */
static void count_like_batch(struct fold *fold, struct batch *batch) {
  tally_add(&fold->tallies, batch);
  fold->work_time += worked(batch);
  batch->usual_work = fold->work_time / fold->count;
  batch->usual_wait = UINT64_MAX; /* the wait depends on what else there was to do */
}

/* Moves the first `count` held batches into the fold. */
static void absorb(struct lines *lines, struct thread_lines *own, unsigned count) {
  struct fold *fold = &own->fold;
  for (; count > 0; count--) {
    struct batch *batch = take_oldest_held(own);
    if (!fold->count)
      *fold = (struct fold){.first = batch->iteration,
                            .start = batch->start,
                            .period = period_of(own),
                            .indent = batch->lines[0].indent,
                            .is_whole_runs = batch->is_whole_run,
                            .is_jobs = batch->is_job};
    batch->is_folded = true;
    fold->count++;
    fold->last = batch->iteration;
    fold->end = batch->end;
    fold->has_requests |= batch->has_requests;
    if (!fold->period)
      count_like_batch(fold, batch);
    if (!lines->options.timeless && !batch->is_job)
      note_if_slow(fold, batch);
    if (lines->sink.folded)
      lines->sink.folded(lines->sink.context, own, batch);
  }
}

static unsigned whole_cycles(const struct thread_lines *own) {
  return own->held_count - own->held_count % MAX(period_of(own), 1);
}

static void end_fold(struct lines *lines, struct thread_lines *own) {
  if (own->held_count && (own->fold.count || whole_cycles(own) >= 2))
    absorb(lines, own, whole_cycles(own));
  tally_sort(&own->fold.tallies);
  if (own->fold.count && lines->sink.fold)
    lines->sink.fold(lines->sink.context, own, &own->fold);
  tally_free(&own->fold.tallies);
  own->fold.count = 0;
  while (own->held_count)
    send_batch(lines, own, take_oldest_held(own));
}

void thread_lines_flush(struct lines *lines, struct thread_lines *own) {
  send_others_first(lines, own);
  end_fold(lines, own);
  send_batch(lines, own, own->batch);
}

/* Which of the `periods` the current batch repeats with. A stall is never a repeat of an
 * iteration that had none. */
static unsigned find_periods(const struct lines *lines, struct thread_lines *own,
                             unsigned periods) {
  struct batch *batch = own->batch;
  if (batch->sent || !batch->is_foldable || batch->iterations != 1 || lines->options.unfolded)
    return 0;
  for (unsigned back = 1; back <= FOLD_PERIOD_MAX; back++) {
    const struct batch *other = earlier(own, back);
    if (!other || hash_of(other) != hash_of(batch))
      periods &= ~(1U << (back - 1));
  }
  if (!periods)
    return 0;
  /* The usual time can at most double from one repeat to the next. So it follows a lasting change,
   * and a single slow iteration still stands out. */
  const struct batch *like = earlier(own, (unsigned)__builtin_ctz(periods) + 1);
  batch->usual_work = MIN(batch->usual_work, 2 * like->usual_work + 1000);
  batch->usual_wait = MIN(batch->usual_wait, 2 * like->usual_wait + 1000);
  bool stalls =
      worked(batch) >= lines->model->stall_ns && is_much_slower(worked(batch), like->usual_work);
  return stalls && !lines->options.timeless ? 0 : periods;
}

/* Whether the current batch has nothing new, and may go into a fold of its like. */
static bool is_only_familiar(struct lines *lines, struct thread_lines *own) {
  struct batch *batch = own->batch;
  if (!folds_by_shape(lines) || !(batch->is_job || batch->iterations == 1) ||
      !shapes_learn(lines->known, batch))
    return false;
  if (!folds_familiar(lines)) {
    lines->familiar_lines += batch->count;
    return false;
  }
  bool stalls = !batch->is_job && worked(batch) >= lines->model->stall_ns;
  return !batch->sent && batch->is_foldable && !stalls && tally_has_room(own->fold.tallies, batch);
}

/* Ends the fold that there is, unless the current batch goes on with it. A fold of exact repeats
 * says more, so that is tried first; but once a fold of like batches has begun, it takes them too.
 */
static bool joins_fold(struct lines *lines, struct thread_lines *own) {
  bool is_folding = own->held_count || own->fold.count;
  if (is_folding && !own->periods)
    return is_only_familiar(lines, own);
  unsigned periods = find_periods(lines, own, is_folding ? own->periods : ALL_PERIODS);
  if (!periods && is_folding) {
    lines->familiar_lines += folds_by_shape(lines); /* for the fold's own line */
    end_fold(lines, own);
    periods = folds_familiar(lines) ? 0 : find_periods(lines, own, ALL_PERIODS);
  }
  own->periods = periods;
  return periods || is_only_familiar(lines, own);
}

void batch_finish(struct lines *lines, struct thread_lines *own) {
  struct batch *batch = own->batch;
  if (!batch->count) {
    LL_PREPEND(own->spare, batch);
    own->batch = take_batch(own);
    return;
  }
  if (!own->spare) /* now, because memory must not run out while the batch has two owners */
    own->spare = NEW(struct batch);
  batch->start = batch->lines[0].time;
  batch->end = lines->model->time;
  batch->usual_work = worked(batch);
  batch->usual_wait = batch->waited;

  if (joins_fold(lines, own)) {
    own->held[own->held_count++] = batch;
    own->batch = take_batch(own);
    if (own->held_count == COUNT_OF(own->held) ||
        (!own->periods && own->fold.count + own->held_count > 1))
      absorb(lines, own, whole_cycles(own));
  } else {
    thread_lines_flush(lines, own);
    remember(own, batch);
    own->batch = take_batch(own);
  }
}

static void free_batch(struct batch *batch) {
  if (!batch)
    return;
  buffer_free(&batch->text);
  free(batch->lines);
  free(batch);
}

void thread_lines_end(struct lines *lines, struct thread_lines *own) {
  thread_lines_flush(lines, own);
  if (lines->sink.end)
    lines->sink.end(lines->sink.context, own);
  DL_DELETE(lines->threads, own);
  free_batch(own->batch);
  for (size_t i = 0; i < FOLD_PERIOD_MAX; i++)
    free_batch(own->recent[i]);
  for (struct batch *batch = own->spare, *next; batch; batch = next) {
    next = batch->next;
    free_batch(batch);
  }
  free(own);
}

const struct fold *lines_open_fold(const struct lines *lines) {
  const struct fold *oldest = NULL;
  for (const struct thread_lines *own = lines->threads; own; own = own->next)
    if (own->fold.count && (!oldest || own->fold.start < oldest->start))
      oldest = &own->fold;
  return oldest;
}
