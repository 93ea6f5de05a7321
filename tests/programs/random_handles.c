/* Makes handles of every type at random from a seed, prints what libuv's own functions say of each
 * as JSON lines, and then waits for `uvtrace inspect` to say the same. */
#include "common.h"

#include <signal.h>
#include <sys/prctl.h>

static void on_timer(uv_timer_t *timer) {}
static void on_prepare(uv_prepare_t *prepare) {}
static void on_check(uv_check_t *check) {}
static void on_async(uv_async_t *async) {}
static void on_signal(uv_signal_t *signal, int number) {}
static void on_poll(uv_poll_t *poll, int status, int events) {}
static void on_connection(uv_stream_t *server, int status) {}
static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  stream->data = (void *)"(at its end)";
}
static void on_datagram(uv_udp_t *udp, ssize_t count, const uv_buf_t *buffer,
                        const struct sockaddr *from, unsigned flags) {}
static void on_change(uv_fs_event_t *event, const char *name, int events, int status) {}
static void on_stat(uv_fs_poll_t *poll, int status, const uv_stat_t *before, const uv_stat_t *now) {
}
static void on_child_exit(uv_process_t *process, int64_t status, int signal) {}

/* A handle's data is the name of its callback, once it has one. */
#define WITH(callback) (as->handle.data = (void *)#callback, callback)

static void make_socket(union uv_any_handle *as, bool starts) {
  struct sockaddr_in address;
  uv_os_sock_t ends[2];
  MUST(uv_ip4_addr("127.0.0.1", 0, &address));
  switch (rand() % 4) {
  case 0:
    if (starts)
      listen_on_loopback(&as->tcp, &address, WITH(on_connection));
    else
      MUST(uv_tcp_init(LOOP, &as->tcp));
    break;
  case 1:
    MUST(uv_udp_init(LOOP, &as->udp));
    MUST(uv_udp_bind(&as->udp, (struct sockaddr *)&address, 0));
    MUST(starts ? uv_udp_recv_start(&as->udp, give_buffer, WITH(on_datagram)) : 0);
    break;
  case 2:
    MUST(uv_socketpair(SOCK_STREAM, 0, ends, 0, 0));
    MUST(uv_pipe_init(LOOP, &as->pipe, 0));
    MUST(uv_pipe_open(&as->pipe, ends[0]));
    MUST(starts ? uv_read_start(&as->stream, give_buffer, WITH(on_read)) : 0);
    if (starts && rand() % 2)
      MUST(shutdown(ends[1], SHUT_WR));
    break;
  default:
    MUST(uv_socketpair(SOCK_STREAM, 0, ends, 0, 0));
    MUST(uv_poll_init(LOOP, &as->poll, ends[0]));
    MUST(starts ? uv_poll_start(&as->poll, UV_READABLE, WITH(on_poll)) : 0);
  }
}

static void make_handle(union uv_any_handle *as, char *directory) {
  bool starts = rand() % 4;
  char *child[] = {(char *)"sleep", (char *)"600", NULL};
  switch (rand() % 12) {
  case 0:
    MUST(uv_timer_init(LOOP, &as->timer));
    MUST(starts ? uv_timer_start(&as->timer, WITH(on_timer), 600000U + (unsigned)rand() % 9000000,
                                 (unsigned)rand() % 3 * 1000)
                : 0);
    break;
  case 1:
    MUST(uv_prepare_init(LOOP, &as->prepare));
    MUST(starts ? uv_prepare_start(&as->prepare, WITH(on_prepare)) : 0);
    break;
  case 2:
    MUST(uv_check_init(LOOP, &as->check));
    MUST(starts ? uv_check_start(&as->check, WITH(on_check)) : 0);
    break;
  case 3:
    MUST(uv_async_init(LOOP, &as->async, WITH(on_async)));
    break;
  case 4:
    MUST(uv_signal_init(LOOP, &as->signal));
    MUST(starts ? uv_signal_start(&as->signal, WITH(on_signal), rand() % 2 ? SIGUSR1 : SIGHUP) : 0);
    break;
  case 5:
    MUST(uv_fs_event_init(LOOP, &as->fs_event));
    MUST(starts ? uv_fs_event_start(&as->fs_event, WITH(on_change), directory, 0) : 0);
    break;
  case 6:
    MUST(uv_fs_poll_init(LOOP, &as->fs_poll));
    MUST(starts ? uv_fs_poll_start(&as->fs_poll, WITH(on_stat), directory, 600000) : 0);
    break;
  case 7:
    MUST(uv_spawn(LOOP, &as->process, &(uv_process_options_t){WITH(on_child_exit), *child, child}));
    break;
  default:
    make_socket(as, starts);
  }
}

