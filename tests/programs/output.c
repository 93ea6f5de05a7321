/* Programs that print, and move their streams about while they do. */
#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio_ext.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <utmp.h>

static unsigned seed, serial;
static int places[4]; /* standard output, standard error, /dev/null and a file */
static FILE *libc_stdout, *other_stdout;
static bool has_raw_writes;

static unsigned pick(unsigned count) {
  return (unsigned)rand_r(&seed) % count;
}

/* No two texts are alike, so each can be looked for in a recording. */
static const char *next_text(void) {
  static char text[16 << 10];
  int padding = pick(20) ? 0 : (int)pick(9000);
  snprintf(text, sizeof text, "<text %u>%*s%s", ++serial, padding, "", pick(5) ? "\n" : "");
  return text;
}

static void write_directly(int fd, const char *text, bool is_raw) {
  struct iovec parts[] = {{(char *)text, 3}, {NULL, 0}, {(char *)text + 3, strlen(text) - 3}};
  MUST((int)(is_raw    ? syscall(SYS_write, fd, text, strlen(text))
             : pick(2) ? write(fd, text, strlen(text))
                       : writev(fd, parts, 3)));
}

static void write_to_copy(const char *text) {
  int original = places[pick(4)];
  int fd = MUST(pick(2) ? dup(original) : fcntl(original, F_DUPFD, 20));
  write_directly(fd, text, false);
  MUST(pick(2) ? close(fd) : (int)syscall(SYS_close, fd));
  int again = MUST(memfd_create("elsewhere", 0)); /* often with the same number */
  write_directly(again, next_text(), false);
  close(again);
}

static void start_child(const char *text) {
  char *words[] = {(char *)"printf", (char *)"%s", (char *)text, NULL};
  int place = places[pick(4)];
  pid_t child;
  if (pick(2)) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, place, STDOUT_FILENO);
    MUST(-posix_spawnp(&child, words[0], &actions, NULL, words, environ));
  } else if ((child = vfork()) == 0) {
    dup2(place, STDOUT_FILENO); /* NOLINT(clang-analyzer-unix.Vfork): it is what is tested */
    execvp(words[0], words);
    _exit(1);
  }
  waitpid(child, NULL, 0);
}

static _Noreturn void end_somehow(void) {
  unsigned way = pick(4);
  if (way == 0)
    raise(SIGKILL);
  if (way == 1)
    _exit(0);
  exit(0);
}

static void take_step(void) {
  const char *text = next_text();
  pid_t child;
  switch (pick(18)) {
  case 0:
    fflush(stdout);
    break;
  case 1:
    fputs(text, stderr);
    break;
  case 2:
    write_directly(1 + (int)pick(2), text, has_raw_writes && pick(2));
    break;
  case 3:
    MUST(dup2(places[pick(4)], 1 + (int)pick(2)));
    break;
  case 4:
    MUST(dup2(places[0], STDOUT_FILENO));
    break;
  case 5:
    if (pick(3) == 0 && !freopen("/dev/null", "w", libc_stdout))
      exit(99);
    break;
  case 6:
    stdout = pick(3) ? libc_stdout : other_stdout;
    break;
  case 7:
    if ((child = MUST(fork())) == 0) {
      fputs(text, stdout);
      end_somehow();
    }
    waitpid(child, NULL, 0);
    break;
  case 8:
    write_to_copy(text);
    break;
  case 9:
    start_child(text);
    break;
  case 10:
    while (*text)
      putchar_unlocked(*text++);
    break;
  case 11:
    if (pick(4) == 0)
      __fpurge(stdout);
    break;
  default:
    printf("%s", text);
  }
}

static void on_step(uv_idle_t *idle) {
  take_step();
  if (serial > 60)
    uv_idle_stop(idle);
}

