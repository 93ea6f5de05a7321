/* What the files of `inspect` share. Every address here is one in the inspected process. */
#pragma once

#include "base/units.h"
#include "event/api.h"
#include "event/inspection.h"
#include "inspect/inspect.h"
#include "recorder/unwind.h"

/* A node of one of libuv's circular lists, whose type differs between versions. */
struct link {
  uint64_t next, previous;
};

struct inspector {
  int pid;
  int reader;           /* a thread that is alive, through which the process is read */
  uint64_t started_at;  /* tells it from a later process with its pid */
  int64_t clock_offset; /* of its time namespace, in nanoseconds */
  struct scripts scripts;
};

/* A function with a frame on some stack. */
struct function {
  uint64_t key; /* its address */
  UT_hash_handle hh;
  uint64_t module;
  bool has_name, is_libuvs, is_probes, is_systems;
  bool is_run, is_worker; /* uv_run, and the body of the pool's threads */
  bool is_idle_wait;      /* what a worker with no job may be in */
  bool is_step_inferred;
  enum step step; /* the phase that it is, when uv_run calls it */
};

struct system_call {
  long number; /* -1 for none */
  uint64_t arguments[4];
};

/* One uv_run on a stack. */
struct run {
  struct found_loop *loop;
  size_t frame;
};

enum { RUNS_MAX = 4 };

/* A thread at one moment. */
struct look {
  struct look *prev, *next;
  struct found_thread *thread;
  uint64_t time, stands_for;
  unsigned flags; /* STALL_COMPUTING or STALL_WAITING, and SEEN_STOPPED */
  struct system_call call;
  struct sample *sample; /* NULL if no stack was had */
  struct stack_frame *frames;
  size_t frame_count;
  struct run runs[RUNS_MAX]; /* the outermost first */
  size_t run_count;
  const struct look *same_as; /* an earlier look at the same wait in poll, which has the rest */
  struct progress {
    const struct found_loop *loop;
    uint64_t turn, age_ns; /* what changes as the loop turns, and the age of its clock */
  } progress[RUNS_MAX];
};

/* The kernel's counts for a thread. */
struct usage {
  uint64_t time, cpu_ns, sleeps, bytes;
  uint64_t transfers,
      user_ticks; /* reads and writes that have returned, and time outside the kernel */
};

struct found_thread {
  struct found_thread *prev, *next;
  int tid;
  bool is_sampled, is_worker;
  unsigned run_count; /* of the runs that have been sent */
  struct glance *glance;
  struct look *last, *last_wait;
  struct usage usage;    /* at the beginning, and then what was used until the end */
  struct usage baseline; /* from before it was first stopped */
  struct request *job;
  uint64_t first_job; /* the request that it had at the beginning */
};

struct found_handle {
  uint64_t key; /* its address */
  UT_hash_handle hh;
  enum object_type type;
  unsigned state; /* SAVED_ACTIVE, SAVED_REF and SAVED_CLOSING */
  unsigned flags; /* SEEN_HANDLE's */
  enum api api;   /* the call that set it going, if its state shows one */
  enum kind kind; /* of `callback` */
  uint64_t callback;
  int fd, pid, signal, poll_events;
  uint64_t due, repeat; /* in libuv's milliseconds */
  uint64_t write_queue, oldest_write, write_callback;
  bool has_several_writes;
  uint64_t details;           /* where its path is */
  uint64_t inode;             /* of a socket */
  uint64_t connect, shutdown; /* requests */
  char *text, *peer;
};

struct request {
  uint64_t key; /* its address */
  UT_hash_handle hh;
  struct found_loop *loop;
  enum object_type type;
  enum api api;
  uint64_t handle, callback;
  uint64_t work; /* the function that a worker runs for uv_queue_work */
  bool is_done;  /* it awaits its callback */
  char *text;
};

struct found_loop {
  struct found_loop *prev, *next;
  uint64_t address;
  uv_loop_t copy;
  bool is_default, is_gone;
  struct found_thread *thread; /* that runs it, or else that holds a pointer to it; or NULL */
  bool has_waited;             /* that thread was seen to wait in its poll */
  enum loop_activity activity; /* in the latest sample that showed it */
  unsigned flags;              /* SEEN_LOOP's */
  uint64_t first_iteration, first_timer_start;
  uint64_t iterations, timer_starts; /* while it was sampled */
  uint64_t read_at;                  /* when its handles were read, on its own clock */
  struct found_handle *handles;
  struct callback_use *callbacks;
};

/* What a NAME record said. */
struct name {
  char *function;
  unsigned flags;
};

