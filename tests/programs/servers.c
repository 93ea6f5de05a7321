/* Programs that make new handles and requests all the time, as servers do. */
#include "common.h"

enum { TIMERS = 256, ROUNDS = 20000, ODD_ROUND = 12345, CLIENTS = 40, VISITS = 3000 };

static const char *oddity;
static uv_timer_t timers[TIMERS];
static uv_pipe_t near_end, far_end;
static long rounds;

static void free_handle(uv_handle_t *handle) {
  free(handle);
}

static void on_written(uv_write_t *request, int status) {
  free(request);
}

static void send_bytes(uv_stream_t *stream, unsigned size) {
  static char bytes[512];
  uv_buf_t buffer = uv_buf_init(bytes, size);
  MUST(uv_write(malloc(sizeof(uv_write_t)), stream, &buffer, 1, on_written));
}

static void never_called(uv_timer_t *timer) {
  abort();
}

static void rarely_called(uv_handle_t *handle) {
  free(handle);
}

static bool is_odd(const char *kind) {
  return rounds == ODD_ROUND && strcmp(oddity, kind) == 0;
}

static void close_any(uv_handle_t *handle, void *unused) {
  if (!uv_is_closing(handle))
    uv_close(handle, NULL);
}

static void on_round(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  if (++rounds == ROUNDS) {
    uv_walk(LOOP, close_any, NULL);
    return;
  }
  uv_check_t *check = malloc(sizeof *check);
  MUST(uv_check_init(LOOP, check));
  uv_close((uv_handle_t *)check, is_odd("callback") ? rarely_called : free_handle);
  bool fails = is_odd("error") || (strcmp(oddity, "errors") == 0 && rounds % 100 == 0);
  if (!is_odd("omission"))
    uv_timer_start(&timers[rounds % TIMERS], fails ? NULL : never_called, 600000, 0);
  if (is_odd("stall"))
    uv_sleep(600);
  if (is_odd("output") || strcmp(oddity, "log") == 0)
    puts("served");
  send_bytes(STREAM(&near_end), 1 + rounds % 100);
}

/* The argument names what sets one round, or some, apart from the rest. */
static void play_rounds(const char *argument) {
  oddity = argument;
  for (int i = 0; i < TIMERS; i++) {
    MUST(uv_timer_init(LOOP, &timers[i]));
    MUST(uv_timer_start(&timers[i], never_called, 600000 + i, 0));
  }
  open_pair(LOOP, &near_end, &far_end);
  MUST(uv_read_start(STREAM(&far_end), give_buffer, on_round));
  send_bytes(STREAM(&near_end), 1);
  run_loop();
}

static uv_tcp_t server;
static struct sockaddr_in address;
static int begun, ended;

static void echo_back(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  if (count > 0)
    send_bytes(stream, (unsigned)count);
  if (count < 0)
    uv_close((uv_handle_t *)stream, free_handle);
  if (count < 0 && ++ended == VISITS)
    uv_close((uv_handle_t *)&server, NULL);
}

static void on_connection(uv_stream_t *listener, int status) {
  uv_tcp_t *peer = malloc(sizeof *peer);
  MUST(uv_tcp_init(LOOP, peer));
  MUST(uv_accept(listener, STREAM(peer)));
  MUST(uv_read_start(STREAM(peer), give_buffer, echo_back));
}

static void visit(void);

static void on_reply(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  static unsigned seed = 1;
  if (rand_r(&seed) % 5) {
    send_bytes(stream, 1 + rand_r(&seed) % 500);
    return;
  }
  uv_close((uv_handle_t *)stream, free_handle);
  visit();
}

static void on_connect(uv_connect_t *request, int status) {
  MUST(uv_read_start(request->handle, give_buffer, on_reply));
  send_bytes(request->handle, 10);
  free(request);
}

static void visit(void) {
  if (begun++ >= VISITS)
    return;
  uv_tcp_t *client = malloc(sizeof *client);
  MUST(uv_tcp_init(LOOP, client));
  MUST(uv_tcp_connect(malloc(sizeof(uv_connect_t)), client, (struct sockaddr *)&address,
                      on_connect));
}

/* Clients come and go at random, so no two iterations need be the same. */
static void play_echo(const char *unused) {
  listen_on_loopback(&server, &address, on_connection);
  for (int i = 0; i < CLIENTS; i++)
    visit();
  run_loop();
}

static void do_job(uv_work_t *job) {}

static void after_job(uv_work_t *job, int status) {
  if (++rounds < ROUNDS)
    MUST(uv_queue_work(LOOP, job, do_job, after_job));
}

static void play_jobs(const char *unused) {
  static uv_work_t jobs[8];
  for (int i = 0; i < 8; i++)
    MUST(uv_queue_work(LOOP, &jobs[i], do_job, after_job));
  run_loop();
}

static void on_due(uv_timer_t *timer) {
  if (++rounds == ODD_ROUND)
    uv_timer_start(timer, NULL, 0, 0);
  uv_close((uv_handle_t *)timer, NULL);
}

/* One iteration with very many callbacks. */
static void play_crowd(const char *unused) {
  static uv_timer_t crowd[ROUNDS];
  for (int i = 0; i < ROUNDS; i++)
    start_timer(&crowd[i], on_due, 0, 0);
  run_loop();
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {{"rounds", play_rounds},
                                        {"echo", play_echo},
                                        {"jobs", play_jobs},
                                        {"crowd", play_crowd},
                                        {0}};
  return play_scene(scenes, argc, argv);
}
