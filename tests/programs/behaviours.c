/* Scenes for the finer points of libuv's API, and for the text trace. */
#include "common.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static int count;

static void close_self(void *handle) {
  uv_close(handle, NULL);
}

static void first_idle(uv_idle_t *idle) {
  close_self(idle);
}

static void second_idle(uv_idle_t *idle) {
  exit(96);
}

static void free_self(uv_handle_t *handle) {
  memset(handle, 0xff, sizeof(uv_timer_t));
  free(handle);
}

static void repeat_thrice(uv_timer_t *timer) {
  if (++count == 3)
    uv_close(HANDLE(timer), free_self);
}

static void count_handle(uv_handle_t *handle, void *total) {
  ++*(int *)total;
}

static void quirks(const char *argument) {
  static uv_idle_t idle;
  int handles = 0;
  MUST(uv_idle_init(LOOP, &idle));
  MUST(uv_idle_start(&idle, first_idle));
  errno = EDOM;
  MUST(uv_idle_start(&idle, second_idle)); /* libuv keeps the first */
  printf("errno kept: %d\n", errno == EDOM);
  uv_timer_t *timer = malloc(sizeof *timer);
  timer->data = &handles;
  start_timer(timer, repeat_thrice, 1, 1);
  uv_walk(LOOP, count_handle, &handles);
  printf("handles: %d, data kept: %d\n", handles, timer->data == &handles);
  run_loop();
}

static void on_poll(uv_poll_t *handle, int status, int events) {
  close_self(handle);
}

static void on_fs_event(uv_fs_event_t *handle, const char *name, int events, int status) {
  close_self(handle);
}

static void on_fs_poll(uv_fs_poll_t *handle, int status, const uv_stat_t *before,
                       const uv_stat_t *now) {
  close_self(handle);
}

static void on_child_exit(uv_process_t *handle, int64_t status, int signal) {
  close_self(handle);
}

static void on_address(uv_getaddrinfo_t *request, int status, struct addrinfo *found) {
  uv_freeaddrinfo(found);
}

static void on_name(uv_getnameinfo_t *request, int status, const char *host, const char *service) {}

static void on_tty_write(uv_write_t *request, int status) {
  close_self(request->handle);
}

/* The kinds that random_loop.c leaves out. The look-ups are numeric, and ask no server. */
static void other_kinds(const char *directory) {
  static uv_poll_t poller;
  static uv_fs_event_t watcher;
  static uv_fs_poll_t file_poller;
  static uv_process_t child;
  static uv_getaddrinfo_t address_request;
  static uv_getnameinfo_t name_request;
  static uv_tty_t tty;
  static uv_write_t write_request;
  static uv_fs_t copy_request;
  static char shell[] = "sh", flag[] = "-c", script[] = "exit 3";
  struct sockaddr_in address;
  int ends[2], terminal = MUST(posix_openpt(O_RDWR | O_NOCTTY));
  MUST(chdir(directory));
  MUST(uv_pipe(ends, 0, 0));
  MUST(uv_poll_init(LOOP, &poller, ends[1]));
  MUST(uv_poll_start(&poller, UV_WRITABLE, on_poll));
  MUST(uv_fs_event_init(LOOP, &watcher));
  MUST(uv_fs_event_start(&watcher, on_fs_event, ".", 0));
  MUST(uv_fs_copyfile(LOOP, &copy_request, "/proc/self/exe", "copy", 0, uv_fs_req_cleanup));
  MUST(uv_fs_poll_init(LOOP, &file_poller));
  MUST(uv_fs_poll_start(&file_poller, on_fs_poll, "missing", 10));
  MUST(uv_spawn(LOOP, &child,
                &(uv_process_options_t){on_child_exit, shell, (char *[]){shell, flag, script, NULL},
                                        (char *[]){NULL}}));
  MUST(uv_getaddrinfo(LOOP, &address_request, on_address, "127.0.0.1", NULL,
                      &(struct addrinfo){.ai_flags = AI_NUMERICHOST}));
  MUST(uv_ip4_addr("127.0.0.1", 80, &address));
  MUST(uv_getnameinfo(LOOP, &name_request, on_name, (struct sockaddr *)&address,
                      NI_NUMERICHOST | NI_NUMERICSERV));
  MUST(uv_tty_init(LOOP, &tty, terminal, 0));
  MUST(uv_write(&write_request, STREAM(&tty), &(uv_buf_t){shell, 2}, 1, on_tty_write));
  run_loop();
}

static void on_connect(uv_connect_t *request, int status) {
  close_self(request->handle);
}