static void print_details(union uv_any_handle *as) {
  uv_handle_type type = as->handle.type;
  struct sockaddr_in address = {0};
  char path[4096] = "";
  size_t size = sizeof path;
  int fd, length = sizeof address;
  bool has_fd = uv_fileno(&as->handle, &fd) == 0;
  if (has_fd)
    printf(",\"fd\":%d", fd);
  if (has_fd && (type == UV_TCP || type == UV_UDP) &&
      getsockname(fd, (struct sockaddr *)&address, (socklen_t *)&length) == 0)
    printf(",\"address\":\"127.0.0.1:%d\"", ntohs(address.sin_port));
  if (type == UV_TIMER)
    printf(",\"repeat_ms\":%d", (int)uv_timer_get_repeat(&as->timer));
  if (type == UV_TIMER && uv_is_active(&as->handle))
    printf(",\"due_ms\":%d", (int)uv_timer_get_due_in(&as->timer));
  if (type == UV_PROCESS)
    printf(",\"pid\":%d", uv_process_get_pid(&as->process));
  if (type == UV_SIGNAL && as->signal.signum)
    printf(",\"signal\":%d", as->signal.signum);
  if (type == UV_FS_EVENT && uv_fs_event_getpath(&as->fs_event, path, &size) == 0)
    printf(",\"path\":\"%s\"", path);
  if (type == UV_FS_POLL && uv_fs_poll_getpath(&as->fs_poll, path, &size) == 0)
    printf(",\"path\":\"%s\",\"repeat_ms\":600000", path);
}

static void print_handle(uv_handle_t *handle, void *unused) {
  printf("{\"type\":\"%s\",\"active\":%s,\"referenced\":%s,\"closing\":false",
         uv_handle_type_name(handle->type), uv_is_active(handle) ? "true" : "false",
         uv_has_ref(handle) ? "true" : "false");
  if (handle->data)
    printf(",\"callback\":\"%s\"", (char *)handle->data);
  print_details((union uv_any_handle *)handle);
  puts("}");
}

static void report(uv_timer_t *timer) {
  uv_walk(LOOP, print_handle, NULL);
  puts("ready");
  fflush(stdout);
}

int main(int argc, char **argv) {
  static uv_async_t keeper = {.data = (void *)"on_async"};
  static uv_timer_t reporter = {.data = (void *)"report"};
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  srand((unsigned)atoi(argv[1]));
  for (int i = 0; i < 60; i++) {
    union uv_any_handle *as = memset(malloc(sizeof *as), 0xa5, sizeof *as);
    as->handle.data = NULL;
    make_handle(as, argv[2]);
    if (rand() % 4 == 0)
      uv_unref(&as->handle);
    if (rand() % 6 == 0 && as->handle.type != UV_FS_POLL)
      uv_close(&as->handle, NULL);
  }
  MUST(uv_async_init(LOOP, &keeper, on_async));
  uv_run(LOOP, UV_RUN_NOWAIT); /* finishes the closes */
  start_timer(&reporter, report, 0, 0);
  run_loop();
}
