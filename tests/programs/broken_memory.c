/* Memory and descriptors that are taken from under libuv. */
#include "twins.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { TOO_MUCH = 4 << 20 }; /* for a socket to take at once */

struct client {
  char name[100];
  uv_timer_t idle_limit, heartbeat;
  int open;
};

static uv_timer_t timer;
static uv_pipe_t ours, theirs;
static uv_poll_t watch;
static uv_write_t request;
static int ends[2];

static void on_closed(uv_handle_t *handle) {
  struct client *client = handle->data;
  if (--client->open == 0 || !fixed) {
    free(client); /* @freed-in-use */
    if (!fixed)
      finish();
  }
}

static void freed_in_use(const char *argument) {
  struct client *client = malloc(sizeof *client);
  MUST(uv_timer_init(LOOP, &client->idle_limit));
  MUST(uv_timer_init(LOOP, &client->heartbeat));
  client->idle_limit.data = client->heartbeat.data = client;
  client->open = 2;
  uv_close(HANDLE(&client->idle_limit), on_closed);
  uv_close(HANDLE(&client->heartbeat), on_closed);
  run_loop();
}

static void reallocated(const char *argument) {
  uv_timer_t *timers = malloc(sizeof *timers);
  if (!fixed)
    start_timer(timers, on_timer, 0, 0);
  timers = realloc(timers, 10000 * sizeof *timers); /* @reallocated */
  start_timer(&timers[1], on_timer, 0, 0);
  finish();
}

static void unmapped(const char *argument) {
  uv_timer_t *timers =
      mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  start_timer(&timers[1000], on_timer, 0, 0);
  if (fixed)
    finish();
  munmap(timers, 1 << 20); /* @unmapped */
  finish();
}

static void work(uv_work_t *job) {}

static void freed_request(const char *argument) {
  uv_work_t *job = malloc(sizeof *job);
  MUST(uv_queue_work(LOOP, job, work, NULL));
  if (fixed)
    run_loop();
  free(job); /* @freed-request */
  finish();
}

static void freed_loop(const char *argument) {
  uv_loop_t *loop = malloc(sizeof *loop);
  MUST(uv_loop_init(loop));
  MUST(uv_timer_init(loop, &timer));
  if (fixed)
    uv_close(HANDLE(&timer), NULL);
  free(loop); /* @freed-loop */
  if (!fixed)
    uv_timer_stop(&timer);
}

static void send_word(void) {
  uv_write_t local;
  uv_buf_t word = uv_buf_init((char *)"word", 4); /* the array may go away */
  MUST(uv_write(fixed ? &request : &local, STREAM(&ours), &word, 1, NULL)); /* @local-in-use */
}

static void send_in_callback(uv_timer_t *handle) {
  send_word();
  if (!fixed)
    finish();
}

static void local_in_use(const char *argument) {
  open_pair(LOOP, &ours, &theirs);
  run_in_timer(send_in_callback);
}

static void set_up(void) {
  uv_timer_t local;
  start_timer(&local, on_timer, 0, 0); /* @local-under-deeper-frame */
  if (fixed)
    finish();
}

static void finish_deeper(void) {
  volatile char room[4096];
  room[0] = 0;
  if (!room[0])
    finish();
}

/* The stack pointer is never seen above the handle. */
static void local_under_deeper_frame(const char *argument) {
  set_up();
  finish_deeper();
}

static void set_up_on_thread(void *unused) {
  uv_timer_t local;
  start_timer(fixed ? &timer : &local, on_timer, 0, 0); /* @local-of-thread */
}

static void local_of_thread(const char *argument) {
  uv_thread_t thread;
  MUST(uv_thread_create(&thread, set_up_on_thread, NULL));
  MUST(uv_thread_join(&thread));
  finish();
}

static void finish_in_timer(uv_timer_t *handle) {
  uv_update_time(LOOP);
  _exit(0);
}

static void wipe(uv_timer_t *handle) { /* @overwritten-in-use */
  static uv_timer_t last;
  start_timer(&last, finish_in_timer, 0, 0);
  memset(&ours, 0, fixed ? sizeof ours.data : sizeof ours);
}

static void overwritten_in_use(const char *argument) {
  MUST(uv_pipe_init(LOOP, &ours, 0));
  run_in_timer(wipe);
}

static void wiped_before_call(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  memset(&timer, 0, fixed ? sizeof timer.data : sizeof timer);
  uv_timer_stop(&timer); /* @wiped-before-call */
  finish();
}

static void memory_too_small(const char *argument) {
  uv_idle_t *idle = malloc(fixed ? sizeof *idle : sizeof(uv_handle_t));
  MUST(uv_idle_init(LOOP, idle)); /* @memory-too-small */
  finish();
}

static char *write_new(size_t size) {
  uv_buf_t buffer = uv_buf_init(calloc(size, 1), (unsigned)size);
  open_pair(LOOP, &ours, &theirs);
  MUST(uv_write(&request, STREAM(&ours), &buffer, 1, NULL)); /* @buffer-changed */
  return buffer.base;
}

static void buffer_gone(const char *argument) {
  char *bytes = write_new(TOO_MUCH);
  if (fixed)
    finish();
  free(bytes); /* @buffer-gone */
  finish();
}

static void buffer_gone_early(const char *argument) {
  char *bytes = write_new(10);
  if (fixed)
    run_loop();
  free(bytes); /* @buffer-gone-early */
  finish();
}

/* What has been sent may change. */
static void buffer_changed(const char *argument) {
  memset(write_new(TOO_MUCH), 'x', fixed ? 100 : TOO_MUCH);
  uv_run(LOOP, UV_RUN_NOWAIT);
  finish();
}

