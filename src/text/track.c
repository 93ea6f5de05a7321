/* Holds a thread's batches back while they repeat, and folds them. */
#include "text/track.h"

enum { ALL_PERIODS = (1 << FOLD_PERIOD_MAX) - 1 };

/* "Much slower" is both by this factor and this long. */
static const uint64_t SLOW_FACTOR = 10, SLOW_NS = 1000000, SLOW_WAIT_NS = 10000000;

static struct batch *take_batch(struct track *track) {
  struct batch *batch = track->spare;
  if (batch)
    track->spare = batch->next;
  else
    batch = NEW(struct batch);
  batch->count = batch->sent = batch->text.length = 0;
  batch->iterations = 0;
  batch->waited = 0;
  batch->is_whole_run = batch->has_requests = batch->is_folded = false;
  batch->is_foldable = true;
  return batch;
}

struct track *track_new(struct lines *lines, struct thread *thread) {
  struct track *track = NEW(struct track);
  track->thread = thread;
  track->batch = take_batch(track);
  DL_APPEND(lines->tracks, track);
  return track;
}

static uint64_t hash_of(const struct batch *batch) {
  return batch->lines[batch->count - 1].hash;
}

static void remember(struct track *track, struct batch *batch) {
  if (track->recent[FOLD_PERIOD_MAX - 1])
    LL_PREPEND(track->spare, track->recent[FOLD_PERIOD_MAX - 1]);
  memmove((void *)&track->recent[1], (void *)track->recent, sizeof track->recent - sizeof batch);
  track->recent[0] = batch;
}

/* The batch `back` places before the current one, or NULL. */
static struct batch *earlier(const struct track *track, unsigned back) {
  return back <= track->held_count ? track->held[track->held_count - back]
                                   : track->recent[back - track->held_count - 1];
}

bool track_may_repeat(const struct track *track) {
  const struct batch *batch = track->batch;
  for (unsigned back = 1; !batch->sent && batch->count && back <= FOLD_PERIOD_MAX; back++) {
    const struct batch *other = earlier(track, back);
    if (other && other->count >= batch->count &&
        other->lines[batch->count - 1].hash == hash_of(batch))
      return true;
  }
  return false;
}

void track_mark_unsent(struct lines *lines, struct track *track) {
  if (!track->prev_unsent && !lines->options.timeless)
    DL_APPEND2(lines->unsent, track, prev_unsent, next_unsent);
}

static void unmark_unsent(struct lines *lines, struct track *track) {
  if (track->prev_unsent)
    DL_DELETE2(lines->unsent, track, prev_unsent, next_unsent);
  track->prev_unsent = NULL;
}

/* A cause comes before its effect on another thread. A thread that is only repeating itself, or
 * has nothing to tell but that it waits, is left alone. */
static bool has_news_before(const struct track *track, uint64_t time) {
  const struct batch *batch = track->batch;
  if (track->held_count || track->fold.count || track_may_repeat(track))
    return false;
  for (size_t i = batch->sent; i < batch->count && batch->lines[i].time < time; i++)
    if (batch->lines[i].type != LINE_PHASE && batch->lines[i].type != LINE_ITERATION)
      return true;
  return false;
}

static void send_batch(struct lines *lines, struct track *track, struct batch *batch) {
  if (batch->sent == batch->count)
    return;
  lines->sink.lines(lines->sink.context, track, batch);
  batch->sent = batch->count;
}

static void send_others_first(struct lines *lines, struct track *track) {
  struct batch *batch = track->batch;
  struct track *other, *next;
  unmark_unsent(lines, track);
  DL_FOREACH_SAFE2(lines->unsent, other, next, next_unsent) {
    if (batch->count > batch->sent && has_news_before(other, batch->lines[batch->sent].time)) {
      send_batch(lines, other, other->batch);
      unmark_unsent(lines, other);
    }
  }
}

static uint64_t worked(const struct batch *batch) {
  uint64_t elapsed = batch->end - batch->start;
  return elapsed - MIN(elapsed, batch->waited);
}

static bool is_much_slower(uint64_t duration, uint64_t usual) {
  return duration >= SLOW_NS && duration / SLOW_FACTOR >= usual;
}

