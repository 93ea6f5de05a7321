/* Plays a random, correct libuv program from a seed. With "broken", it makes one mistake on the
 * way, at a random step and on a random object, and prints the code and the line that must be
 * named. */
#include "common.h"

#include <signal.h>

enum { SLOTS = 10, STEPS = 80, BIG_WRITE = 1 << 20 };

/* Keep each on one line. */
#define PLANT(code, statement) (say_planted(code, __LINE__), (void)(statement), true)

static const uv_handle_type types[] = {UV_TIMER, UV_IDLE,   UV_PREPARE,  UV_CHECK,
                                       UV_ASYNC, UV_SIGNAL, UV_POLL,     UV_NAMED_PIPE,
                                       UV_UDP,   UV_TCP,    UV_FS_EVENT, UV_FS_POLL};

/* Each handle and request is somewhere inside a block of its own. */
static struct slot {
  char *block;
  union uv_any_handle *handle;
  enum { EMPTY, OPEN, CLOSING, CLOSED } state;
  int ends[2];
} slots[SLOTS];

struct job {
  char *bytes;
  union uv_any_req request;
};

enum { NEVER = -1, HAS_BEEN_MADE = -2 }; /* for `mistake_step` */

static uint64_t state;
static int steps, mistake_step = NEVER, mistake;
static uv_idle_t driver;

static unsigned below(unsigned limit) {
  state = state * UINT64_C(6364136223846793005) + 1442695040888963407;
  return (unsigned)(state >> 33) % limit;
}

static void say_planted(const char *code, int line) {
  printf("%s %d\n", code, line);
  fflush(stdout);
  ualarm(100000, 0); /* a corrupt loop may never end */
}

static void step(void);

static void on_event(void *handle) {
  step();
}

static void on_poll(uv_poll_t *handle, int status, int events) {}
static void on_signal(uv_signal_t *handle, int signal) {}
static void on_connection(uv_stream_t *server, int status) {}
static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {}
static void on_change(uv_fs_event_t *handle, const char *name, int events, int status) {}
static void on_stat(uv_fs_poll_t *handle, int status, const uv_stat_t *old, const uv_stat_t *now) {}
static void on_datagram(uv_udp_t *handle, ssize_t size, const uv_buf_t *buffer,
                        const struct sockaddr *from, unsigned flags) {}
static void work(uv_work_t *request) {}

/* When it is the mistake, the line of this macro's use is the one to be named. */
#define INIT(h, type, fd) \
  ((type) == UV_TIMER        ? uv_timer_init(LOOP, &(h)->timer) \
   : (type) == UV_IDLE       ? uv_idle_init(LOOP, &(h)->idle) \
   : (type) == UV_PREPARE    ? uv_prepare_init(LOOP, &(h)->prepare) \
   : (type) == UV_CHECK      ? uv_check_init(LOOP, &(h)->check) \
   : (type) == UV_ASYNC      ? uv_async_init(LOOP, &(h)->async, (uv_async_cb)on_event) \
   : (type) == UV_SIGNAL     ? uv_signal_init(LOOP, &(h)->signal) \
   : (type) == UV_POLL       ? uv_poll_init(LOOP, &(h)->poll, fd) \
   : (type) == UV_NAMED_PIPE ? uv_pipe_init(LOOP, &(h)->pipe, 0) \
   : (type) == UV_UDP        ? uv_udp_init(LOOP, &(h)->udp) \
   : (type) == UV_TCP        ? uv_tcp_init(LOOP, &(h)->tcp) \
   : (type) == UV_FS_EVENT   ? uv_fs_event_init(LOOP, &(h)->fs_event) \
                             : uv_fs_poll_init(LOOP, &(h)->fs_poll))

#define START(h, type) \
  ((type) == UV_TIMER        ? uv_timer_start(&(h)->timer, (uv_timer_cb)on_event, 0, 0) \
   : (type) == UV_IDLE       ? uv_idle_start(&(h)->idle, (uv_idle_cb)on_event) \
   : (type) == UV_PREPARE    ? uv_prepare_start(&(h)->prepare, (uv_prepare_cb)on_event) \
   : (type) == UV_CHECK      ? uv_check_start(&(h)->check, (uv_check_cb)on_event) \
   : (type) == UV_ASYNC      ? uv_async_send(&(h)->async) \
   : (type) == UV_SIGNAL     ? uv_signal_start(&(h)->signal, on_signal, SIGUSR1) \
   : (type) == UV_POLL       ? uv_poll_start(&(h)->poll, UV_READABLE, on_poll) \
   : (type) == UV_NAMED_PIPE ? uv_read_start(&(h)->stream, give_buffer, on_read) \
   : (type) == UV_UDP        ? uv_udp_recv_start(&(h)->udp, give_buffer, on_datagram) \
   : (type) == UV_TCP        ? uv_listen(&(h)->stream, 1, on_connection) \
   : (type) == UV_FS_EVENT   ? uv_fs_event_start(&(h)->fs_event, on_change, "/dev/null", 0) \
                             : uv_fs_poll_start(&(h)->fs_poll, on_stat, "/dev/null", 1000))