/* The argument is a seed. An odd one takes its steps in callbacks. */
static void shuffle(const char *argument) {
  static uv_idle_t idle;
  seed = (unsigned)strtoul(argument, NULL, 10);
  bool uses_loop = seed % 2;
  has_raw_writes = getenv("RAW_WRITES");
  places[0] = MUST(dup(STDOUT_FILENO));
  places[1] = MUST(dup(STDERR_FILENO));
  places[2] = MUST(open("/dev/null", O_WRONLY));
  places[3] = MUST(memfd_create("log", 0));
  libc_stdout = stdout;
  other_stdout = fdopen(dup(places[pick(4)]), "w");
  MUST(uv_idle_init(LOOP, &idle));
  MUST(uv_idle_start(&idle, on_step));
  if (uses_loop)
    run_loop();
  while (serial <= 60)
    on_step(&idle);
  end_somehow();
}

static void on_count(uv_idle_t *idle) {
  printf("iteration %u\n", ++serial);
  if (serial == 2000)
    uv_idle_stop(idle);
}

static void count(const char *argument) {
  static uv_idle_t idle;
  MUST(uv_idle_init(LOOP, &idle));
  MUST(uv_idle_start(&idle, on_count));
  run_loop();
}

static void write_lines(void *name) {
  for (int i = 0; i < 2000; i++)
    dprintf(STDOUT_FILENO, "%s %d\n", (char *)name, i);
}

static void race(const char *argument) {
  static char names[][2] = {"a", "b", "c"};
  uv_thread_t threads[3];
  for (int i = 0; i < 3; i++)
    MUST(uv_thread_create(&threads[i], write_lines, names[i]));
  for (int i = 0; i < 3; i++)
    MUST(uv_thread_join(&threads[i]));
}

static void print_widths(const char *argument) {
  static const int widths[] = {1, 2046, 2047, 2048, 100000};
  for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
    errno = ENOENT;
    int length = dprintf(STDOUT_FILENO, "%*.1m\n", widths[i]);
    dprintf(STDERR_FILENO, "%d\n", length);
  }
}

static void prompt(const char *argument) {
  char name[32] = "";
  printf("Name: ");
  if (*argument)
    fflush(stdout);
  if (fgets(name, sizeof name, stdin) && LOOP)
    printf("hello %s", name);
}

static void *get_cancelled(void *name) {
  struct epoll_event event;
  int poller = epoll_create1(0);
  pthread_cancel(pthread_self());
  if (strcmp(name, "write") == 0)
    return (void *)write(STDOUT_FILENO, "x", 1);
  if (strcmp(name, "writev") == 0)
    return (void *)writev(STDOUT_FILENO, &(struct iovec){(char *)"x", 1}, 1);
  if (strcmp(name, "fputs") == 0)
    fputs("x", stdout);
  if (strcmp(name, "epoll_wait") == 0)
    epoll_wait(poller, &event, 1, 0);
  if (strcmp(name, "epoll_pwait") == 0)
    epoll_pwait(poller, &event, 1, 0, NULL);
  if (strcmp(name, "open") == 0)
    open("/dev/null", O_RDONLY);
  if (strcmp(name, "close") == 0)
    close(poller);
  return NULL;
}

static void cancel(const char *argument) {
  const char *names[] = {"write", "writev", "fputs", "epoll_wait", "epoll_pwait", "open", "close"};
  setvbuf(stdout, NULL, _IONBF, 0);
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, get_cancelled, (void *)names[i]);
    pthread_join(thread, &result);
    printf("%s: %d\n", names[i], result == PTHREAD_CANCELED);
  }
}

static void fault(const char *argument) {
  void *bad = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  printf("%d", write(STDOUT_FILENO, bad, 4) == -1 && errno == EFAULT);
  printf("%d", writev(STDOUT_FILENO, bad, 1) == -1 && errno == EFAULT);
  printf("%d", writev(STDOUT_FILENO, &(struct iovec){bad, 4}, 1) == -1 && errno == EFAULT);
  printf("%d\n", open(bad, O_RDONLY) == -1 && errno == EFAULT);
}

