/* Programs that are slow, or grow, without breaking a rule: slowness SCENE [fixed]. */
#include "common.h"

#include <sys/socket.h>

static bool is_fixed;
static int count;

static void free_handle(uv_handle_t *handle) {
  free(handle);
}

static void close_any(uv_handle_t *handle, void *unused) {
  if (!uv_is_closing(handle))
    uv_close(handle, NULL);
}

static void render(void) {
  uv_sleep(20); /* @long-iteration */
}

static void on_page_due(uv_timer_t *timer) {
  if (!is_fixed)
    render();
}

static void long_iteration(const char *unused) {
  static uv_timer_t timers[90];
  for (int i = 0; i < 90; i++)
    start_timer(&timers[i], on_page_due, 0, 0);
  run_loop();
}

static void do_nothing(uv_timer_t *timer) {}

static void wait_on_other_loop(uv_timer_t *timer) {
  static uv_loop_t other;
  static uv_timer_t delay;
  MUST(uv_loop_init(&other));
  MUST(uv_timer_init(is_fixed ? timer->loop : &other, &delay));
  MUST(uv_timer_start(&delay, do_nothing, 600, 0));
  uv_run(&other, UV_RUN_DEFAULT); /* @other-loop */
}

static void other_loop(const char *unused) {
  run_in_timer(wait_on_other_loop);
}

static uv_tcp_t server;
static struct sockaddr_in address;

static int dial(void) {
  int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));
  MUST(connect(fd, (struct sockaddr *)&address, sizeof address));
  return fd;
}

static void on_input(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  if (size < 0 && is_fixed)
    uv_close(HANDLE(stream), free_handle);
  if (size < 0 && ++count == 30)
    uv_walk(LOOP, close_any, NULL);
}

static void on_visitor(uv_stream_t *listener, int status) {
  uv_tcp_t *visitor = malloc(sizeof *visitor);
  MUST(uv_tcp_init(LOOP, visitor)); /* @handles-pile-up */
  MUST(uv_accept(listener, STREAM(visitor)));
  MUST(uv_read_start(STREAM(visitor), give_buffer, on_input));
}

static void pile_up(const char *unused) {
  listen_on_loopback(&server, &address, on_visitor);
  for (int i = 0; i < 30; i++)
    close(dial());
  run_loop();
}

static void on_caller(uv_stream_t *listener, int status) {
  uv_tcp_t *caller = malloc(sizeof *caller);
  MUST(uv_tcp_init(LOOP, caller));
  MUST(uv_accept(listener, STREAM(caller)));
  uv_close(HANDLE(caller), free_handle);
  if (++count == 60)
    uv_walk(LOOP, close_any, NULL);
}

static void do_chores(uv_check_t *check) {
  uv_sleep(is_fixed ? 0 : 35);
}

static void accept_queue(const char *unused) {
  static uv_check_t chores;
  int length = sizeof address;
  MUST(uv_ip4_addr("127.0.0.1", 0, &address));
  MUST(uv_tcp_init(LOOP, &server));
  MUST(uv_tcp_bind(&server, (struct sockaddr *)&address, 0));
  MUST(uv_listen(STREAM(&server), 128, on_caller)); /* @accept-queue */
  MUST(uv_tcp_getsockname(&server, (struct sockaddr *)&address, &length));
  MUST(uv_check_init(LOOP, &chores));
  MUST(uv_check_start(&chores, do_chores));
  for (int i = 0; i < 60; i++)
    dial();
  run_loop();
}

static void on_tick(uv_timer_t *timer) {
  static uint64_t start;
  start = count ? start : uv_now(LOOP);
  if (++count < 20) {
    uv_sleep(is_fixed ? 0 : 40);
    return;
  }
  printf("%d\n", (int)(uv_now(LOOP) - start - 19 * 10));
  uv_timer_stop(timer);
}

/* Prints by how many milliseconds its 20th tick is late, counted from its first. */
static void timer_drift(const char *unused) {
  static uv_timer_t timer;
  MUST(uv_timer_init(LOOP, &timer));
  MUST(uv_timer_start(&timer, on_tick, 0, 10)); /* @timer-drift */
  run_loop();
}

static int far_end;
static char bytes[32 << 20];

static void read_all(void *unused) {
  uv_sleep(is_fixed ? 0 : 700);
  for (char buffer[1 << 16]; read(far_end, buffer, sizeof buffer) > 0;)
    continue;
}

static void on_sent(uv_write_t *request, int status) {
  uv_walk(LOOP, close_any, NULL);
}

static void on_reader(uv_stream_t *listener, int status) {
  static uv_tcp_t reader;
  static uv_write_t request;
  uv_buf_t buffer = uv_buf_init(bytes, is_fixed ? 1 : sizeof bytes);
  MUST(uv_tcp_init(LOOP, &reader));
  MUST(uv_accept(listener, STREAM(&reader)));
  MUST(uv_write(&request, STREAM(&reader), &buffer, 1, on_sent)); /* @slow-peer */
}

/* Prints the peer's port. */
static void slow_peer(const char *unused) {
  uv_thread_t thread;
  struct sockaddr_in own = {0};
  listen_on_loopback(&server, &address, on_reader);
  far_end = dial();
  MUST(getsockname(far_end, (struct sockaddr *)&own, &(socklen_t){sizeof own}));
  printf("%d\n", ntohs(own.sin_port));
  MUST(uv_thread_create(&thread, read_all, NULL));
  run_loop();
  uv_thread_join(&thread);
}

static void hold_worker(uv_work_t *job) {
  uv_sleep(150);
}

static void on_address(uv_getaddrinfo_t *request, int status, struct addrinfo *found) {
  uv_freeaddrinfo(found);
}

static void lookup_behind_work(const char *unused) {
  static uv_work_t jobs[4];
  static uv_getaddrinfo_t lookup;
  for (int i = 0; i < 4; i++)
    MUST(uv_queue_work(LOOP, &jobs[i], hold_worker, NULL));
  MUST(uv_getaddrinfo(LOOP, &lookup, on_address, "127.0.0.1", NULL,
                      &(struct addrinfo){.ai_flags = AI_NUMERICHOST}));
  run_loop();
}

/* Stands in for a slow name server, and asks nobody. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
  uv_sleep(100);
  return EAI_NONAME;
}

static void lookups(const char *unused) {
  static uv_getaddrinfo_t requests[3];
  for (int i = 0; i < 3; i++)
    MUST(uv_getaddrinfo(LOOP, &requests[i], on_address, "127.0.0.1", NULL, NULL));
  run_loop();
}

/* Reading a listing to its end frees it. Stopping early does not. */
static void listing(const char *unused) {
  uv_fs_t request;
  uv_dirent_t entry;
  for (int i = 0; i < 3; i++) {
    MUST(uv_fs_scandir(NULL, &request, "/", 0, NULL)); /* @listing */
    while (uv_fs_scandir_next(&request, &entry) == 0 && is_fixed)
      continue;
  }
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {{"long-iteration", long_iteration},
                                        {"other-loop", other_loop},
                                        {"handles-pile-up", pile_up},
                                        {"accept-queue", accept_queue},
                                        {"timer-drift", timer_drift},
                                        {"slow-peer", slow_peer},
                                        {"lookup-behind-work", lookup_behind_work},
                                        {"lookups", lookups},
                                        {"listing", listing},
                                        {0}};
  is_fixed = argc > 2;
  return play_scene(scenes, argc, argv);
}
