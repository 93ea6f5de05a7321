/* What the test programs share: checked calls, and a table of scenes picked by argv[1]. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#define MUST(call) must((call), #call)
#define HANDLE(handle) ((uv_handle_t *)(handle))
#define STREAM(handle) ((uv_stream_t *)(handle))
#define LOOP uv_default_loop()

static inline int must(int result, const char *call) {
  if (result < 0) {
    fprintf(stderr, "%s: %s\n", call, uv_strerror(result));
    exit(99);
  }
  return result;
}

static inline void spin_for_us(uint64_t us) {
  for (uint64_t until = uv_hrtime() + us * 1000; uv_hrtime() < until;)
    continue;
}

static inline void spin_for(uint64_t ms) {
  spin_for_us(ms * 1000);
}

/* A spin is judged by its CPU time, which a busy machine hands out slowly. */
static inline bool has_spun_enough(void) {
  return clock() > CLOCKS_PER_SEC / 6;
}

static inline void start_timer(uv_timer_t *timer, uv_timer_cb callback, uint64_t in,
                               uint64_t every) {
  MUST(uv_timer_init(LOOP, timer));
  MUST(uv_timer_start(timer, callback, in, every));
}

static inline void run_loop(void) {
  MUST(uv_run(LOOP, UV_RUN_DEFAULT));
}

static inline void run_in_timer(uv_timer_cb callback) {
  static uv_timer_t timer;
  start_timer(&timer, callback, 0, 0);
  run_loop();
}

static inline void give_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  static char bytes[64 << 10];
  *buffer = uv_buf_init(bytes, sizeof bytes);
}

static inline void open_pair(uv_loop_t *loop, uv_pipe_t *a, uv_pipe_t *b) {
  uv_os_sock_t ends[2];
  MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)); /* older than uv_socketpair */
  MUST(uv_pipe_init(loop, a, 0));
  MUST(uv_pipe_open(a, ends[0]));
  MUST(uv_pipe_init(loop, b, 0));
  MUST(uv_pipe_open(b, ends[1]));
}

/* Listens on a port of the system's choice, and says which in `address`. */
static inline void listen_on_loopback(uv_tcp_t *server, struct sockaddr_in *address,
                                      uv_connection_cb callback) {
  int length = sizeof *address;
  MUST(uv_ip4_addr("127.0.0.1", 0, address));
  MUST(uv_tcp_init(LOOP, server));
  MUST(uv_tcp_bind(server, (struct sockaddr *)address, 0));
  MUST(uv_listen(STREAM(server), 4096, callback));
  MUST(uv_tcp_getsockname(server, (struct sockaddr *)address, &length));
}

struct scene {
  const char *name;
  void (*play)(const char *argument);
};

static inline int play_scene(const struct scene *scenes, int argc, char **argv) {
  for (; scenes->name && argc > 1; scenes++) {
    if (strcmp(scenes->name, argv[1]) == 0) {
      scenes->play(argc > 2 ? argv[2] : "");
      return 0;
    }
  }
  fputs("no such scene\n", stderr);
  return 98;
}
