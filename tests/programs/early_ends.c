/* Programs that end too early. Each is correct with the further argument "fixed". */
#include "common.h"

static bool is_fixed;
static uv_timer_t timer;
static uv_tcp_t server, client;
static uv_pipe_t ours, theirs;
static struct sockaddr_in address;

static void on_timer(uv_timer_t *handle) {}

static void never_run(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  MUST(uv_timer_start(&timer, on_timer, 1, 0)); /* @loop-not-run */
  if (is_fixed)
    run_loop();
}

static void wrong_loop(const char *argument) {
  static uv_loop_t other;
  MUST(uv_loop_init(&other));
  MUST(uv_timer_init(is_fixed ? LOOP : &other, &timer)); /* @wrong-loop */
  MUST(uv_timer_start(&timer, on_timer, 1, 0));
  run_loop();
}

static void started_late(const char *argument) {
  MUST(uv_timer_init(LOOP, &timer));
  run_loop();
  MUST(uv_timer_start(&timer, on_timer, 1, 0)); /* @started-late */
  if (is_fixed)
    run_loop();
}

static void one_step(const char *argument) {
  start_timer(&timer, on_timer, is_fixed ? 1 : 60000, 0);
  uv_run(LOOP, is_fixed ? UV_RUN_DEFAULT : UV_RUN_NOWAIT); /* @one-step */
}

static void unreferenced(const char *argument) {
  start_timer(&timer, on_timer, 1, 0);
  if (!is_fixed)
    uv_unref(HANDLE(&timer)); /* @unreferenced-never-fired */
  run_loop();
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  if (size < 0)
    uv_close(HANDLE(stream), NULL);
}

static void close_stream(uv_write_t *request, int status) {
  if (is_fixed)
    uv_close(HANDLE(request->handle), NULL);
}

static void write_plenty(void) {
  static uv_write_t request;
  static char plenty[256 << 10];
  uv_buf_t bytes = uv_buf_init(plenty, sizeof plenty);
  open_pair(LOOP, &ours, &theirs);
  MUST(uv_send_buffer_size(HANDLE(&ours), &(int){16 << 10}));
  MUST(uv_read_start(STREAM(&theirs), give_buffer, on_read));
  MUST(uv_write(&request, STREAM(&ours), &bytes, 1, close_stream)); /* @ended-in-flight */
}

static void write_and_exit(uv_timer_t *handle) {
  write_plenty();
  if (!is_fixed)
    exit(0);
}

static void in_flight(const char *argument) {
  run_in_timer(write_and_exit);
}

static void closed_early(const char *argument) {
  write_plenty();
  if (!is_fixed)
    uv_close(HANDLE(&ours), NULL); /* @closed-before-written */
  run_loop();
}

static void hang_up(uv_stream_t *listener, int status) {
  static uv_tcp_t accepted;
  MUST(uv_tcp_init(LOOP, &accepted));
  MUST(uv_accept(listener, STREAM(&accepted)));
  uv_close(HANDLE(&accepted), NULL);
  uv_close(HANDLE(listener), NULL);
}

static void on_connect(uv_connect_t *request, int status) { /* @unread-connection */
  if (is_fixed)
    MUST(uv_read_start(request->handle, give_buffer, on_read));
}

static void unread(const char *argument) {
  static uv_connect_t request;
  listen_on_loopback(&server, &address, hang_up);
  MUST(uv_tcp_init(LOOP, &client));
  MUST(uv_tcp_connect(&request, &client, (struct sockaddr *)&address, on_connect));
  run_loop();
}

static void address_in_use(const char *argument) {
  static uv_tcp_t second;
  listen_on_loopback(&server, &address, hang_up);
  MUST(uv_tcp_init(LOOP, &second));
  MUST(uv_tcp_bind(&second, (struct sockaddr *)&address, 0));
  int result = uv_listen(STREAM(&second), 1, hang_up); /* @ignored-error */
  if (result < 0 && is_fixed)
    uv_close(HANDLE(&second), NULL);
  if (result < 0 && strcmp(argument, "told") == 0)
    puts(uv_strerror(result));
  uv_close(HANDLE(&server), NULL);
  run_loop();
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"loop-not-run", never_run},
      {"wrong-loop", wrong_loop},
      {"started-late", started_late},
      {"one-step", one_step},
      {"unreferenced-never-fired", unreferenced},
      {"ended-in-flight", in_flight},
      {"closed-before-written", closed_early},
      {"unread-connection", unread},
      {"ignored-error", address_in_use},
      {0},
  };
  is_fixed = strcmp(argv[argc - 1], "fixed") == 0;
  return play_scene(scenes, argc, argv);
}
