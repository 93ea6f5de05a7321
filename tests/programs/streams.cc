// C++ streams, mangled names, and an exception that leaves uv_run.
#include <iostream>
#include <stdexcept>
#include <unistd.h>
#include <uv.h>

namespace app {
template <typename T> struct Printer {
  static void print(uv_timer_t *) {
    std::cout << "cout " << 1 << std::endl;
    std::cerr << "cerr\n";
    throw std::runtime_error("thrown");
  }
};
} // namespace app

int main(int argc, char **) {
  std::ios::sync_with_stdio(argc < 2);
  uv_timer_t timer;
  uv_timer_init(uv_default_loop(), &timer);
  uv_timer_start(&timer, app::Printer<int>::print, 0, 0);
  try {
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  } catch (const std::exception &error) {
#ifdef SLEEPS
    usleep(400000);
#endif
    std::cout << "caught " << error.what() << std::endl;
  }
  uv_close(reinterpret_cast<uv_handle_t *>(&timer), nullptr);
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