static uv_handle_type random_type(void) {
  return types[below(sizeof types / sizeof *types)];
}

static void start(struct slot *slot) {
  if (!uv_is_active(&slot->handle->handle) || slot->handle->handle.type == UV_ASYNC)
    MUST(START(slot->handle, slot->handle->handle.type));
}

static void empty(struct slot *slot) {
  free(slot->block);
  slot->state = EMPTY;
}

/* A slot that is closed has its memory still, and uses it again. */
static void open_slot(struct slot *slot, uv_handle_type type) {
  if (slot->state == EMPTY) {
    size_t before = sizeof(void *) * below(3) * below(300);
    slot->block = malloc(before + sizeof *slot->handle + below(100));
    slot->handle = (void *)(slot->block + before);
  }
  slot->ends[0] = slot->ends[1] = -1;
  if (type == UV_POLL || type == UV_NAMED_PIPE)
    MUST(uv_socketpair(SOCK_STREAM, 0, slot->ends, 0, 0));
  MUST(INIT(slot->handle, type, slot->ends[0]));
  if (type == UV_NAMED_PIPE)
    MUST(uv_pipe_open(&slot->handle->pipe, slot->ends[0]));
  struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  if (type == UV_TCP)
    MUST(uv_tcp_bind(&slot->handle->tcp, (struct sockaddr *)&address, 0));
  if (type == UV_UDP)
    MUST(uv_udp_bind(&slot->handle->udp, (struct sockaddr *)&address, 0));
  slot->handle->handle.data = slot;
  slot->state = OPEN;
}

static void on_closed(uv_handle_t *handle) {
  struct slot *slot = handle->data;
  slot->state = CLOSED;
  if (below(2))
    empty(slot);
  step();
}

static void close_slot(struct slot *slot) {
  uv_close(&slot->handle->handle, on_closed);
  slot->state = CLOSING;
  if (slot->handle->handle.type == UV_POLL)
    close(slot->ends[0]);
  if (slot->ends[1] >= 0)
    close(slot->ends[1]);
}

static void on_done(struct job *job) {
  free(job->bytes);
  free(job);
  step();
}

static void on_written(uv_write_t *request, int status) {
  on_done(request->data);
}

static void on_worked(uv_work_t *request, int status) {
  if (below(4) == 0) /* a request may be used again in its own callback */
    MUST(uv_queue_work(LOOP, request, work, on_worked));
  else
    on_done(request->data);
}

static void on_file(uv_fs_t *request) {
  uv_fs_req_cleanup(request);
  on_done(request->data);
}

static struct job *new_job(size_t size) {
  struct job *job = calloc(1, sizeof *job);
  job->bytes = calloc(size, 1);
  job->request.req.data = job;
  return job;
}

#define WRITE(request, slot, bytes, size) \
  uv_write(request, &(slot)->handle->stream, &(uv_buf_t){bytes, size}, 1, on_written)

/* The slot is for a write, and may be NULL. */
#define SUBMIT(r, slot, kind) \
  ((slot)   ? WRITE(&(r)->write, slot, (char *)"word", 4) \
   : (kind) ? uv_queue_work(LOOP, &(r)->work, work, on_worked) \
            : uv_fs_access(LOOP, &(r)->fs, "/", 0, on_file))

static struct job *submit(struct slot *pipe) {
  struct job *job = new_job(1);
  MUST(SUBMIT(&job->request, pipe, below(2)));
  return job;
}

static bool is_open(const struct slot *slot, uv_handle_type type) {
  return slot->state == OPEN && slot->handle->handle.type == type;
}

static bool leave_handle(uv_handle_type type) {
  union uv_any_handle local;
  return PLANT("local-in-use", INIT(&local, type, dup(STDIN_FILENO)));
}

static bool leave_request(struct slot *pipe) {
  union uv_any_req local;
  return PLANT("local-in-use", SUBMIT(&local, pipe, below(2)));
}

/* Each gives false if the slot is in no state for it. */
static bool misuse_handle(struct slot *slot, int which) {
  static union uv_any_handle blank;
  union uv_any_handle *h = slot->handle;
  bool is_held = slot->state == OPEN || slot->state == CLOSING, is_closed = slot->state == CLOSED;
  uv_handle_type type = slot->state == EMPTY ? random_type() : h->handle.type;
  bool refuses = type == UV_TIMER || type == UV_NAMED_PIPE || type == UV_TCP;
  const char *when_closing = refuses ? "refused-while-closing" : "used-while-closing";
  const char *when_held = slot->state == OPEN ? "initialised-twice" : "reused-while-closing";
  switch (which) {
  case 0:
    return PLANT("used-before-init", START(&blank, type));
  case 1:
    return slot->state >= CLOSING && PLANT("closed-twice", uv_close(&h->handle, NULL));
  case 2:
    return slot->state == CLOSING && PLANT(when_closing, START(h, type));
  case 3:
    return is_closed && PLANT("used-after-close", START(h, type));
  case 4:
    return is_held && PLANT(when_held, INIT(h, type, slot->ends[1]));
  case 5:
    return is_held && PLANT("freed-in-use", free(slot->block));
  case 6:
    return is_held && PLANT("freed-in-use", slot->block = realloc(slot->block, 1 << 20));
  case 7:
    blank = is_held ? *h : blank;
    return is_held && PLANT("handle-moved", uv_unref(&blank.handle));
  case 8:
    return is_open(slot, UV_TIMER) && PLANT("wrong-handle-type", uv_idle_stop(&h->idle));
  default:
    return type != UV_POLL && leave_handle(type);
  }
}

