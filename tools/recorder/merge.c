/* The recorder's second thread: puts all threads' records in order of time, names their code and
 * writes them. */
#include "recorder/internal.h"
#include "recorder/sample.h"
#include "recorder/scripts.h"
#include "recording/writer.h"

#include <errno.h>
#include <pthread.h>

enum { BACKLOG_MAX = 24 << 20, SOURCE_MAX = 1 << 20, SOURCE_CHUNK = 16 << 10 };

struct source {
  uint64_t key;
  UT_hash_handle hh;
};

/* Turns ticks into nanoseconds, for the collection that is being merged. */
struct tick_clock {
  struct moment anchor; /* the previous cut */
  uint64_t cut_ticks;
  double ns_per_tick;
};

struct merger {
  pthread_t thread;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  struct collection *collections;
  size_t backlog;
  sem_t *progress;

  struct file_writer *writer;
  struct placer *placer;
  struct namer *namer;
  struct scripts scripts;
  struct source *sources;
  struct chunk *chunks;
  struct tick_clock clock;
  uint64_t time;                                    /* of the last record written, in nanoseconds */
  uint64_t search, last_search_of_ring[RING_LIMIT]; /* these count calls of find_oldest */
  int pid, tid;                                     /* of the last record written */
  struct outcome outcome;
};

static bool find_script(void *context, int pid, uint64_t address, struct place *place) {
  return scripts_find(&((struct merger *)context)->scripts, pid, address, place);
}

/* The page shows the source as it was when the program ran. */
static void keep_source(void *context, const char *path) {
  struct merger *merger = context;
  struct source *source;
  struct buffer file = {0}, text = {0};
  uint64_t key = mix_bytes(0, path, strlen(path));
  KEY_FIND(merger->sources, key, source);
  if (source)
    return;
  source = NEW(struct source);
  source->key = key;
  KEY_ADD(merger->sources, source);
  for (size_t at = 0, size = read_file(path, &file, SOURCE_MAX) ? file.length : 0; at < size;
       at += SOURCE_CHUNK) {
    append_bytes(buffer_clear(&text), path, strlen(path) + 1);
    append_bytes(&text, file.data + at, MIN(SOURCE_CHUNK, size - at));
    writer_add_record(merger->writer,
                      &(struct record){.type = RECORD_SOURCE,
                                       .length = (uint16_t)text.length,
                                       .source.offset = at},
                      text.data);
  }
  buffer_free(&file);
  buffer_free(&text);
}

static struct record *head_of(const struct chunk *chunk) {
  return (struct record *)(void *)(chunk->data + chunk->at);
}

/* The traced program can overwrite its rings, so nothing in them is taken on trust. */
static inline bool has_record(const struct chunk *chunk) {
  const struct record *record = head_of(chunk);
  return chunk->size - chunk->at >= RECORD_HEADER && record->type != RECORD_PAD &&
         record->type < RECORD_COUNT &&
         record_size(record->type, record->length) <= chunk->size - chunk->at;
}

static void merge_sample(struct merger *merger, struct record *record,
                         const struct sample *sample) {
  uint64_t addresses[STACK_MAX];
  bool is_for_profile = record->type == RECORD_SAMPLE;
  if (!sample->problem)
    script_stack_send_sample(
        sample->script, &merger->scripts, merger->namer,
        (struct record){.time = record->time, .sample.ns = is_for_profile ? record->sample.ns : 0});
  if (is_for_profile)
    return;
  size_t count = sample->problem ? 0 : sample_unwind(sample, merger->namer, addresses);
  count = script_stack_merge(sample->script, &merger->scripts, addresses, count);
  const char *problem = sample->problem ? sample->problem : "it could not be unwound";
  record->flags = (uint16_t)(sample->flags | (count ? 0 : STALL_NO_STACK));
  record->length = (uint16_t)(count ? count * sizeof *addresses : strlen(problem));
  namer_add_record(merger->namer, record, count ? (const char *)addresses : problem);
}

static void note_process(struct merger *merger, const struct record *record, const char *text) {
  struct outcome *outcome = &merger->outcome;
  bool begins = record->type == RECORD_PROCESS;
  outcome->saw_program |= begins;
  outcome->saw_libuv |= record->type == RECORD_LIBUV;
  if (record->type == RECORD_NOTICE && !*outcome->notice)
    snprintf(outcome->notice, sizeof outcome->notice, "%.*s", (int)record->length, text);
  if (begins || record->type == RECORD_EXIT || (record->type == RECORD_GONE && record->flags))
    scripts_forget(&merger->scripts, merger->pid);

  if (record->type == RECORD_GONE)
    merger->pid = -1; /* so that the next record selects its process in the namer again */
}

