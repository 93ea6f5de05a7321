/* Stalls whose guilty line is hard to find: in inlined lambdas, and below frame pointers. */
#include <chrono>
#include <cstring>
#include <functional>
#include <string>
#include <sys/socket.h>
#include <thread>
#include <timer_wrapper.h>
#include <unistd.h>

using namespace std::chrono_literals;

/* Leaves frame records on the stack, where a later frame's buffer will not overwrite them. */
static __attribute__((noinline)) int litter(int depth) {
  volatile int kept = depth ? litter(depth - 1) : 0;
  return kept;
}

/* Stopping a thread would cut this read short, so its registers cannot be had. */
static __attribute__((noinline)) void read_from_silent_peer() {
  char buffer[512];
  int ends[2];
  timeval patience = {0, 300000};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  if (read(ends[0], buffer, sizeof buffer) > 0) /* @read */
    _exit(1);
}

static void on_reading_timer(uv_timer_t *) {
  litter(40);
  read_from_silent_peer(); /* @reads */
  litter(0);
}

static void on_sleeping_timer(uv_timer_t *) {
  usleep(500000); /* @long */
  usleep(150000);
  litter(0);
}

int main(int, char **argv) {
  wrapper::timer quick, slow;
  uv_timer_t plain;
  if (strcmp(argv[1], "lambdas") == 0) {
    quick.start([] { std::this_thread::sleep_for(200ms); }); /* @first */
    slow.start([] { std::this_thread::sleep_for(300ms); });  /* @second */
  } else {
    uv_timer_init(uv_default_loop(), &plain);
    uv_timer_start(&plain, strcmp(argv[1], "read") ? on_sleeping_timer : on_reading_timer, 0, 0);
  }
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