static bool misuse_request(struct slot *slot, int which) {
  struct slot *pipe = is_open(slot, UV_NAMED_PIPE) ? slot : NULL;
  struct job *job = which < 2 ? submit(pipe) : new_job(BIG_WRITE);
  uv_write_t *write = &job->request.write;
  switch (which) {
  case 0:
    return PLANT("request-in-flight", SUBMIT(&job->request, pipe, below(2)));
  case 1:
    return PLANT("freed-in-use", free(job));
  case 2:
    return leave_request(pipe);
  case 3:
    MUST(uv_fs_access(LOOP, &job->request.fs, "/", 0, on_file));
    return PLANT("cleanup-in-flight", uv_fs_req_cleanup(&job->request.fs));
  case 4:
    if (pipe)
      MUST(WRITE(write, pipe, job->bytes, BIG_WRITE));
    return pipe && PLANT("buffer-gone", free(job->bytes));
  default:
    if (!pipe || !PLANT("buffer-changed", WRITE(write, pipe, job->bytes, BIG_WRITE)))
      return false;
    return memset(job->bytes, 'x', BIG_WRITE);
  }
}

static bool misuse_descriptor(struct slot *slot, int which) {
  static uv_poll_t second;
  if (!is_open(slot, UV_POLL) && !is_open(slot, UV_NAMED_PIPE))
    return false;
  start(slot);
  if (which == 0)
    return PLANT("descriptor-closed", close(slot->ends[0]));
  if (which == 1)
    return PLANT("descriptor-closed", dup2(slot->ends[1], slot->ends[0]));
  return PLANT("descriptor-shared", uv_poll_init(LOOP, &second, slot->ends[0]));
}

enum { HANDLE_MISTAKES = 10, REQUEST_MISTAKES = 6, DESCRIPTOR_MISTAKES = 3 };

static bool make_mistake(void) {
  int of_request = mistake - HANDLE_MISTAKES, of_descriptor = of_request - REQUEST_MISTAKES;
  for (unsigned i = 0, first = below(SLOTS); i < SLOTS; i++) {
    struct slot *slot = &slots[(first + i) % SLOTS];
    if (of_request < 0      ? misuse_handle(slot, mistake)
        : of_descriptor < 0 ? misuse_request(slot, of_request)
                            : misuse_descriptor(slot, of_descriptor))
      return true;
  }
  return false;
}

static void act_rightly(struct slot *slot) {
  unsigned choice = below(8);
  if (slot->state == EMPTY || (slot->state == CLOSED && choice < 4))
    open_slot(slot, random_type());
  else if (slot->state == CLOSED)
    empty(slot);
  else if (slot->state == CLOSING)
    uv_unref(&slot->handle->handle);
  else if (choice < 3)
    start(slot);
  else if (choice < 5)
    submit(is_open(slot, UV_NAMED_PIPE) ? slot : NULL);
  else
    close_slot(slot);
}

/* A broken program plays on until it has had a chance of its mistake, and stops there. */
static bool is_over(void) {
  return mistake_step == HAS_BEEN_MADE || (mistake_step == NEVER && steps >= STEPS);
}

static void step(void) {
  if (is_over())
    return;
  if (mistake_step >= 0 && steps >= mistake_step && make_mistake())
    mistake_step = HAS_BEEN_MADE;
  else
    act_rightly(&slots[below(SLOTS)]);
  steps++;
}

static void on_drive(uv_idle_t *handle) {
  step();
  static int since_mistake;
  if (mistake_step == HAS_BEEN_MADE && ++since_mistake == 2)
    _exit(0);
  if (mistake_step == HAS_BEEN_MADE || !is_over())
    return;
  for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
    if (slot->state == OPEN)
      close_slot(slot);
  uv_close(HANDLE(handle), NULL);
}

int main(int argc, char **argv) {
  state = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
  mistake = (int)(state % (HANDLE_MISTAKES + REQUEST_MISTAKES + DESCRIPTOR_MISTAKES));
  below(1);
  if (argc > 2 && strcmp(argv[2], "broken") == 0)
    mistake_step = (int)below(STEPS);
  signal(SIGPIPE, SIG_IGN);
  MUST(uv_idle_init(LOOP, &driver));
  MUST(uv_idle_start(&driver, on_drive));
  for (unsigned i = below(10); i > 0; i--)
    step();
  run_loop();
  return MUST(uv_loop_close(LOOP));
}