/* Times never go back, so a record that its thread published late gets the latest time so far. */
static inline uint64_t to_ns(const struct tick_clock *clock, uint64_t ticks, uint64_t latest) {
  int64_t elapsed = (int64_t)(MIN(ticks, clock->cut_ticks) - clock->anchor.ticks);
  uint64_t ns =
      clock->anchor.ns + (uint64_t)(int64_t)((double)MAX(elapsed, 0) * clock->ns_per_tick);
  return MAX(ns, latest);
}

/* Writes the common records that come next in one go, past the placer, and returns whether there
 * were any. That is nearly all of a busy program's. */
static bool merge_run(struct merger *merger, struct chunk *chunk, uint64_t bound) {
  const struct tick_clock clock = merger->clock;
  const struct namer *namer = merger->namer;
  struct record_run run = {head_of(chunk)};
  uint64_t time = merger->time, types = 0;
  char *at = chunk->data + chunk->at, *end = chunk->data + chunk->size;
  for (; run.count < RECORD_RUN_MAX && end - at >= RECORD_HEADER; run.count++) {
    struct record *record = (struct record *)(void *)at;
    unsigned type = record->type;
    if (!is_common_record(type) || record->length || record->time >= bound ||
        record_size(type, 0) > (size_t)(end - at) || !namer_try_common_record(namer, record))
      break;
    record->time = time = to_ns(&clock, record->time, time);
    types |= UINT64_C(1) << type;
    at += record_size(type, 0);
  }
  if (!run.count)
    return false;
  chunk->at = (size_t)(at - chunk->data);
  merger->time = time;
  merger->outcome.saw_call |= types >> RECORD_CALL & 1;
  placer_note_bypass(merger->placer, time, types >> RECORD_WAIT & 1);
  writer_add_run(merger->writer, run);
  return true;
}

/* Passes on the chunk's next record, and then those that are older than `bound`. */
static void merge_chunk(struct merger *merger, struct chunk *chunk, uint64_t bound) {
  if (chunk->pid != merger->pid || chunk->tid != merger->tid) {
    merger->pid = chunk->pid;
    merger->tid = chunk->tid;
    namer_select(merger->namer, chunk->pid);
    placer_add_record(merger->placer,
                      &(struct record){.type = RECORD_THREAD,
                                       .thread = {(uint64_t)chunk->pid, (uint64_t)chunk->tid}},
                      NULL);
  }
  do {
    if (placer_holds_nothing(merger->placer) && merge_run(merger, chunk, bound))
      continue;
    struct record *record = head_of(chunk);
    const char *text = (const char *)record + record_size(record->type, 0);
    chunk->at += record_size(record->type, record->length);
    record->time = merger->time = to_ns(&merger->clock, record->time, merger->time);
    merger->outcome.saw_call |= record->type == RECORD_CALL;
    if (chunk->sample)
      merge_sample(merger, record, chunk->sample);
    else if (record->type == RECORD_SCRIPT)
      scripts_add_record(&merger->scripts, chunk->pid, record, text);
    else
      namer_add_record(merger->namer, record, text);
    if (!is_common_record(record->type))
      note_process(merger, record, text);
  } while (has_record(chunk) && head_of(chunk)->time < bound);
}

/* Returns the chunk whose next record is the oldest, and lowers `bound` to the time of any other
 * chunk's next record. Of one ring's chunks only the first can be next. Frees used-up chunks. */
static struct chunk *find_oldest(struct merger *merger, uint64_t *bound) {
  struct chunk *oldest = NULL, *chunk, *next;
  merger->search++;
  DL_FOREACH_SAFE (merger->chunks, chunk, next) {
    if (!has_record(chunk)) {
      DL_DELETE(merger->chunks, chunk);
      sample_free(chunk->sample);
      free(chunk);
      continue;
    }
    if (chunk->ring >= 0 && merger->last_search_of_ring[chunk->ring] == merger->search)
      continue;
    if (chunk->ring >= 0)
      merger->last_search_of_ring[chunk->ring] = merger->search;
    uint64_t time = head_of(chunk)->time;
    if (!oldest || time < head_of(oldest)->time) {
      time = oldest ? head_of(oldest)->time : *bound;
      oldest = chunk;
    }
    *bound = MIN(*bound, time);
  }
  return oldest;
}

