// C++ ways to lose a handle. It is built with optimisation, and with each of several allocators.
#include <cstring>
#include <unistd.h>
#include <uv.h>
#include <vector>

struct Session {
  char name[40];
  uv_timer_t timer;

  void start() {
    uv_timer_init(uv_default_loop(), &timer);
  }
};

// By its namespace, this is not the user's.
namespace uvw {
__attribute__((noinline)) void destroy(Session *session) {
  delete session;
  getpid(); // so that the delete is no jump
}
} // namespace uvw

__attribute__((noinline)) static void start_local() {
  Session session;
  session.start();
}

static void drop_in_library(uv_timer_t *timer) {
  uvw::destroy(static_cast<Session *>(timer->data));
}

static void leave(uv_timer_t *) {
  _exit(0);
}

static void drop(uv_timer_t *timer) {
  auto *session = static_cast<Session *>(timer->data);
  uv_close(reinterpret_cast<uv_handle_t *>(timer), nullptr);
  delete session; /* @delete */
}

int main(int, char **argv) {
  uv_loop_t *loop = uv_default_loop();
  if (std::strcmp(argv[1], "vector") == 0) {
    std::vector<Session> sessions(1);
    uv_timer_init(loop, &sessions[0].timer);
    sessions.resize(100); /* @vector */
    uv_update_time(loop);
    _exit(0);
  }
  if (std::strcmp(argv[1], "member") == 0) {
    start_local();
    uv_update_time(loop);
    _exit(0);
  }
  static uv_timer_t last;
  auto *session = new Session;
  uv_timer_init(loop, &session->timer);
  session->timer.data = session;
  uv_timer_start(&session->timer, std::strcmp(argv[1], "jump") == 0 ? drop_in_library : drop, 0, 0);
  uv_timer_init(loop, &last);
  uv_timer_start(&last, leave, 0, 0);
  return uv_run(loop, UV_RUN_DEFAULT);
}
