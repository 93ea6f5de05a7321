/* Programs whose text stays in stdout's buffer for a long time, or for ever. */
#include "common.h"

#include <signal.h>
#include <stdio_ext.h>
#include <sys/wait.h>

static unsigned count, limit;

static void print_early(uv_timer_t *timer) {
  puts("early");
}

static void wait_for_input(uv_timer_t *timer) {
  uv_stop(LOOP);
  getchar();
}

static void hang(const char *argument) {
  static uv_timer_t second;
  run_in_timer(print_early);
  start_timer(&second, wait_for_input, 0, 0);
  run_loop();
}

static void spin(uv_idle_t *idle) {
  if (++count == limit) {
    puts("late");
    uv_idle_stop(idle);
  }
}

/* The argument is how many iterations come between the two lines. */
static void linger(const char *argument) {
  static uv_idle_t idle;
  limit = (unsigned)strtoul(argument, NULL, 10);
  run_in_timer(print_early);
  MUST(uv_idle_init(LOOP, &idle));
  MUST(uv_idle_start(&idle, spin));
  run_loop();
}

static void print_wide_line(uv_idle_t *idle) {
  printf("%4000u\n", ++count);
  if (count == limit)
    uv_idle_stop(idle);
}

static void print_lines(unsigned lines) {
  static uv_idle_t idle;
  static char buffer[300 << 10];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  limit = lines;
  MUST(uv_idle_init(LOOP, &idle));
  MUST(uv_idle_start(&idle, print_wide_line));
  run_loop();
}

static void large_buffer(const char *argument) {
  print_lines(200);
}

/* Its own line waits while a child writes more than a reader keeps in memory. */
static void crowd(const char *argument) {
  int go[2];
  char byte;
  MUST(pipe(go));
  if (MUST(fork()) == 0) {
    MUST((int)read(go[0], &byte, 1));
    print_lines(5000);
    exit(0);
  }
  run_in_timer(print_early);
  MUST((int)write(go[1], "", 1));
  wait(NULL);
}

static void die(const char *way) {
  run_in_timer(print_early);
  if (strcmp(way, "kill") == 0)
    raise(SIGKILL);
  if (strcmp(way, "exec") == 0)
    execlp("true", "true", NULL);
  if (MUST(fork()) == 0) {
    if (strcmp(way, "child") == 0)
      puts("ab");
    _exit(0);
  }
  wait(NULL);
}

static void print_unlocked(uv_timer_t *timer) {
  putchar_unlocked('b');
  putchar_unlocked('\n');
}

static void unlocked(const char *argument) {
  fputs_unlocked("a\n", stdout);
  run_in_timer(print_unlocked);
}

static void purge_and_print(uv_timer_t *timer) {
  __fpurge(stdout);
  puts("longer");
}

static void purge(const char *argument) {
  puts("a");
  run_in_timer(purge_and_print);
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {{"hang", hang},
                                        {"linger", linger},
                                        {"large-buffer", large_buffer},
                                        {"crowd", crowd},
                                        {"die", die},
                                        {"unlocked", unlocked},
                                        {"purge", purge},
                                        {0}};
  return play_scene(scenes, argc, argv);
}