static void merge(struct merger *merger, struct collection *collection) {
  uint64_t cut = collection->is_last ? UINT64_MAX : collection->cut.ticks;
  for (int i = 0; i < 2; i++) {
    placer_add_piped(merger->placer, i, collection->piped[i].data, collection->piped[i].length);
    buffer_free(&collection->piped[i]);
  }
  DL_CONCAT(merger->chunks, collection->chunks);
  merger->clock.cut_ticks = collection->cut.ticks;
  if (collection->cut.ticks > merger->clock.anchor.ticks)
    merger->clock.ns_per_tick = (double)(collection->cut.ns - merger->clock.anchor.ns) /
                                (double)(collection->cut.ticks - merger->clock.anchor.ticks);
  for (;;) {
    uint64_t bound = cut;
    struct chunk *oldest = find_oldest(merger, &bound);
    if (!oldest || (head_of(oldest)->time >= cut && !collection->is_last))
      break;
    merge_chunk(merger, oldest, bound);
  }
  merger->clock.anchor = collection->cut;
}

static void *work(void *context) {
  enum { FLUSH_NS = 50000000, BUSY_SIZE = 64 << 10 };
  struct merger *merger = context;
  uint64_t flushed_at = 0;
  for (bool is_last = false; !is_last;) {
    pthread_mutex_lock(&merger->lock);
    while (!merger->collections)
      pthread_cond_wait(&merger->changed, &merger->lock);
    struct collection *collection = merger->collections;
    pthread_mutex_unlock(&merger->lock);

    is_last = collection->is_last;
    merge(merger, collection);
    uint64_t placed_until = placer_catch_up(merger->placer, collection->cut.ns);
    merger->outcome.missed_terminal = placer_missed_terminal(merger->placer);
    /* A busy program fills blocks fast enough by itself, and whole blocks cost less. */
    bool is_prompt = merger->progress || collection->size < BUSY_SIZE;
    if ((is_prompt && merger->time > flushed_at) || collection->cut.ns - flushed_at > FLUSH_NS) {
      flushed_at = collection->cut.ns;
      writer_flush(merger->writer, placed_until);
      if (merger->progress)
        sem_post(merger->progress);
    }

    pthread_mutex_lock(&merger->lock);
    DL_DELETE(merger->collections, collection);
    merger->backlog -= collection->size;
    pthread_cond_broadcast(&merger->changed);
    pthread_mutex_unlock(&merger->lock);
    free(collection);
  }
  return NULL;
}

struct merger *merger_start(struct file_writer *writer, struct moment origin, sem_t *progress,
                            struct placer_options output) {
  struct merger *merger = NEW(struct merger);
  merger->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  merger->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  merger->writer = writer;
  merger->clock.anchor = origin;
  merger->progress = progress;
  merger->placer = placer_new((struct record_sink){writer_add_record, writer}, output);
  merger->namer = namer_new((struct record_sink){placer_add_record, merger->placer},
                            (struct namer_hooks){find_script, keep_source, merger});
  errno = pthread_create(&merger->thread, NULL, work, merger);
  if (errno)
    fail("cannot start a thread: %m");
  return merger;
}

bool merger_is_behind(struct merger *merger) {
  pthread_mutex_lock(&merger->lock);
  bool is_behind = merger->backlog > BACKLOG_MAX;
  pthread_mutex_unlock(&merger->lock);
  return is_behind;
}

void merger_give(struct merger *merger, struct collection *collection) {
  pthread_mutex_lock(&merger->lock);
  DL_APPEND(merger->collections, collection);
  merger->backlog += collection->size;
  pthread_cond_broadcast(&merger->changed);
  pthread_mutex_unlock(&merger->lock);
}

const struct outcome *merger_wait(struct merger *merger) {
  pthread_mutex_lock(&merger->lock);
  while (merger->collections)
    pthread_cond_wait(&merger->changed, &merger->lock);
  pthread_mutex_unlock(&merger->lock);
  return &merger->outcome;
}

void merger_finish(struct merger *merger, struct moment end) {
  struct collection *collection = NEW(struct collection);
  *collection = (struct collection){.cut = end, .is_last = true};
  merger_give(merger, collection);
  pthread_join(merger->thread, NULL);
  placer_free(merger->placer);
  writer_close(merger->writer, merger->clock.anchor.ns);
  scripts_free(&merger->scripts);
  TABLE_DESTROY(merger->sources, free);
  namer_free(merger->namer);
  free(merger);
}
