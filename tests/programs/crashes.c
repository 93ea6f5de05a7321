/* Programs that a signal ends. Each is correct with the further argument "fixed". */
#include "common.h"

#include <assert.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>

static bool is_fixed;
static int cell;

static void touch(void) {
  volatile int *pointer = is_fixed ? &cell : NULL;
  *pointer = 1; /* @crash */
}

static void on_touch(uv_timer_t *timer) {
  touch();
}

static void crash(const char *argument) {
  run_in_timer(on_touch);
}

static void on_assert(uv_timer_t *timer) {
  assert(is_fixed); /* @assertion */
}

static void assertion(const char *argument) {
  run_in_timer(on_assert);
}

static void on_null_call(uv_timer_t *timer) {
  void (*volatile next)(void) = is_fixed ? touch : NULL;
  /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it is the mistake */
  next(); /* @null-call */
}

static void null_call(const char *argument) {
  run_in_timer(on_null_call);
}

/* It is on one line, so that the line is the same wherever the stack runs out. */
/* clang-format off */
static int descend(int depth) { return is_fixed && depth > 9 ? 0 : 1 + descend(depth + 1); } /* @overflow */
/* clang-format on */

static void overflow_in_job(uv_work_t *request) {
  descend(0);
}

static void overflow(const char *argument) {
  static uv_work_t request;
  MUST(uv_queue_work(LOOP, &request, overflow_in_job, NULL));
  run_loop();
}

static void in_child(const char *argument) {
  int status;
  if (fork() == 0) {
    run_in_timer(on_touch);
    _exit(0);
  }
  wait(&status);
  printf("%d\n", WTERMSIG(status));
}

static void exit_with_7(int number, siginfo_t *info, void *context) {
  _exit(number == SIGSEGV && info->si_code == SEGV_MAPERR && !info->si_addr ? 7 : 8);
}

static void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void just_return(int number) {}

static sigjmp_buf recovery;

static void jump_away(int number) {
  siglongjmp(recovery, 1);
}

static void handled(const char *way) {
  if (strcmp(way, "exit") == 0)
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = exit_with_7, .sa_flags = SA_SIGINFO},
              NULL);
  else if (strcmp(way, "once") == 0)
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = just_return, .sa_flags = SA_RESETHAND},
              NULL);
  else
    signal(SIGSEGV, strcmp(way, "raise") == 0 ? raise_again : jump_away);
  MUST(uv_loop_alive(LOOP));
  for (volatile int i = 0; i < 100; i++)
    if (!sigsetjmp(recovery, true))
      touch();
  run_loop();
}

static void print_action(int number) {
  struct sigaction action;
  MUST(sigaction(number, NULL, &action));
  printf("%d %d %d %x %d\n", action.sa_handler == SIG_DFL, action.sa_handler == SIG_IGN,
         action.sa_handler == just_return, action.sa_flags, sigismember(&action.sa_mask, SIGINT));
}

static void actions(const char *argument) {
  stack_t stack;
  run_loop();
  for (int number = SIGILL; number <= SIGPIPE; number++) {
    print_action(number);
    printf("%d\n", signal(number, just_return) == SIG_DFL);
    print_action(number);
    printf("%d\n", signal(number, SIG_IGN) == just_return);
    print_action(number);
    printf("%d\n", signal(number, SIG_DFL) == SIG_IGN);
    print_action(number);
  }
  MUST(sigaltstack(NULL, &stack));
  printf("%p %zu %d\n", stack.ss_sp, stack.ss_size, stack.ss_flags);
}

static void sigpipe(const char *argument) {
  static uv_pipe_t ours, theirs;
  static uv_write_t request;
  uv_buf_t bytes = uv_buf_init((char *)"bye", 3);
  if (is_fixed)
    signal(SIGPIPE, SIG_IGN);
  open_pair(LOOP, &ours, &theirs);
  uv_close(HANDLE(&theirs), NULL);
  MUST(uv_write(&request, STREAM(&ours), &bytes, 1, NULL)); /* @sigpipe */
  run_loop();
}

static void queued_sigpipe(const char *argument) {
  static uv_pipe_t ours, theirs;
  static uv_write_t request;
  static char plenty[512 << 10];
  uv_buf_t bytes = uv_buf_init(plenty, sizeof plenty);
  if (is_fixed)
    signal(SIGPIPE, SIG_IGN);
  open_pair(LOOP, &ours, &theirs);
  MUST(uv_send_buffer_size(HANDLE(&ours), &(int){4096}));
  MUST(uv_write(&request, STREAM(&ours), &bytes, 1, NULL)); /* @queued-sigpipe */
  uv_close(HANDLE(&theirs), NULL);
  run_loop();
}

static jmp_buf outside;

static void jump_out(uv_timer_t *timer) {
  longjmp(outside, 1);
}

static void after_jump(const char *argument) {
  static uv_timer_t timer;
  start_timer(&timer, jump_out, 0, 0);
  if (setjmp(outside) == 0)
    uv_run(LOOP, UV_RUN_DEFAULT);
  volatile int *pointer = is_fixed ? &cell : NULL;
  *pointer = 1; /* @after-jump */
}

static char *callers_frame;

/* It writes as far as uv_run's caller, as a long overflow of a local would. */
static void smash(uv_timer_t *timer) {
  char *own_frame = __builtin_frame_address(0);
  if (!is_fixed)
    memset(own_frame, 'x', (size_t)(callers_frame - own_frame));
  puts("still inside");
  if (!is_fixed)
    abort(); /* @smashed */
}

static void smashed(const char *argument) {
  callers_frame = __builtin_frame_address(0);
  run_in_timer(smash);
}

int main(int argc, char **argv) {
  static const struct scene scenes[] = {
      {"crash", crash},           {"assertion", assertion}, {"null-call", null_call},
      {"overflow", overflow},     {"in-child", in_child},   {"handled", handled},
      {"actions", actions},       {"sigpipe", sigpipe},     {"queued-sigpipe", queued_sigpipe},
      {"after-jump", after_jump}, {"smashed", smashed},     {0},
  };
  is_fixed = strcmp(argv[argc - 1], "fixed") == 0;
  return play_scene(scenes, argc, argv);
}
