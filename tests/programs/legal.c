/* Correct programs that look like mistakes. */
#include "twins.h"

#include <sys/wait.h>
#include <ucontext.h>

enum { COROUTINE_STACK = 64 << 10 };

static uv_timer_t timer;
static uv_pipe_t ours, theirs;

static void run_with_locals(void) {
  uv_loop_t loop;
  uv_timer_t local;
  MUST(uv_loop_init(&loop));
  MUST(uv_timer_init(&loop, &local));
  MUST(uv_timer_start(&local, on_timer, 0, 0));
  MUST(uv_run(&loop, UV_RUN_DEFAULT));
}

/* Each loop is dropped with its handle open, and the next takes its place. */
static void dropped_loops(const char *argument) {
  run_with_locals();
  run_with_locals();
}

static void write_and_wait(void) {
  uv_write_t request;
  char bytes[] = "word";
  MUST(uv_write(&request, STREAM(&ours), &(uv_buf_t){bytes, 4}, 1, NULL));
  run_loop();
}

static void locals_that_are_waited_for(const char *argument) {
  open_pair(LOOP, &ours, &theirs);
  for (int i = 0; i < 3; i++)
    write_and_wait();
  write_and_wait();
}

static struct coroutine { ucontext_t own, resumer; } coroutines[2];

static void resume(uv_handle_t *handle) {
  struct coroutine *coroutine = handle->data;
  swapcontext(&coroutine->resumer, &coroutine->own);
}

static void sleep_in_coroutine(int index) {
  struct coroutine *coroutine = &coroutines[index];
  for (int i = 0; i < 3; i++) {
    uv_timer_t local = {.data = coroutine};
    start_timer(&local, (uv_timer_cb)resume, 1, 0);
    swapcontext(&coroutine->own, &coroutine->resumer);
    uv_close(HANDLE(&local), resume);
    swapcontext(&coroutine->own, &coroutine->resumer);
  }
}

static void begin_coroutine(int index, void *stack) {
  struct coroutine *coroutine = &coroutines[index];
  getcontext(&coroutine->own);
  coroutine->own.uc_stack = (stack_t){.ss_sp = stack, .ss_size = COROUTINE_STACK};
  coroutine->own.uc_link = &coroutine->resumer;
  makecontext(&coroutine->own, (void (*)(void))sleep_in_coroutine, 1, index);
  swapcontext(&coroutine->resumer, &coroutine->own);
}

static void run_coroutines(void *first_stack, void *second_stack) {
  uv_timer_t beneath;
  start_timer(&beneath, on_timer, 0, 0);
  begin_coroutine(0, first_stack);
  begin_coroutine(1, second_stack);
  run_loop();
  finish();
}

static void coroutines_on_the_heap(const char *argument) {
  void *first = malloc(COROUTINE_STACK), *second = malloc(1 << 20);
  run_coroutines(first, second);
  free(first);
  free(second);
}

static void coroutines_on_the_stack(const char *argument) {
  char first[COROUTINE_STACK], second[COROUTINE_STACK];
  run_coroutines(first, second);
}

static void *state;

static void free_state(void) {
  free(state);
}

static void exit_now(uv_timer_t *handle) {
  exit(0);
}

static void freed_at_exit(const char *argument) {
  start_timer(state = malloc(sizeof timer), exit_now, 0, 0);
  atexit(free_state);
  run_loop();
}

static void close_all_in_child(uv_timer_t *handle) {
  if (fork() == 0) {
    closefrom(0);
    _exit(0);
  }
  wait(NULL);
}

static void child_closes_everything(const char *argument) {
  open_pair(LOOP, &ours, &theirs);
  run_in_timer(close_all_in_child);
}

static void free_handle(uv_handle_t *handle) {
  free(handle);
}

/* More than the table has room for at first, each with a neighbour that is freed. */
static void many_handles(const char *argument) {
  enum { COUNT = 20000 };
  static void *handles[COUNT];
  for (int i = 0; i < COUNT; i++) {
    void *neighbour = malloc(1 + i % 300);
    MUST(uv_timer_init(LOOP, handles[i] = malloc(sizeof timer)));
    free(neighbour);
  }
  for (int i = 0; i < COUNT; i++)
    uv_close(handles[i], free_handle);
  finish();
}

