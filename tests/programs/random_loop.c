/* A random libuv program for each seed, which logs what an oracle needs to judge its trace.
 *
 *   random_loop SEED MODE CALLBACKS LOG [metrics] [signals]
 *
 * Each callback logs its kind, a prepare handle's count, and its backtrace as offsets in whatever
 * holds libuv. Each wait logs the timeout that the kernel gets and the program's own view of why.
 */
#include "common.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <signal.h>
#include <sys/time.h>

enum { TIMERS = 4, IDLES = 2, STREAMS = 6 };

static FILE *log_file;
static uint64_t state;
static long budget, prepares;
static int closing, in_flight;
static bool stop_asked, is_ending;
static uv_timer_t timers[TIMERS], driver;
static uv_idle_t idles[IDLES];
static uv_prepare_t counter;
static uv_check_t checker;
static uv_async_t async;
static uv_signal_t signaller;
static uv_tcp_t server;
static struct sockaddr_in server_address, udp_address;
static uv_stream_t *streams[STREAMS];
static uv_udp_t *udp;
static char payload[40000];

static void act(void);

static unsigned pick(unsigned count) {
  state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (unsigned)(state >> 33) % count;
}

static void note(const char *kind) {
  static uintptr_t base;
  Dl_info info;
  void *frames[32];
  if (!base && dladdr(uv_version_string(), &info))
    base = (uintptr_t)info.dli_fbase;
  fprintf(log_file, "callback %s %ld", kind, prepares);
  for (int i = 0, count = backtrace(frames, 32); i < count; i++)
    fprintf(log_file, " %lx", (unsigned long)((uintptr_t)frames[i] - base));
  fputc('\n', log_file);
  budget--;
}

/* Called by wait_spy.c, between the probe and the kernel. */
__attribute__((visibility("default"))) void note_wait(int timeout);
void note_wait(int timeout) {
  int idle = 0;
  long next_timer = uv_is_active(HANDLE(&driver)) ? (long)uv_timer_get_due_in(&driver) : LONG_MAX;
  for (int i = 0; i < IDLES; i++)
    idle += uv_is_active(HANDLE(&idles[i]));
  for (int i = 0; i < TIMERS; i++)
    if (uv_is_active(HANDLE(&timers[i])) && (long)uv_timer_get_due_in(&timers[i]) < next_timer)
      next_timer = (long)uv_timer_get_due_in(&timers[i]);
  /* In every version of libuv, an empty queue's first link points to the queue itself. */
  void *first_pending;
  memcpy((void *)&first_pending, (void *)&LOOP->pending_queue, sizeof first_pending);
  fprintf(log_file, "wait %d %d %d %d %d %ld %d\n", timeout, idle, closing, in_flight, stop_asked,
          next_timer == LONG_MAX ? -1 : next_timer, first_pending != (void *)&LOOP->pending_queue);
}

static void on_close(uv_handle_t *handle) {
  note("close");
  closing--;
  free(handle->data);
}

static void close_unless(uv_handle_t *handle, void *spared) {
  if (handle == spared || uv_is_closing(handle))
    return;
  closing++;
  uv_close(handle, on_close);
}

static void *new_handle(void) {
  union uv_any_handle *handle = calloc(1, sizeof *handle);
  return handle->handle.data = handle;
}

static void *new_request(void) {
  in_flight++;
  return calloc(1, sizeof(union uv_any_req));
}

static void submitted(void *request, int result) {
  if (result < 0) {
    in_flight--;
    free(request);
  }
}

static void end_request(const char *kind, void *request) {
  note(kind);
  submitted(request, -1);
  act();
}

#define ON_HANDLE(name, type) \
  static void on_##name(type *handle) { \
    note(#name); \
    act(); \
  }
#define ON_REQUEST(name, type) \
  static void on_##name(type *request, int status) { \
    end_request(#name, request); \
  }