/* For a stream that is /dev/null, which takes bytes without reading them. */
static void write_missing_bytes(const char *argument) {
  size_t page = (size_t)getpagesize();
  char *good = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MUST(mprotect(good + page, page, PROT_NONE));
  MUST((int)write(STDOUT_FILENO, good + page, 4));
  MUST((int)write(STDOUT_FILENO, good + page - 2, 4));
  MUST((int)writev(STDOUT_FILENO, (struct iovec[]){{good + page, 4}, {(char *)"kept\n", 5}}, 2));
}

/* Each way leaves descriptor 1 leading somewhere else, without a call of close or dup2. */
static void leave_streams(const char *way) {
  int done[2], master, terminal;
  char byte;
  MUST(pipe(done));
  if (MUST(fork()) == 0) {
    dprintf(STDOUT_FILENO, "before\n");
    if (strcmp(way, "daemon") == 0) {
      MUST(daemon(1, 0));
    } else if (strcmp(way, "forkpty") == 0 && MUST(forkpty(&master, NULL, NULL, NULL))) {
      wait(NULL);
      _exit(0);
    } else if (strcmp(way, "login_tty") == 0) {
      MUST(openpty(&master, &terminal, NULL, NULL, NULL));
      MUST(login_tty(terminal));
    } else if (strcmp(way, "close_range") == 0) {
      MUST(close_range(STDOUT_FILENO, STDOUT_FILENO, 0));
      MUST(memfd_create("elsewhere", 0));
    } else if (strcmp(way, "close-on-exec") == 0) { /* but this one does not */
      MUST(close_range(STDOUT_FILENO, STDOUT_FILENO, CLOSE_RANGE_CLOEXEC));
    }
    MUST(dprintf(STDOUT_FILENO, "moved\n"));
    _exit((int)write(done[1], "", 1));
  }
  close(done[1]);
  if (read(done[0], &byte, 1) == 1)
    puts("after");
}

static void call_wrapped_functions(int number) {
  struct timespec now;
  struct epoll_event event;
  int copy = dup(STDOUT_FILENO);
  MUST((int)write(copy, "a\n", 2));
  MUST((int)writev(STDOUT_FILENO, &(struct iovec){(char *)"b\n", 2}, 1));
  MUST(close(copy));
  MUST(clock_gettime(CLOCK_MONOTONIC, &now));
  epoll_wait(-1, &event, 1, 0);
}

/* The kernel's signal frame differs between processors, so the handler measures what it uses. */
static char signal_stack[64 << 10], *handler_frame;

static void on_signal(int number) {
  handler_frame = __builtin_frame_address(0);
  call_wrapped_functions(number);
}

static void small_stack(const char *argument) {
  memset(signal_stack, 1, sizeof signal_stack);
  MUST(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL));
  MUST(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK},
                 NULL));
  raise(SIGUSR1);
  char *lowest = signal_stack;
  while (*lowest == 1)
    lowest++;
  printf("%td\n", handler_frame - lowest);
}

#define ALLOW(name) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void sandbox(const char *argument) {
  static char buffer[BUFSIZ];
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      ALLOW(write),
      ALLOW(writev),
      ALLOW(dup),
      ALLOW(close),
      ALLOW(clock_gettime),
      ALLOW(epoll_pwait),
#ifdef SYS_epoll_wait
      ALLOW(epoll_wait),
#endif
      ALLOW(exit_group),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
             &(struct sock_fprog){sizeof filter / sizeof *filter, filter}));
  call_wrapped_functions(0);
  puts("c");
  fflush(stdout);
  _exit(0);
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"shuffle", shuffle},     {"count", count},
      {"race", race},           {"widths", print_widths},
      {"prompt", prompt},       {"cancel", cancel},
      {"fault", fault},         {"small-stack", small_stack},
      {"sandbox", sandbox},     {"missing-bytes", write_missing_bytes},
      {"leave", leave_streams}, {0}};
  return play_scene(scenes, argc, argv);
}
