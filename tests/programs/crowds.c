/* Very many of one thing, so that a view's bounds can be tried: crowds WHAT COUNT */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

static void close_timer(uv_timer_t *timer) {
  uv_close((uv_handle_t *)timer, NULL);
}

static void run_timers(int count) {
  uv_loop_t loop;
  uv_timer_t *timers = calloc((size_t)count, sizeof *timers);
  if (!timers || uv_loop_init(&loop))
    abort();
  for (int i = 0; i < count; i++) {
    uv_timer_init(&loop, &timers[i]);
    uv_timer_start(&timers[i], close_timer, 0, 0);
  }
  uv_run(&loop, UV_RUN_DEFAULT);
  uv_loop_close(&loop);
  free(timers);
}

static void run_one_loop(void *unused) {
  run_timers(1);
}

static void run_in_thread(void *unused) {
  uv_thread_t thread;
  if (uv_thread_create(&thread, run_one_loop, NULL) || uv_thread_join(&thread))
    abort();
}

static void run_in_child(void *unused) {
  if (fork() == 0) {
    run_timers(1);
    _exit(0);
  }
  wait(NULL);
}

static void do_nothing(uv_work_t *job) {}

static void run_job(void *unused) {
  uv_work_t job;
  uv_queue_work(uv_default_loop(), &job, do_nothing, NULL);
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  int count = (int)strtol(argv[2], NULL, 10);
  if (strcmp(argv[1], "handles") == 0) {
    run_timers(count);
    return 0;
  }
  uv_thread_cb run = strcmp(argv[1], "threads") == 0     ? run_in_thread
                     : strcmp(argv[1], "processes") == 0 ? run_in_child
                     : strcmp(argv[1], "jobs") == 0      ? run_job
                                                         : run_one_loop;
  for (int i = 0; i < count; i++)
    run(NULL);
  return 0;
}