static void note_if_slow(struct fold *fold, const struct batch *batch) {
  struct slow slow = {batch->iteration, worked(batch)};
  if (is_much_slower(slow.duration, batch->usual[0])) {
    for (size_t i = 0; i < batch->count; i++)
      if (batch->lines[i].type == LINE_CALLBACK && batch->lines[i].duration > slow.duration / 2)
        slow.callback = batch->lines[i].callback;
  } else if (batch->waited >= SLOW_WAIT_NS && is_much_slower(batch->waited, batch->usual[1])) {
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
static void absorb(struct lines *lines, struct track *track, unsigned count) {
  struct fold *fold = &track->fold;
  for (unsigned i = 0; i < count; i++) {
    struct batch *batch = track->held[i];
    if (!fold->count)
      *fold = (struct fold){.first = batch->iteration,
                            .start = batch->start,
                            .period = (unsigned)__builtin_ctz(track->periods) + 1,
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
      lines->sink.folded(lines->sink.context, track, batch);
    remember(track, batch);
  }
  track->held_count -= count;
  memmove((void *)track->held, (void *)&track->held[count], track->held_count * sizeof(void *));
}

static unsigned whole_cycles(const struct track *track) {
  return track->held_count - track->held_count % ((unsigned)__builtin_ctz(track->periods) + 1);
}

static void end_fold(struct lines *lines, struct track *track) {
  if (track->held_count && (track->fold.count || whole_cycles(track) >= 2))
    absorb(lines, track, whole_cycles(track));
  if (track->fold.count && lines->sink.fold)
    lines->sink.fold(lines->sink.context, track, &track->fold);
  track->fold.count = 0;
  for (unsigned i = 0; i < track->held_count; i++) {
    send_batch(lines, track, track->held[i]);
    remember(track, track->held[i]);
  }
  track->held_count = 0;
}

void track_flush(struct lines *lines, struct track *track) {
  send_others_first(lines, track);
  end_fold(lines, track);
  send_batch(lines, track, track->batch);
}

/* Which of the `periods` the current batch repeats with. A stall is never a repeat of an
 * iteration that had none. */
static unsigned find_periods(const struct lines *lines, struct track *track, unsigned periods) {
  struct batch *batch = track->batch;
  if (batch->sent || !batch->is_foldable || batch->iterations != 1 || lines->options.unfolded)
    return 0;
  for (unsigned back = 1; back <= FOLD_PERIOD_MAX; back++) {
    const struct batch *other = earlier(track, back);
    if (!other || hash_of(other) != hash_of(batch))
      periods &= ~(1U << (back - 1));
  }
  if (!periods)
    return 0;
  /* What is usual follows a lasting change, by doubling, but not a single slow iteration. */
  const struct batch *model = earlier(track, (unsigned)__builtin_ctz(periods) + 1);
  for (int i = 0; i < 2; i++)
    batch->usual[i] = MIN(batch->usual[i], 2 * model->usual[i] + 1000);
  bool stalls =
      worked(batch) >= lines->model->stall_ns && is_much_slower(worked(batch), model->usual[0]);
  return stalls && !lines->options.timeless ? 0 : periods;
}

void track_cut(struct lines *lines, struct track *track) {
  struct batch *batch = track->batch;
  if (!batch->count) {
    LL_PREPEND(track->spare, batch);
    track->batch = take_batch(track);
    return;
  }
  batch->start = batch->lines[0].time;
  batch->end = lines->model->time;
  batch->usual[0] = worked(batch);
  batch->usual[1] = batch->waited;

  bool is_folding = track->held_count || track->fold.count;
  unsigned periods = find_periods(lines, track, is_folding ? track->periods : ALL_PERIODS);
  if (!periods && is_folding) {
    end_fold(lines, track);
    periods = find_periods(lines, track, ALL_PERIODS);
  }
  if (periods) {
    track->periods = periods;
    track->held[track->held_count++] = batch;
    if (track->held_count == COUNT_OF(track->held))
      absorb(lines, track, whole_cycles(track));
  } else {
    track_flush(lines, track);
    remember(track, batch);
  }
  track->batch = take_batch(track);
}

static void free_batch(struct batch *batch) {
  if (!batch)
    return;
  buffer_free(&batch->text);
  free(batch->lines);
  free(batch);
}

void track_end(struct lines *lines, struct track *track) {
  track_flush(lines, track);
  if (lines->sink.end)
    lines->sink.end(lines->sink.context, track);
  DL_DELETE(lines->tracks, track);
  free_batch(track->batch);
  for (size_t i = 0; i < FOLD_PERIOD_MAX; i++)
    free_batch(track->recent[i]);
  for (struct batch *batch = track->spare, *next; batch; batch = next) {
    next = batch->next;
    free_batch(batch);
  }
  free(track);
}

const struct fold *lines_open_fold(const struct lines *lines) {
  const struct fold *oldest = NULL;
  for (const struct track *track = lines->tracks; track; track = track->next)
    if (track->fold.count && (!oldest || track->fold.start < oldest->start))
      oldest = &track->fold;
  return oldest;
}
