/* The library when its allocations fail, at each of them in turn. */
#include "suite.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <uvtrace.h>

/* A sanitizer's allocator, if there is one, or else libc's. */
#define ALLOCATOR(name, parameters, arguments) \
  void *__libc_##name parameters; \
  void *__interceptor_##name parameters __attribute__((weak)); \
  UNSANITIZED void *name parameters { \
    return must_fail(__builtin_return_address(0)) \
               ? NULL \
               : (__interceptor_##name ? __interceptor_##name : __libc_##name)arguments; \
  }
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

static long allocations, first_failure, failures;

/* libdw's own are spared. The library enters it only with memory to spare. */
UNSANITIZED static bool must_fail(void *caller) {
  Dl_info place;
  if (!failures || (dladdr(caller, &place) &&
                    (strstr(place.dli_fname, "/libdw") || strstr(place.dli_fname, "/libelf"))))
    return false;
  return ++allocations >= first_failure && allocations < first_failure + failures;
}

ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
ALLOCATOR(realloc, (void *memory, size_t size), (memory, size))

/* What was being built when memory ran out can be left behind. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
  return "detect_leaks=0";
}

enum { TICKS = 40 };

static int ticks, seen, lost;

static void count(const uvtrace_event *event, void *data) {
  seen += event->type == UVTRACE_EVENT_CALLBACK_END;
  lost += event->type == UVTRACE_EVENT_LOST ? (int)event->result : 0;
}

static void on_idle(uv_idle_t *idle) {
  static uv_timer_t timer;
  uv_timer_init(idle->loop, &timer);
  uvtrace_name(&timer, "short-lived");
  uv_close((uv_handle_t *)&timer, NULL);
  if (++ticks == TICKS)
    uv_close((uv_handle_t *)idle, NULL);
}

/* Returns whether an allocation was made to fail. */
static bool play(long first, long how_many, FILE *out) {
  uv_loop_t loop;
  uv_idle_t idle;
  ck_assert_int_eq(
      uv_loop_init(&loop) || uv_idle_init(&loop, &idle) || uv_idle_start(&idle, on_idle), 0);
  uv_run(&loop, UV_RUN_NOWAIT);
  ticks = seen = lost = 0;
  allocations = 0;
  first_failure = first;
  failures = how_many;
  int subscribed = uvtrace_subscribe(&loop, count, NULL), printing = uvtrace_print(&loop, out);
  int result = uv_run(&loop, UV_RUN_DEFAULT);
  failures = 0;

  ck_assert(subscribed == 0 || subscribed == UV_ENOMEM);
  ck_assert(printing == 0 || printing == UV_ENOMEM);
  ck_assert_int_eq(result, 0);
  ck_assert_int_eq(ticks, TICKS);
  if (subscribed == 0)
    ck_assert_int_ge(seen + lost, TICKS);
  if (subscribed == 0 && how_many == 1)
    ck_assert_int_ge(seen, TICKS - 2); /* it has picked up again */
  uvtrace_unsubscribe(&loop, count, NULL);
  uvtrace_print(&loop, NULL);
  ck_assert_int_eq(uv_loop_close(&loop), 0);
  return allocations >= first;
}

START_TEST(the_program_runs_on_and_hooks_hear_of_every_loss)
  {
    FILE *out = fopen("/dev/null", "w");
    long first = 1;
    while (play(first, 1, out) && play(first, 1000000, out))
      first++;
    ck_assert_int_gt(first, 100);
    fclose(out);
  }
END_TEST

UNIT_TESTS(the_program_runs_on_and_hooks_hear_of_every_loss)
