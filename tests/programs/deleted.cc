// C++ ways to lose a handle. It is built with optimisation, and with each of several allocators.
#include <cstring>
#include <unistd.h>
#include <uv.h>
#include <vector>

struct Session {
  char name[40];
  uv_timer_t timer;
};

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
  static uv_timer_t last;
  auto *session = new Session;
  uv_timer_init(loop, &session->timer);
  session->timer.data = session;
  uv_timer_start(&session->timer, drop, 0, 0);
  uv_timer_init(loop, &last);
  uv_timer_start(&last, leave, 0, 0);
  return uv_run(loop, UV_RUN_DEFAULT);
}