/* So many others close after it that the model has forgotten this handle. */
static void stop_long_after_close(const char *argument) {
  static uv_timer_t others[10000];
  MUST(uv_timer_init(LOOP, &timer));
  uv_close(HANDLE(&timer), NULL);
  run_loop();
  for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
    MUST(uv_timer_init(LOOP, &others[i]));
    uv_close(HANDLE(&others[i]), NULL);
  }
  run_loop();
  MUST(uv_timer_stop(&timer));
  finish();
}

static void leak_handle(const char *argument) {
  uv_tcp_t *leaked = malloc(sizeof *leaked);
  MUST(uv_tcp_init_ex(LOOP, leaked, AF_INET));
  uv_close(HANDLE(leaked), NULL);
  finish();
}

static void try_next_path(uv_fs_t *request) {
  static int tried;
  char path[32];
  uv_fs_req_cleanup(request);
  snprintf(path, sizeof path, "/absent/%d", tried++);
  if (!has_spun_enough())
    MUST(uv_fs_stat(LOOP, request, path, try_next_path));
}

static void many_absent_paths(const char *argument) {
  static uv_fs_t request;
  try_next_path(&request);
  run_loop();
}

static void second_bind(const char *argument) {
  static uv_udp_t taken, other;
  struct sockaddr_in address;
  MUST(uv_ip4_addr("127.0.0.1", 0, &address));
  MUST(uv_udp_init(LOOP, &taken));
  MUST(uv_udp_init(LOOP, &other));
  MUST(uv_udp_bind(&taken, (void *)&address, 0));
  MUST(uv_udp_getsockname(&taken, (void *)&address, &(int){sizeof address}));
  MUST(uv_udp_bind(&other, (void *)&address, 0) == UV_EADDRINUSE ? 0 : UV_UNKNOWN);
  address.sin_port = 0;
  MUST(uv_udp_bind(&other, (void *)&address, 0));
  run_in_timer(on_timer);
}

static void end_thread(uv_timer_t *handle) {
  pthread_exit(NULL);
}

static void run_until_thread_ends(void *unused) {
  run_in_timer(end_thread);
}

static void thread_leaves_its_loop(const char *argument) {
  uv_thread_t thread;
  MUST(uv_thread_create(&thread, run_until_thread_ends, NULL));
  MUST(uv_thread_join(&thread));
  finish();
}

static void sleep_at_exit(void) {
  uv_sleep(300);
}

static void slow_exit(const char *argument) {
  atexit(sleep_at_exit);
  run_in_timer(exit_now);
}

/* Coroutines that share one stack leave other data where their outer frames were. */
static void stale_outer_frames(const char *argument) {
  void *volatile *return_address = (void **)__builtin_frame_address(0) + 1, *real = *return_address;
  *return_address = (void *)0x20349;
  run_with_locals();
  *return_address = real;
}

static void tidy_up(void *unused) {
  finish();
}

static void wait_in_poll(void *unused) {
  start_timer(&timer, on_timer, 60000, 0);
  pthread_cleanup_push(tidy_up, NULL);
  pthread_cancel(pthread_self());
  run_loop();
  pthread_cleanup_pop(false);
}

static void cancelled_in_poll(const char *argument) {
  uv_thread_t thread;
  MUST(uv_thread_create(&thread, wait_in_poll, NULL));
  MUST(uv_thread_join(&thread));
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"dropped-loops", dropped_loops},
      {"locals-that-are-waited-for", locals_that_are_waited_for},
      {"coroutines-on-the-heap", coroutines_on_the_heap},
      {"coroutines-on-the-stack", coroutines_on_the_stack},
      {"freed-at-exit", freed_at_exit},
      {"child-closes-everything", child_closes_everything},
      {"many-handles", many_handles},
      {"stop-long-after-close", stop_long_after_close},
      {"leak-handle", leak_handle},
      {"many-absent-paths", many_absent_paths},
      {"second-bind", second_bind},
      {"thread-leaves-its-loop", thread_leaves_its_loop},
      {"slow-exit", slow_exit},
      {"stale-outer-frames", stale_outer_frames},
      {"cancelled-in-poll", cancelled_in_poll},
      {0},
  };
  fixed = true;
  return play_scene(scenes, argc, argv);
}