static void newer_function(const char *argument) {
  static uv_pipe_t pipe;
  static uv_connect_t request;
  int (*connect2)(uv_connect_t *, uv_pipe_t *, const char *, size_t, unsigned, uv_connect_cb) =
      (__typeof__(connect2))dlsym(RTLD_DEFAULT, "uv_pipe_connect2");
  MUST(uv_pipe_init(LOOP, &pipe, 0));
  MUST(connect2(&request, &pipe, "/no/such/socket", 15, 0, on_connect));
  run_loop();
}

static void newer_udp(const char *argument) {
  static uv_udp_t udp;
  static char bytes[8];
  int (*open_ex)(uv_udp_t *, int, unsigned) =
      (__typeof__(open_ex))dlsym(RTLD_DEFAULT, "uv_udp_open_ex");
  int (*try_send2)(uv_udp_t *, unsigned, uv_buf_t **, unsigned *, struct sockaddr **, unsigned) =
      (__typeof__(try_send2))dlsym(RTLD_DEFAULT, "uv_udp_try_send2");
  struct sockaddr_in address;
  uv_buf_t parts[] = {{bytes, 3}, {bytes, 4}, {bytes, 5}};
  MUST(uv_ip4_addr("127.0.0.1", 0, &address));
  MUST(uv_udp_init(LOOP, &udp));
  MUST(open_ex(&udp, socket(AF_INET, SOCK_DGRAM, 0), 0));
  MUST(uv_udp_bind(&udp, (struct sockaddr *)&address, 0));
  MUST(uv_udp_getsockname(&udp, (struct sockaddr *)&address, &(int){sizeof address}));
  MUST(uv_udp_connect(&udp, (struct sockaddr *)&address));
  MUST(try_send2(&udp, 2, (uv_buf_t *[]){parts, parts + 2}, (unsigned[]){2, 1},
                 (struct sockaddr *[2]){0}, 0));
  MUST(uv_udp_connect(&udp, NULL));
  printf("127.0.0.1:%d\n", ntohs(address.sin_port));
}

static void close_on_error(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
  if (size < 0)
    close_self(stream);
}

/* A socket that is closed with data unread resets its peer. */
static void reset_by_peer(const char *argument) {
  static uv_pipe_t near, far;
  static char byte;
  open_pair(LOOP, &near, &far);
  MUST(uv_try_write(STREAM(&near), &(uv_buf_t){&byte, 1}, 1));
  close_self(&far);
  MUST(uv_read_start(STREAM(&near), give_buffer, close_on_error));
  run_loop();
}

static void print_in_every_way(uv_timer_t *timer) {
  static char start[] = "wri", end[] = "tev\n";
  printf("printf %d\n", 1);
  puts("puts");
  fwrite("fwrite\n", 1, 7, stdout);
  fputs_unlocked("unlocked\n", stdout);
  fflush(stdout);
  MUST((int)write(STDOUT_FILENO, "write\n", 6));
  MUST((int)writev(STDOUT_FILENO, (struct iovec[]){{start, 3}, {end, 4}}, 2));
  errno = ENOENT;
  perror("perror");
  printf("\033]0;title\007 \xff caf\xc3\xa9 </script><!--\r\n");
  printf("no newline");
}

static void output(const char *argument) {
  run_in_timer(print_in_every_way);
  printf("\nafter\n");
  fflush(stdout);
  syscall(SYS_write, STDOUT_FILENO, "raw\n", 4);
}

static const char *pattern;

static void on_patterned_idle(uv_idle_t *idle) {
  count++;
  if (strcmp(pattern, "cycle") == 0 && count % 3 == 0)
    uv_ref(HANDLE(idle));
  if (strcmp(pattern, "odd-one") == 0 && count == 500)
    puts("the odd one");
  if (strcmp(pattern, "slow-one") == 0 && (count == 500 || count == 700))
    uv_sleep(count == 500 ? 20 : 100);
  if (strcmp(pattern, "chatty") == 0)
    printf("line %d\n", count);
  if (count == (strcmp(pattern, "chatty") == 0 ? 50000 : 1000))
    close_self(idle);
}

static void repeats(const char *argument) {
  static uv_idle_t idle;
  pattern = argument;
  MUST(uv_idle_init(LOOP, &idle));
  MUST(uv_idle_start(&idle, on_patterned_idle));
  while (uv_run(LOOP, strcmp(pattern, "nowait") == 0 ? UV_RUN_NOWAIT : UV_RUN_DEFAULT))
    continue;
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"quirks", quirks},
      {"other-kinds", other_kinds},
      {"newer-function", newer_function},
      {"newer-udp", newer_udp},
      {"output", output},
      {"repeats", repeats},
      {"reset", reset_by_peer},
      {0},
  };
  return play_scene(scenes, argc, argv);
}