/* One run of the inspector. */
struct inspection {
  struct inspector *inspector;
  struct record_sink sink;
  uint64_t time; /* of the next record */
  uint64_t sampled_ns;
  struct buffer maps;
  uint64_t mapped_at;
  struct remote remote;
  struct unwinder *unwinder;
  struct namer *namer;
  struct name *names;
  size_t name_capacity;
  const struct runtime *runtime;
  unsigned version;
  bool is_built_in;
  bool has_stopped_threads; /* perf events were refused, so ptrace was used */
  struct function *functions;
  struct code_file *files;
  struct found_thread *threads;
  struct found_loop *loops;
  struct look *looks;
  struct request *requests;
};

#define READ(inspection, address, object) \
  remote_read(&(inspection)->remote, address, &(object), sizeof(object))
#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

/* target.c */
bool target_is_alive(struct inspector *inspector);
void target_read_maps(struct inspection *inspection);
void target_list_threads(struct inspection *inspection);
void target_append_identity(const struct inspector *inspector, struct buffer *out);
struct usage target_usage(const struct inspector *inspector, int tid);
uint64_t target_clock(const struct inspector *inspector); /* as libuv reads it there */
char *target_read_text(const struct inspection *inspection, uint64_t address); /* or NULL */
bool target_is_data(const struct inspection *inspection, uint64_t address);
char target_thread_state(int pid, int tid); /* the letter that ps shows, or 0 */

/* glance.c */
struct glance *glance_open(int tid); /* NULL if the kernel refuses */
void glance_close(struct glance *glance);
/* Waits up to `ms` for the thread to run, and fills in the sample's registers and stack. */
bool glance_take(struct glance *glance, struct sample *sample, int ms);
void glance_cancel(struct glance *glance);

/* look.c */
struct look *look_at(struct inspection *inspection, struct found_thread *thread); /* or NULL */
void look_trim(struct look *look);
void look_free(struct look *look);
/* A thread's stack begins in the C library, or at _start. One that does not was cut off. */
bool look_is_whole(struct inspection *inspection, const struct look *look);
bool is_in_epoll(const struct look *look);
/* The words of its stack, which lie from the stack pointer up. */
size_t look_words(const struct look *look, const uint64_t **words);

/* functions.c */
void functions_begin(struct inspection *inspection);
void functions_free(struct inspection *inspection);
const struct function *function_of_frame(struct inspection *inspection, const struct look *look,
                                         size_t frame);
uint32_t function_name(struct inspection *inspection, uint64_t address); /* a NAME's id, or 0 */
/* What a callback field stands for, even under uvtrace's probe; 0 unless it points to code. */
uint64_t callback_behind(struct inspection *inspection, uint64_t pointer);

/* loops.c */
void loops_find(struct inspection *inspection, bool is_thorough);
bool loop_read(struct inspection *inspection, struct found_loop *loop);
uint64_t loop_iterations(const struct inspection *inspection, const struct found_loop *loop);
struct found_loop *loop_found_at(const struct inspection *inspection, uint64_t address);
/* Says which loop each uv_run on the stack is of. */
void loops_assign_runs(struct inspection *inspection, struct look *look);

/* handle_list.c, handle.c and sockets.c */
void handles_read(struct inspection *inspection, struct found_loop *loop);
void handles_free(struct found_loop *loop);
bool handle_is_live(const uv_handle_t *handle, const struct found_loop *loop);
void handle_describe(struct inspection *inspection, struct found_handle *found,
                     const union uv_any_handle *handle);
/* Reads it again. False if it is no longer the same handle. */
bool handle_reread(struct inspection *inspection, const struct found_loop *loop,
                   const struct found_handle *found, struct found_handle *now);
/* Reads what its fields point to. */
void handle_add_details(struct inspection *inspection, const struct found_loop *loop,
                        struct found_handle *found);
void handles_find_backlogs(struct inspection *inspection);
void sockets_add_addresses(struct inspection *inspection);

/* requests.c */
void requests_read(struct inspection *inspection);
void requests_free(struct inspection *inspection);
struct request *request_in_work(struct inspection *inspection, const struct look *look);
const struct function *worker_function(struct inspection *inspection, const struct look *look,
                                       size_t *frame);

/* position.c */
struct position {
  enum loop_activity activity;
  enum step step;
  bool is_step_inferred;
  uint64_t callback, handle; /* 0 where they are not known */
};
void positions_prepare(struct found_loop *loop); /* once its handles have been read */
/* With `is_current`, the loop has not turned between the look and that reading. */
struct position position_of(struct inspection *inspection, const struct found_loop *loop,
                            const struct look *look, bool is_current);
void positions_free(struct found_loop *loop);

/* records.c */
void records_begin(struct inspection *inspection);
void records_send(struct inspection *inspection);