static void give_local(uv_handle_t *handle, size_t size, uv_buf_t *out) { /* @local-read-buffer */
  char bytes[64];
  *out = uv_buf_init(bytes, sizeof bytes);
}

static void exit_on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  _exit(0);
}

static void local_read_buffer(const char *argument) {
  open_pair(LOOP, &ours, &theirs);
  MUST(uv_try_write(STREAM(&theirs), &(uv_buf_t){(char *)"x", 1}, 1));
  MUST(uv_read_start(STREAM(&ours), fixed ? give_buffer : give_local, exit_on_read));
  run_loop();
}

static void on_ready(uv_poll_t *handle, int status, int events) {}

static void start_watching(void) {
  MUST(uv_pipe(ends, 0, 0));
  MUST(uv_poll_init(LOOP, &watch, ends[0]));
  MUST(uv_poll_start(&watch, UV_READABLE, on_ready));
  if (fixed)
    MUST(uv_poll_stop(&watch));
}

static void descriptor_closed(const char *argument) {
  start_watching();
  close(ends[0]); /* @descriptor-closed */
  finish();
}

static void descriptor_replaced(const char *argument) {
  start_watching();
  dup2(ends[1], ends[0]); /* @descriptor-replaced */
  finish();
}

static void closed_through_stdio(const char *argument) {
  start_watching();
  fclose(fdopen(ends[0], "r")); /* @closed-through-stdio */
  finish();
}

static void closed_then_polled(const char *argument) {
  start_watching();
  MUST(uv_poll_stop(&watch));
  close(ends[0]); /* @closed-then-polled */
  if (!fixed)
    uv_poll_start(&watch, UV_READABLE, on_ready);
  finish();
}

static void closed_under_stream(const char *argument) {
  uv_os_fd_t fd;
  uv_fs_t closing;
  open_pair(LOOP, &ours, &theirs);
  MUST(uv_fileno(HANDLE(&ours), &fd));
  MUST(uv_fs_close(NULL, &closing, fixed ? dup(fd) : fd, NULL)); /* @closed-under-stream */
  finish();
}

static void closed_under_request(const char *argument) {
  static uv_fs_t syncing;
  int fd = MUST(open("/dev/null", O_WRONLY));
  MUST(uv_fs_fsync(LOOP, &syncing, fd, uv_fs_req_cleanup));
  if (fixed)
    run_loop();
  close(fd); /* @closed-under-request */
  finish();
}

static void closed_under_loop(const char *argument) {
  if (!fixed)
    MUST(uv_timer_init(LOOP, &timer));
  closefrom(STDERR_FILENO + 1); /* @closed-under-loop */
  finish();
}

static void descriptor_shared(const char *argument) {
  static uv_poll_t second;
  start_watching();
  uv_poll_init(LOOP, &second, ends[0]); /* @descriptor-shared */
  finish();
}

static void owned_twice(const char *argument) {
  MUST(uv_pipe(ends, 0, 0));
  MUST(uv_pipe_init(LOOP, &ours, 0));
  MUST(uv_pipe_init(LOOP, &theirs, 0));
  MUST(uv_pipe_open(&ours, ends[0]));
  MUST(uv_pipe_open(&theirs, fixed ? dup(ends[0]) : ends[0])); /* @owned-twice */
  finish();
}

static void descriptor_closed_twice(const char *argument) {
  MUST(uv_pipe(ends, 0, 0));
  MUST(uv_pipe_init(LOOP, &ours, 0));
  MUST(uv_pipe_open(&ours, fixed ? dup(ends[0]) : ends[0]));
  uv_close(HANDLE(&ours), NULL);
  close(ends[0]); /* @descriptor-closed-twice */
  finish();
}

static void standard_descriptor_taken(const char *argument) {
  close(STDIN_FILENO); /* @standard-descriptor-taken */
  if (fixed)
    MUST(open("/dev/null", O_RDONLY));
  uv_loop_close(LOOP);
}

static void close_stream(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  uv_close(HANDLE(stream), NULL);
}

static void file_as_stream(const char *argument) {
  static uv_pipe_t input;
  int file = MUST(open("/proc/self/exe", O_RDONLY));
  MUST(uv_pipe_init(LOOP, &input, 0));
  MUST(uv_pipe_open(&input, file)); /* @file-as-stream */
  if (!fixed)
    MUST(uv_read_start(STREAM(&input), give_buffer, close_stream));
  run_loop();
  finish();
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"freed-in-use", freed_in_use},
      {"reallocated", reallocated},
      {"unmapped", unmapped},
      {"freed-request", freed_request},
      {"freed-loop", freed_loop},
      {"local-in-use", local_in_use},
      {"local-under-deeper-frame", local_under_deeper_frame},
      {"local-of-thread", local_of_thread},
      {"overwritten-in-use", overwritten_in_use},
      {"wiped-before-call", wiped_before_call},
      {"memory-too-small", memory_too_small},
      {"buffer-gone", buffer_gone},
      {"buffer-gone-early", buffer_gone_early},
      {"buffer-changed", buffer_changed},
      {"local-read-buffer", local_read_buffer},
      {"descriptor-closed", descriptor_closed},
      {"descriptor-replaced", descriptor_replaced},
      {"closed-through-stdio", closed_through_stdio},
      {"closed-then-polled", closed_then_polled},
      {"closed-under-stream", closed_under_stream},
      {"closed-under-request", closed_under_request},
      {"closed-under-loop", closed_under_loop},
      {"descriptor-shared", descriptor_shared},
      {"owned-twice", owned_twice},
      {"descriptor-closed-twice", descriptor_closed_twice},
      {"standard-descriptor-taken", standard_descriptor_taken},
      {"file-as-stream", file_as_stream},
      {0},
  };
  return play_twin(scenes, argc, argv);
}
