/* The benchmark's programs: loads SCENE SIZE. Each writes the nanoseconds that its work took to
 * the file $TOOK_FILE, since `run` takes its output. Built with -DHOOK it subscribes an empty hook.
 */
#include "../programs/common.h"

#include <signal.h>

#ifdef HOOK
#include <uvtrace.h>

static void on_event(const uvtrace_event *event, void *data) {}
#define WATCH(loop) MUST(uvtrace_subscribe(loop, on_event, NULL))
#else
#define WATCH(loop) ((void)(loop))
#endif

/* uftrace records every function of the program and every call through the PLT. This takes out of
 * its sight those that uvtrace does not record. */
#ifdef SAME_CALLS
__typeof__(malloc) malloc __attribute__((noplt));
__typeof__(free) free __attribute__((noplt));
__typeof__(uv_buf_init) uv_buf_init __attribute__((noplt));
__typeof__(uv_default_loop) uv_default_loop __attribute__((noplt));
static void start_round(void) __attribute__((no_instrument_function));
#endif

static long size, done;

static void on_idle(uv_idle_t *handle) {
  if (++done == size)
    uv_close(HANDLE(handle), NULL);
}

static void spin(uv_loop_t *loop, uv_idle_cb callback) {
  uv_idle_t idle;
  MUST(uv_idle_init(loop, &idle));
  MUST(uv_idle_start(&idle, callback));
  MUST(uv_run(loop, UV_RUN_DEFAULT));
}

static void idle(const char *unused) {
  spin(LOOP, on_idle);
}

static void on_print(uv_idle_t *handle) {
  printf("line %ld\n", done);
  on_idle(handle);
}

static void print(const char *unused) {
  spin(LOOP, on_print);
}

static void close_timer(uv_timer_t *timer) {
  uv_close(HANDLE(timer), NULL);
}

static void timers(const char *unused) {
  uv_timer_t *all = calloc((size_t)size + 1, sizeof *all);
  for (long i = 0; i < size; i++)
    start_timer(&all[i], close_timer, (uint64_t)i % 16, 0);
  run_loop();
  free(all);
}

/* Nearly all of its time is in malloc and free, while the loop holds a handle on the heap. */
static void on_heap_idle(uv_idle_t *handle) {
  enum { BLOCKS = 4096, PAIRS = 1000 };
  static char *volatile blocks[BLOCKS];
  static uint32_t random = 1;
  for (int i = 0; i < PAIRS; i++) {
    random = random * 1664525 + 1013904223;
    size_t slot = (random >> 8) % BLOCKS;
    free(blocks[slot]);
    blocks[slot] = malloc(16 + (random >> 23));
  }
  on_idle(handle);
}

static void heap(const char *unused) {
  uv_idle_t *idle = malloc(sizeof *idle);
  MUST(uv_idle_init(LOOP, idle));
  MUST(uv_idle_start(idle, on_heap_idle));
  run_loop();
  free(idle);
}

static void free_handle(uv_handle_t *handle) {
  free(handle);
}

static void free_request(uv_write_t *request, int status) {
  free(request);
}

static void echo_back(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  if (count < 0) {
    uv_close(HANDLE(stream), free_handle);
  } else if (count > 0) {
    uv_write_t *request = malloc(sizeof *request + (size_t)count);
    uv_buf_t copy = uv_buf_init(memcpy(request + 1, buffer->base, (size_t)count), (unsigned)count);
    MUST(uv_write(request, stream, &copy, 1, free_request));
  }
}

static uv_pipe_t writing_end, reading_end;
static uv_timer_t watchdog;

/* A write, a timer's restart and a handle's whole life. The read that follows starts the next. */
static void start_round(void) {
  static char message[32];
  uv_buf_t buffer = uv_buf_init(message, sizeof message);
  uv_timer_t *short_lived = malloc(sizeof *short_lived);
  MUST(uv_write(malloc(sizeof(uv_write_t)), STREAM(&writing_end), &buffer, 1, free_request));
  MUST(uv_timer_start(&watchdog, close_timer, 60000, 0));
  MUST(uv_timer_init(LOOP, short_lived));
  uv_close(HANDLE(short_lived), free_handle);
}

static void end_round(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  if (MUST((int)count) == 0)
    return;
  if (++done < size) {
    start_round();
    return;
  }
  uv_close(HANDLE(&writing_end), NULL);
  uv_close(HANDLE(&reading_end), NULL);
  uv_close(HANDLE(&watchdog), NULL);
}

static void rounds(const char *unused) {
  open_pair(LOOP, &writing_end, &reading_end);
  MUST(uv_timer_init(LOOP, &watchdog));
  MUST(uv_read_start(STREAM(&reading_end), give_buffer, end_round));
  start_round();
  run_loop();
}

static uv_tcp_t server;
static struct sockaddr_in address;

static void on_connection(uv_stream_t *listener, int status) {
  uv_tcp_t *peer = malloc(sizeof *peer);
  MUST(uv_tcp_init(LOOP, peer));
  MUST(uv_accept(listener, STREAM(peer)));
  MUST(uv_read_start(STREAM(peer), give_buffer, echo_back));
}

static void on_input(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  if (count < 0)
    uv_stop(LOOP);
}

/* Prints its port, and serves until its input ends. */
static void echo(const char *unused) {
  static uv_pipe_t input;
  signal(SIGPIPE, SIG_IGN);
  listen_on_loopback(&server, &address, on_connection);
  MUST(uv_pipe_init(LOOP, &input, 0));
  MUST(uv_pipe_open(&input, STDIN_FILENO));
  MUST(uv_read_start(STREAM(&input), give_buffer, on_input));
  printf("%d\n", ntohs(address.sin_port));
  fflush(stdout);
  run_loop();
}

static void count_and_echo(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  done++;
  echo_back(stream, count, buffer);
}

static void start_rally(uv_connect_t *request, int status) {
  static char ball[64];
  MUST(status);
  MUST(uv_read_start(request->handle, give_buffer, count_and_echo));
  echo_back(request->handle, sizeof ball, &(uv_buf_t){ball, sizeof ball});
}

static void end_rally(uv_timer_t *timer) {
  printf("%ld requests in 1s\nRequests/sec: %ld\n", done, done);
  exit(0);
}

/* The load for `echo`, whose port is the size: 32 connections. It reports as wrk does. */
static void rally_for(uint64_t ms) {
  static uv_connect_t requests[32];
  static uv_tcp_t clients[32];
  static uv_timer_t timer;
  MUST(uv_ip4_addr("127.0.0.1", (int)size, &address));
  for (int i = 0; i < 32; i++) {
    MUST(uv_tcp_init(LOOP, &clients[i]));
    MUST(uv_tcp_connect(&requests[i], &clients[i], (struct sockaddr *)&address, start_rally));
  }
  start_timer(&timer, end_rally, ms, 0);
  run_loop();
}

static void rally(const char *unused) {
  rally_for(1000);
}

static void long_rally(const char *unused) {
  rally_for(60000);
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"idle", idle},   {"print", print},           {"timers", timers},
      {"heap", heap},   {"rounds", rounds},         {"echo", echo},
      {"rally", rally}, {"long-rally", long_rally}, {0}};
  size = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  WATCH(LOOP);
  uint64_t start = uv_hrtime();
  int status = play_scene(scenes, argc, argv);
  uint64_t took = uv_hrtime() - start;
  const char *path = getenv("TOOK_FILE");
  FILE *file = path ? fopen(path, "w") : NULL;
  if (file) {
    fprintf(file, "%llu\n", (unsigned long long)took);
    fclose(file);
  }
  return status;
}
