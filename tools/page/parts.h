/* What the parts of the page's exporter share. assets/types.js describes the data that they write.
 *
 * The exporter reads the recording three times, so that it never holds more than the page will:
 *   1. The survey adds up the whole run, and finds the moments that matter.
 *   2. The steps are the lines of the trace: the first ones, and those around the moments.
 *   3. The model is asked what is true at each step, and the timeline is filled in.
 * Only the second reading folds or leaves anything out, so what the others say stays true. */
#pragma once

#include "base/json.h"
#include "page/list.h"
#include "text/lines.h"

enum {
  LOOP_LANES_MAX = 24,
  WORKER_LANES_MAX = 32,
  /* Each worker's process may have a queue, and two lanes take the threads that have none. */
  LANES_MAX = LOOP_LANES_MAX + 2 * WORKER_LANES_MAX + 2,
  FINDINGS_LISTED = 60,
  SLOWEST_LISTED = 10,
  MOMENTS_MAX = 2 * FINDINGS_LISTED + SLOWEST_LISTED + 4 * LOOP_LANES_MAX,
  TEXT_SHOWN = 600,
};

enum lane_type { LANE_LOOP, LANE_QUEUE, LANE_WORKER };

/* A row of the timeline: a thread, or the queue of a process's pool. */
struct lane {
  uint64_t rank; /* the lanes with the highest are kept */
  uint64_t key;  /* from lane_key; 0 for the lane of all the others of its type */
  enum lane_type type;
  int pid, tid;
  unsigned process_number, number;
  char name[200];
  uint64_t busy, waiting, iterations;
  uint64_t first_iteration, last_iteration, last_run_end, last_output; /* when they came */
};

/* A time on a thread whose surroundings the page keeps. */
struct moment {
  uint64_t time;
  int pid, tid;
  bool opens_fold; /* it matters even if its iteration repeats another */
  unsigned uses;   /* how many batches it has kept */
};

struct page {
  bool with_source;
  struct buffer data; /* the page's JSON, which each part adds members to */

  /* From the survey. */
  uint64_t origin, duration;
  uint64_t activity;                 /* how many iterations, callbacks and calls there are */
  bool is_work_unseen[OBJECT_COUNT]; /* requests of this type ran on no worker that was seen */
  bool has_mistakes;                 /* findings that the trace shows at the moment they are made */
  bool has_all_queues; /* without `record --tasks`, only a runtime's timers are known */
  struct lane lanes[LANES_MAX];
  size_t lane_count;
  struct moment moments[MOMENTS_MAX];
  size_t moment_count;

  struct source_file *files; /* those that the page points into */
  size_t first_source_bytes, later_source_bytes;
  struct state *states; /* what the steps want to know of the model */
};

static inline uint64_t page_time(const struct page *page, uint64_t time) {
  return time - MIN(time, page->origin);
}

/* Whether the thread is in a uv_run that the trace shows. */
static inline bool is_in_shown_run(const struct thread *thread) {
  return thread->run && !(thread->run->site && thread->run->site->is_housekeeping);
}

/* A poll that may not wait only looks, and keeps its core busy like any other work. */
static inline uint64_t time_waited(const struct poll *poll) {
  return poll->timeout ? poll->duration : 0;
}

/* survey.c, findings.c and rankings.c: the first reading. */
void survey_read(struct page *page, const char *recording);
struct findings;
void append_page_findings(struct page *page, struct findings *findings);

/* lanes.c: which threads get a row of the timeline. */
struct lane_choice {
  struct lane loops[LOOP_LANES_MAX], workers[WORKER_LANES_MAX], others[LANE_WORKER + 1];
  size_t loop_count, worker_count;
};

uint64_t lane_key(const struct thread *thread, enum lane_type type);
void lanes_offer(struct lane_choice *choice, const struct lane *lane);
void lanes_settle(struct page *page, const struct lane_choice *choice);
int lane_of(const struct page *page, const struct thread *thread, enum lane_type type); /* or -1 */

/* selection.c: which lines become steps. */
void add_moment(struct page *page, struct moment moment);
void sort_moments(struct page *page);

struct selection {
  bool *keeps; /* for each line of the batch */
};

/* `next_moment` is the thread's own, and starts at 0. Returns false if no line is kept. */
bool select_lines(struct selection *selection, struct page *page, const struct thread *thread,
                  size_t *next_moment, const struct batch *batch, uint64_t step_count);
uint64_t end_of_batch(const struct batch *batch);

/* steps.c: the second reading. */
void steps_read(struct page *page, const char *recording);

/* narrate.c: one sentence on what the loop is doing at this line, and why. */
void append_narration(struct buffer *out, const struct batch *batch, const struct line *line);
const char *task_noun(enum task_kind kind);

/* states.c: what is alive, and how much has been printed, at each step. */
uint64_t state_key(const struct thread *thread, const struct batch *batch,
                   const struct line *line);            /* 0 if the line changes nothing */
unsigned state_wanted(struct page *page, uint64_t key); /* its place in the page's `states` */
struct states *states_new(struct page *page, struct model *model);
void states_finish(struct states *states);

/* objects.c: the live handles and requests of the thread's loop, or of all its process's. Appends
 * an object, whose `listed` are places in `descriptions`. */
void append_live_objects(struct buffer *out, const struct page *page, struct list *descriptions,
                         const struct thread *thread, bool is_whole_process);

void append_object_and_operation(struct buffer *out, const struct object *object); /* fs#1 stat */

/* Whether it is a request that is known to be waiting for a pool worker. */
bool is_queued(const struct page *page, const struct object *object);

/* queues.c: one thread's queues of a runtime's tasks. */
struct queues *queues_new(void);
void queues_free(struct queues *queues);
bool queues_change(struct queues *queues, const struct task *task); /* false if it stays put */
void append_queues(struct buffer *out, const struct page *page, const struct queues *queues);
void append_queue_step(struct buffer *out, struct page *page,
                       const struct task *task); /* a step's words and place */

/* output.c: the program's first lines of output, and the last few before each step. */
struct page_output *page_output_new(void);
void page_output_add(struct page_output *output, const struct event *event);
uint64_t page_output_keep_recent(struct page_output *output); /* returns the lines so far */
void page_output_finish(struct page_output *output, struct page *page);

/* timeline.c: how busy each lane is over the whole run, and the pool's jobs. */
struct timeline *timeline_new(struct page *page, struct model *model);
void timeline_finish(struct timeline *timeline);

/* sources.c */
void append_source_place(struct buffer *out, struct page *page,
                         const struct code *code); /* `file` and `line`, if it has them */
void append_named_place(struct buffer *out, const char *key, struct page *page,
                        const struct code *code); /* a Place */
void sources_listen(struct page *page, struct model *model);
void sources_finish(struct page *page);