ON_HANDLE(timer, uv_timer_t)
ON_HANDLE(idle, uv_idle_t)
ON_HANDLE(check, uv_check_t)
ON_HANDLE(async, uv_async_t)
ON_REQUEST(write, uv_write_t)
ON_REQUEST(connect, uv_connect_t)
ON_REQUEST(shutdown, uv_shutdown_t)
ON_REQUEST(udp_send, uv_udp_send_t)

static void on_prepare(uv_prepare_t *handle) {
  prepares++;
  note("prepare");
  if (pick(8) == 0)
    act();
}

static void on_signal(uv_signal_t *handle, int signal) {
  note("signal");
  act();
}

static void on_fs(uv_fs_t *request) {
  uv_fs_req_cleanup(request);
  end_request("fs", request);
}

static void on_random(uv_random_t *request, int status, void *bytes, size_t count) {
  end_request("random", request);
}

static void do_work(uv_work_t *request) {
  usleep(100);
}

static void on_after_work(uv_work_t *request, int status) {
  if (!is_ending)
    uv_timer_start(&driver, on_timer, 1, 1);
  end_request("after_work", request);
}

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  note("alloc");
  give_buffer(handle, suggested, buffer);
}

static void drop_stream(unsigned slot) {
  if (streams[slot])
    close_unless(HANDLE(streams[slot]), NULL);
  streams[slot] = NULL;
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  note("read");
  if (count < 0)
    close_unless(HANDLE(stream), NULL);
  act();
}

static void on_recv(uv_udp_t *handle, ssize_t count, const uv_buf_t *buffer,
                    const struct sockaddr *from, unsigned flags) {
  note("recv");
}

static void on_connection(uv_stream_t *listener, int status) {
  uv_tcp_t *peer = new_handle();
  note("connection");
  MUST(uv_tcp_init(LOOP, peer));
  if (uv_accept(listener, STREAM(peer)) < 0 || uv_read_start(STREAM(peer), on_alloc, on_read) < 0)
    close_unless(HANDLE(peer), NULL);
}

static void open_stream(unsigned slot) {
  unsigned how = pick(4);
  void *handle = new_handle(), *other = how < 2 ? new_handle() : new_request();
  streams[slot] = handle;
  if (how < 2) {
    open_pair(LOOP, handle, other);
    MUST(uv_send_buffer_size(handle, &(int){4096}));
    MUST(uv_read_start(other, on_alloc, on_read));
  } else if (how == 2) {
    MUST(uv_tcp_init(LOOP, handle));
    submitted(other, uv_tcp_connect(other, handle, (struct sockaddr *)&server_address, on_connect));
  } else {
    MUST(uv_pipe_init(LOOP, handle, 0));
    uv_pipe_connect(other, handle, "/no/such/socket", on_connect);
  }
}

static void use_stream(void) {
  enum { CANCELS_WRITES = 0x013500 }; /* 1.53 */
  unsigned slot = pick(STREAMS);
  if (!streams[slot]) {
    open_stream(slot);
  } else if (uv_is_writable(streams[slot]) && pick(8)) {
    uv_buf_t buffer = uv_buf_init(payload, pick(2) ? 1 : sizeof payload);
    void *request = new_request();
    int result = uv_write(request, streams[slot], &buffer, 1, on_write);
    if (result == 0 && uv_version() >= CANCELS_WRITES && pick(4) == 0)
      uv_cancel(request);
    submitted(request, result);
    if (pick(4) == 0) {
      request = new_request();
      submitted(request, uv_shutdown(request, streams[slot], on_shutdown));
    }
  }
  if (pick(5) == 0)
    drop_stream(slot);
}

