/* Times libuv's own work on the thread pool: file, DNS and random requests. */
#include "probe/callback.h"

#include <pthread.h>

static const struct {
  size_t offset;
  enum kind kind;
} pool_requests[OBJECT_COUNT] = {
    [OBJECT_FS] = {offsetof(uv_fs_t, work_req), KIND_POOL_FS},
    [OBJECT_GETADDRINFO] = {offsetof(uv_getaddrinfo_t, work_req), KIND_POOL_GETADDRINFO},
    [OBJECT_GETNAMEINFO] = {offsetof(uv_getnameinfo_t, work_req), KIND_POOL_GETNAMEINFO},
    [OBJECT_RANDOM] = {offsetof(uv_random_t, work_req), KIND_POOL_RANDOM},
};

struct uv__work *pool_work_of(void *request, enum object_type type) {
  size_t offset = pool_requests[type].offset;
  return request && offset ? (void *)((char *)request + offset) : NULL;
}

void *pool_request_of(struct uv__work *work, enum object_type type) {
  return (char *)work - pool_requests[type].offset;
}

/* libuv fills in the work function and then locks the pool to queue it. That is the one moment at
 * which it can be replaced without racing a worker or uv_cancel. The lock is caught here, in libc,
 * because a built-in or -Bsymbolic libuv calls uv_mutex_lock directly. */
EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex) {
  struct call *call = this_thread.submitting;
  if (call) {
    enum object_type type = apis[call->api].creates;
    struct uv__work *work = pool_work_of(call->request, type);
    if (work->work) {
      this_thread.submitting = NULL;
      work->work =
          (void (*)(struct uv__work *))callback_thunk(pool_requests[type].kind, FN(work->work));
    }
  }
  return NEXT(pthread_mutex_lock)(mutex);
}
