/* The functions that take libuv's names, made from the table in event/functions.h. */
#include "probe/callback.h"
#include "probe/host.h"

#include <limits.h>

static uint64_t size_of_datagrams(unsigned count, uv_buf_t *buffers[], const unsigned counts[]) {
  uint64_t size = 0;
  for (unsigned i = 0; buffers && counts && i < count; i++)
    for (unsigned j = 0; counts[i] <= IOV_MAX && j < counts[i]; j++)
      size += buffers[i][j].len;
  return size;
}

/* The ways in which a wrapper evaluates its arguments. */
enum way {
  TESTING, /* only to learn whether each callback's thunk is in its first slot */
  USUAL,   /* and it was */
  BY_USER,
  BY_LIBUV, /* which gets its own callbacks back unwrapped */
};

struct wrapping {
  enum way way;
  bool are_thunks_at_home;
  function found[2];
};

static inline struct wrapping wrapping_of(const struct call *call) {
  return (struct wrapping){call->by_user ? BY_USER : BY_LIBUV};
}

ALWAYS_INLINE function wrap(struct wrapping *wrapping, enum kind kind, function callback) {
  /* A CALL record has only the second of a function's two callbacks. */
  bool is_first_of_two = kind == KIND_ALLOC || kind == KIND_WORK;
  function *found = &wrapping->found[is_first_of_two];
  if (wrapping->way == TESTING) {
    *found = thunk_at_home(kind, callback);
    wrapping->are_thunks_at_home &= *found != NULL;
  }
  if (wrapping->way == TESTING || wrapping->way == BY_LIBUV)
    return callback;
  if (is_first_of_two)
    host_announce_code((const void *)callback);
  return wrapping->way == USUAL ? *found : callback_thunk(kind, callback);
}

/* Takes a list of arguments only so that they are evaluated. */
static inline void evaluate(const void *first, ...) {}

#define REAL(name) ((__typeof__(&name))probe.real[API_##name])
#define END(kind, cb) (__typeof__(cb))wrap(&wrapping, KIND_##kind, FN(cb))
#define CB(kind, cb) ((cb) ? END(kind, cb) : NULL)

/* A wrapper has three ways through:
 * - the host's short one, for the usual call;
 * - a jump, when one wrapped function calls another, as uv_write does uv_write2;
 * - the long one, for all others. uv_run's own calls take it too, in case a signal handler has
 *   jumped out of that run.
 * `store` assigns to `result`, or is empty. */
#define WRAPPER_BODY(is_hot, store, name, its_role, its_object, shown, given, ...) \
  const struct row row = {API_##name, ROLE_##its_role, OBJECT_##its_object, ARGUMENTS_##shown}; \
  struct call usual = {.site = CALLER_SITE(), __VA_ARGS__}; \
  struct wrapping wrapping = {TESTING, (is_hot) && row.role > ROLE_RUN}; \
  int result = 0; \
  if (wrapping.are_thunks_at_home) \
    evaluate given; \
  if (LIKELY(wrapping.are_thunks_at_home && host_begin_usual_call(row, &usual, CALLER_FRAME()))) { \
    wrapping.way = USUAL; \
    store REAL(name) given; \
    host_end_usual_call(row, &usual, result); \
  } else if ((is_hot) && this_thread.in_libuv && !this_thread.active_run) { \
    wrapping.way = BY_LIBUV; \
    store REAL(name) given; \
  } else { \
    struct call call = {.api = row.api, .site = CALLER_SITE(), __VA_ARGS__}; \
    call_begin(&call, CALLER_FRAME()); \
    wrapping = wrapping_of(&call); \
    store REAL(name) given; \
    call_end(&call, result); \
  }

/* Each is declared here too, for the functions that are newer than the uv.h of this build. */
#define DEFINE_VOID(name, role, object, shown, parameters, ...) \
  EXPORT void name parameters { \
    WRAPPER_BODY(true, , name, role, object, shown, __VA_ARGS__) \
  }
#define DEFINE_VALUE(is_hot, attributes, name, role, object, shown, parameters, ...) \
  EXPORT attributes int name parameters; \
  int name parameters { \
    WRAPPER_BODY(is_hot, result =, name, role, object, shown, __VA_ARGS__) \
    return result; \
  }
#define DEFINE_INT(...) DEFINE_VALUE(true, , __VA_ARGS__)
#define DEFINE_COSTLY(...) DEFINE_VALUE(false, __attribute__((cold)), __VA_ARGS__)
#define DEFINE_OWN_INT(...)

#define X(name, form, ...) DEFINE_##form(name, __VA_ARGS__)
FUNCTION_MAP(X)
#undef X

EXPORT int uv_run(uv_loop_t *loop, uv_run_mode mode) {
  if (!probe.resolved && !resolve_libuv())
    return REAL(uv_run)(loop, mode);
  /* libuv treats an unknown mode as UV_RUN_DEFAULT, as far as the order goes. */
  struct call call = {.api = API_uv_run,
                      .site = CALLER_SITE(),
                      .loop = loop,
                      .numbers.run_mode = (unsigned)mode <= UV_RUN_NOWAIT ? mode : UV_RUN_DEFAULT,
                      .numbers.loop_state = loop_state(loop, NULL)};
  host_before_run();
  call_begin(&call, CALLER_FRAME());
  int result = run_loop(&call, loop, mode, CALLER_FRAME(), ARCH_RETURN_ADDRESS_SLOT());
  call_end(&call, result);
  return result;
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
  int result = REAL(uv_async_send)(handle);
  call_end(&call, result);
  return result;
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
  call_end(&call, result);
  return result;
}

EXPORT int uv_spawn(uv_loop_t *loop, uv_process_t *handle, const uv_process_options_t *options) {
  struct call call = {.api = API_uv_spawn,
                      .site = CALLER_SITE(),
                      .loop = loop,
                      .handle = handle,
                      .callback = FN(options->exit_cb),
                      .text = options->file};
  call_begin(&call, CALLER_FRAME());
  host_before_spawn(options);
  struct wrapping wrapping = wrapping_of(&call);
  uv_process_options_t copy = *options;
  copy.exit_cb = END(EXIT, options->exit_cb);
  int result = REAL(uv_spawn)(loop, handle, &copy);
  call_end(&call, result);
  return result;
}

#define X(name, ...) FN(name),
const function wrappers[API_COUNT] = {FUNCTION_MAP(X)};
#undef X
