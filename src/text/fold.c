/* Holds a thread's batches back while they repeat, and folds them. */
#include "text/fold.h"

enum { ALL_PERIODS = (1 << FOLD_PERIOD_MAX) - 1 };

/* "Much slower" is both by this factor and this long. */
static const uint64_t SLOW_FACTOR = 10, SLOW_NS = 1000000, SLOW_WAIT_NS = 10000000;

static struct batch *take_batch(struct thread_lines *own) {
  struct batch *batch = own->spare;
  if (batch)
    own->spare = batch->next;
  else
    batch = NEW(struct batch);
  batch->count = batch->sent = batch->text.length = 0;
  batch->iterations = 0;
  batch->waited = 0;
  batch->is_whole_run = batch->has_requests = batch->is_folded = false;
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

/* The batch `back` places before the current one, or NULL. */
static struct batch *earlier(const struct thread_lines *own, unsigned back) {
  return back <= own->held_count ? own->held[own->held_count - back]
                                 : own->recent[back - own->held_count - 1];
}

bool batch_may_repeat(const struct thread_lines *own) {
  const struct batch *batch = own->batch;
  for (unsigned back = 1; !batch->sent && batch->count && back <= FOLD_PERIOD_MAX; back++) {
    const struct batch *other = earlier(own, back);
    if (other && other->count >= batch->count &&
        other->lines[batch->count - 1].hash == hash_of(batch))
      return true;
  }
  return false;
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

static bool is_much_slower(uint64_t duration, uint64_t usual) {
  return duration >= SLOW_NS && duration / SLOW_FACTOR >= usual;
}

static void note_if_slow(struct fold *fold, const struct batch *batch) {
  struct slow slow = {batch->iteration, worked(batch)};
  if (is_much_slower(slow.duration, batch->usual_work)) {
    for (size_t i = 0; i < batch->count; i++)
      if (batch->lines[i].type == LINE_CALLBACK && batch->lines[i].duration > slow.duration / 2)
        slow.callback = batch->lines[i].function;
  } else if (batch->waited >= SLOW_WAIT_NS && is_much_slower(batch->waited, batch->usual_wait)) {
    slow = (struct slow){batch->iteration, batch->waited, .waited = true};
  } else {
    return;
  }
  fold->slow_count++;
  for (size_t i = 0; i < FOLD_SLOW_MAX; i++) {
    if (slow.duration > fold->slow[i].duration) {
      struct slow displaced = fold->slow[i];
      fold->slow[i] = slow;
      slow = displaced;
    }
  }
}

/* Moves the first `count` held batches into the fold. */
static void absorb(struct lines *lines, struct thread_lines *own, unsigned count) {
  struct fold *fold = &own->fold;
  for (unsigned i = 0; i < count; i++) {
    struct batch *batch = own->held[i];
    if (!fold->count)
      *fold = (struct fold){.first = batch->iteration,
                            .start = batch->start,
                            .period = (unsigned)__builtin_ctz(own->periods) + 1,
                            .indent = batch->lines[0].indent,
                            .is_whole_runs = batch->is_whole_run};
    batch->is_folded = true;
    fold->count++;
    fold->last = batch->iteration;
    fold->end = batch->end;
    fold->has_requests |= batch->has_requests;
    if (!lines->options.timeless)
      note_if_slow(fold, batch);
    if (lines->sink.folded)
      lines->sink.folded(lines->sink.context, own, batch);
    remember(own, batch);
  }
  own->held_count -= count;
  memmove((void *)own->held, (void *)&own->held[count], own->held_count * sizeof(void *));
}

static unsigned whole_cycles(const struct thread_lines *own) {
  return own->held_count - own->held_count % ((unsigned)__builtin_ctz(own->periods) + 1);
}

static void end_fold(struct lines *lines, struct thread_lines *own) {
  if (own->held_count && (own->fold.count || whole_cycles(own) >= 2))
    absorb(lines, own, whole_cycles(own));
  if (own->fold.count && lines->sink.fold)
    lines->sink.fold(lines->sink.context, own, &own->fold);
  own->fold.count = 0;
  for (unsigned i = 0; i < own->held_count; i++) {
    send_batch(lines, own, own->held[i]);
    remember(own, own->held[i]);
  }
  own->held_count = 0;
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

void batch_finish(struct lines *lines, struct thread_lines *own) {
  struct batch *batch = own->batch;
  if (!batch->count) {
    LL_PREPEND(own->spare, batch);
    own->batch = take_batch(own);
    return;
  }
  batch->start = batch->lines[0].time;
  batch->end = lines->model->time;
  batch->usual_work = worked(batch);
  batch->usual_wait = batch->waited;

  bool is_folding = own->held_count || own->fold.count;
  unsigned periods = find_periods(lines, own, is_folding ? own->periods : ALL_PERIODS);
  if (!periods && is_folding) {
    end_fold(lines, own);
    periods = find_periods(lines, own, ALL_PERIODS);
  }
  if (periods) {
    own->periods = periods;
    own->held[own->held_count++] = batch;
    if (own->held_count == COUNT_OF(own->held))
      absorb(lines, own, whole_cycles(own));
  } else {
    thread_lines_flush(lines, own);
    remember(own, batch);
  }
  own->batch = take_batch(own);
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
