/* The functions that take libuv's names, made from the table in event/functions.h. */
#include "probe/probe.h"

#include <limits.h>
#include <string.h>

/* Not inline: a hundred copies would be a twentieth of the library. */
static __attribute__((noinline)) function wrap(const struct call *call, enum kind kind,
                                               function callback) {
  if (callback != call->callback)
    announce_module((const void *)callback);
  return callback_thunk(kind, callback);
}

static uint64_t size_of_datagrams(unsigned count, uv_buf_t *buffers[], const unsigned counts[]) {
  uint64_t size = 0;
  for (unsigned i = 0; buffers && counts && i < count; i++)
    for (unsigned j = 0; counts[i] <= IOV_MAX && j < counts[i]; j++)
      size += buffers[i][j].len;
  return size;
}

#define REAL(name) ((__typeof__(&name))probe.real[API_##name])
#define END(kind, cb) (call.by_user ? (__typeof__(cb))wrap(&call, KIND_##kind, FN(cb)) : (cb))
#define CB(kind, cb) ((cb) ? END(kind, cb) : NULL)

/* When one wrapped function calls another, as uv_write does uv_write2, the second wrapper need only
 * be a jump. A build for size leaves that out; call_begin then comes to the same result. */
static inline bool can_skip_wrapper(void) {
#ifdef __OPTIMIZE_SIZE__
  return false;
#else
  return this_thread.in_libuv && !this_thread.active_run &&
         atomic_load_explicit(&probe.resolved, memory_order_acquire);
#endif
}

/* Declared here too, for the functions that are newer than the uv.h of this build. */
#define DEFINE_INT(name, parameters, arguments, ...) \
  EXPORT int name parameters; \
  int name parameters { \
    if (can_skip_wrapper()) { \
      const struct call call __attribute__((unused)) = {.by_user = false}; \
      return REAL(name) arguments; \
    } \
    struct call call = {.api = API_##name, .site = CALLER_SITE(), __VA_ARGS__}; \
    call_begin(&call, CALLER_FRAME()); \
    return call_end(&call, REAL(name) arguments); \
  }
#define DEFINE_VOID(name, parameters, arguments, ...) \
  EXPORT void name parameters { \
    struct call call = {.api = API_##name, .site = CALLER_SITE(), __VA_ARGS__}; \
    call_begin(&call, CALLER_FRAME()); \
    REAL(name) arguments; \
    call_end(&call, 0); \
  }
#define DEFINE_OWN_INT(...)

#define X(name, form, role, creates, detail, ...) DEFINE_##form(name, __VA_ARGS__)
FUNCTION_MAP(X)
#undef X

EXPORT int uv_run(uv_loop_t *loop, uv_run_mode mode) {
  if (!probe.resolved && !resolve_libuv())
    return REAL(uv_run)(loop, mode);
  /* libuv treats an unknown mode as UV_RUN_DEFAULT, as far as the order goes. */
  struct call call = {.api = API_uv_run,
                      .site = CALLER_SITE(),
                      .loop = loop,
                      .a = (unsigned)mode <= UV_RUN_NOWAIT ? mode : UV_RUN_DEFAULT,
                      .b = loop_state(loop, NULL)};
  note_stdout_position(); /* or that text would go to the first callback */
  call_begin(&call, CALLER_FRAME());
  return call_end(&call, run_loop(&call, loop, mode, CALLER_FRAME(), ARCH_RETURN_ADDRESS_SLOT()));
}

static uv_loop_t *make_loop(enum api api, uintptr_t site, uintptr_t frame) {
  struct call call = {.api = api, .site = site};
  call_begin(&call, frame);
  uv_loop_t *loop = ((uv_loop_t * (*)(void)) probe.real[api])();
  call.loop = loop;
  if (api == API_uv_default_loop)
    probe.default_loop = loop;
  call_end(&call, loop ? 0 : UV_UNKNOWN);
  return loop;
}

/* Programs call this all over. Only the call that makes the loop is an event. */
EXPORT uv_loop_t *uv_default_loop(void) {
  if (probe.default_loop)
    return REAL(uv_default_loop)();
  return make_loop(API_uv_default_loop, CALLER_SITE(), CALLER_FRAME());
}

EXPORT uv_loop_t *uv_loop_new(void) {
  return make_loop(API_uv_loop_new, CALLER_SITE(), CALLER_FRAME());
}

/* A signal handler may call this while its thread is inside libuv, and pool workers call it from
 * outside any wrapper. So the handle, not the thread, says whose call it is. */
EXPORT int uv_async_send(uv_async_t *handle) {
  if (could_be_object(handle) &&
      (uintptr_t)handle == (uintptr_t)handle->loop + offsetof(uv_loop_t, wq_async))
    return REAL(uv_async_send)(handle);
  struct call call = {
      .api = API_uv_async_send, .site = CALLER_SITE(), .handle = handle, .by_user = true};
  call_begin(&call, CALLER_FRAME());
  return call_end(&call, REAL(uv_async_send)(handle));
}

/* Only the call that reaches the end is an event, because that one frees the listing. */
EXPORT int uv_fs_scandir_next(uv_fs_t *request, uv_dirent_t *entry) {
  if (!probe.resolved)
    resolve_libuv();
  int result = REAL(uv_fs_scandir_next)(request, entry);
  struct call call = {.api = API_uv_fs_scandir_next, .site = CALLER_SITE(), .request = request};
  if (result != UV_EOF)
    return result;
  call_begin(&call, CALLER_FRAME());
  return call_end(&call, result);
}

static void check_environment(char **variables) {
  static atomic_flag told = ATOMIC_FLAG_INIT;
  while (*variables && strncmp(*variables, SESSION_VARIABLE "=", strlen(SESSION_VARIABLE "=")) != 0)
    variables++;
  if (!*variables && !atomic_flag_test_and_set(&told))
    emit_notice(
        "a child was given an environment without uvtrace's variables, so it is not traced");
}

EXPORT int uv_spawn(uv_loop_t *loop, uv_process_t *handle, const uv_process_options_t *options) {
  struct call call = {.api = API_uv_spawn,
                      .site = CALLER_SITE(),
                      .loop = loop,
                      .handle = handle,
                      .callback = FN(options->exit_cb),
                      .text = options->file};
  call_begin(&call, CALLER_FRAME());
  if (probe.session && options->env)
    check_environment(options->env);
  uv_process_options_t copy = *options;
  copy.exit_cb = END(EXIT, options->exit_cb);
  return call_end(&call, REAL(uv_spawn)(loop, handle, &copy));
}

#define X(name, ...) FN(name),
const function wrappers[API_COUNT] = {FUNCTION_MAP(X)};
#undef X