static void use_udp(void) {
  if (!udp) {
    int length = sizeof udp_address;
    MUST(uv_udp_init(LOOP, udp = new_handle()));
    MUST(uv_ip4_addr("127.0.0.1", 0, &udp_address));
    MUST(uv_udp_bind(udp, (struct sockaddr *)&udp_address, 0));
    MUST(uv_udp_getsockname(udp, (struct sockaddr *)&udp_address, &length));
    MUST(uv_udp_recv_start(udp, on_alloc, on_recv));
  }
  for (unsigned count = 1 + pick(2); count--;) {
    uv_buf_t buffer = uv_buf_init(payload, 8);
    void *request = new_request();
    submitted(request,
              uv_udp_send(request, udp, &buffer, 1, (struct sockaddr *)&udp_address, on_udp_send));
  }
  if (pick(4) == 0) {
    close_unless(HANDLE(udp), NULL);
    udp = NULL;
  }
}

static void use_pool(void) {
  static char bytes[8];
  void *request = new_request();
  unsigned how = pick(3);
  if (how == 0) {
    MUST(uv_fs_stat(LOOP, request, ".", on_fs));
  } else if (how == 1) {
    MUST(uv_random(LOOP, request, bytes, sizeof bytes, 0, on_random));
  } else {
    MUST(uv_queue_work(LOOP, request, do_work, on_after_work));
    uv_timer_stop(&driver); /* so that poll sometimes has no timer at all */
    if (pick(3) == 0)
      uv_cancel(request);
  }
}

static void end_all(void) {
  is_ending = true;
  uv_unref(HANDLE(&counter));
  uv_walk(LOOP, close_unless, &counter);
}

/* Fewer than one action for each callback, on average, so that bursts die down and poll waits. */
static void act(void) {
  if (budget <= 0 && !is_ending)
    end_all();
  if (is_ending)
    return;
  unsigned action = pick(32);
  if (action < 6)
    use_stream();
  else if (action < 8)
    use_udp();
  else if (action < 10)
    use_pool();
  else if (action == 10)
    MUST(uv_timer_start(&timers[pick(TIMERS)], on_timer, pick(3), 0));
  else if (action == 11)
    MUST(uv_idle_start(&idles[pick(IDLES)], on_idle));
  else if (action < 18)
    MUST(uv_idle_stop(&idles[pick(IDLES)]));
  else if (action == 18)
    MUST(uv_check_start(&checker, on_check));
  else if (action < 21)
    MUST(uv_check_stop(&checker));
  else if (action == 21)
    MUST(uv_async_send(&async));
  else if (action == 22 && pick(4) == 0)
    raise(SIGUSR1);
  else if (action == 23 && pick(8) == 0)
    stop_asked = (uv_stop(LOOP), true);
}

static void on_alarm(int signal) {}

int main(int argc, char **argv) {
  if (argc < 5 || !(log_file = fopen(argv[4], "w")))
    return 98;
  state = strtoull(argv[1], NULL, 10);
  budget = strtol(argv[3], NULL, 10);
  signal(SIGPIPE, SIG_IGN);
  for (int i = 5; i < argc; i++) {
    if (strcmp(argv[i], "metrics") == 0) {
      MUST(uv_loop_configure(LOOP, UV_METRICS_IDLE_TIME));
    } else {
      sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
      setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    }
  }
  for (int i = 0; i < TIMERS; i++)
    MUST(uv_timer_init(LOOP, &timers[i]));
  for (int i = 0; i < IDLES; i++)
    MUST(uv_idle_init(LOOP, &idles[i]));
  MUST(uv_prepare_init(LOOP, &counter));
  MUST(uv_prepare_start(&counter, on_prepare));
  MUST(uv_check_init(LOOP, &checker));
  MUST(uv_async_init(LOOP, &async, on_async));
  MUST(uv_signal_init(LOOP, &signaller));
  MUST(uv_signal_start(&signaller, on_signal, SIGUSR1));
  listen_on_loopback(&server, &server_address, on_connection);
  start_timer(&driver, on_timer, 0, 1);

  while (uv_run(LOOP, (uv_run_mode)strtol(argv[2], NULL, 10)))
    stop_asked = false;
  return fclose(log_file);
}
