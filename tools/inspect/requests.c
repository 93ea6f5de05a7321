/* Finds requests. libuv only counts them, so each is found where it is: on its stream, on a
 * worker's stack, in the pool's queue, or in its loop's list of finished work. */
#include "inspect/internal.h"

enum { REQUESTS_MAX = 20000, DATA_MAX = 8 << 20, OUTER_FRAMES = 6 };

static const struct pool_type {
  uv_req_type libuv;
  enum object_type type;
  enum api api;
  size_t work, callback, text; /* offsets; no request has a text at 0 */
} pool_types[] = {
    {UV_WORK, OBJECT_WORK, API_uv_queue_work, offsetof(uv_work_t, work_req),
     offsetof(uv_work_t, after_work_cb)},
    {UV_FS, OBJECT_FS, API_uv_fs_open, offsetof(uv_fs_t, work_req), offsetof(uv_fs_t, cb),
     offsetof(uv_fs_t, path)},
    {UV_GETADDRINFO, OBJECT_GETADDRINFO, API_uv_getaddrinfo, offsetof(uv_getaddrinfo_t, work_req),
     offsetof(uv_getaddrinfo_t, cb), offsetof(uv_getaddrinfo_t, hostname)},
    {UV_GETNAMEINFO, OBJECT_GETNAMEINFO, API_uv_getnameinfo, offsetof(uv_getnameinfo_t, work_req),
     offsetof(uv_getnameinfo_t, getnameinfo_cb)},
    {UV_RANDOM, OBJECT_RANDOM, API_uv_random, offsetof(uv_random_t, work_req),
     offsetof(uv_random_t, cb)},
};

/* clang-format off */
#define FS_MAP(X) \
  X(OPEN, open) X(CLOSE, close) X(READ, read) X(WRITE, write) X(SENDFILE, sendfile) X(STAT, stat) \
  X(LSTAT, lstat) X(FSTAT, fstat) X(FTRUNCATE, ftruncate) X(UTIME, utime) X(FUTIME, futime) \
  X(ACCESS, access) X(CHMOD, chmod) X(FCHMOD, fchmod) X(FSYNC, fsync) X(FDATASYNC, fdatasync) \
  X(UNLINK, unlink) X(RMDIR, rmdir) X(MKDIR, mkdir) X(MKDTEMP, mkdtemp) X(RENAME, rename) \
  X(SCANDIR, scandir) X(LINK, link) X(SYMLINK, symlink) X(READLINK, readlink) X(CHOWN, chown) \
  X(FCHOWN, fchown) X(REALPATH, realpath) X(COPYFILE, copyfile) X(LCHOWN, lchown) \
  X(OPENDIR, opendir) X(READDIR, readdir) X(CLOSEDIR, closedir) X(STATFS, statfs) \
  X(MKSTEMP, mkstemp) X(LUTIME, lutime)
/* clang-format on */

#define X(type, name) [UV_FS_##type] = API_uv_fs_##name,
static const enum api fs_apis[] = {FS_MAP(X)};
#undef X

/* A struct uv__work. */
struct work {
  uint64_t function, done, loop;
  struct link link;
};

static uint64_t word_at(const struct inspection *inspection, uint64_t address) {
  uint64_t word;
  return READ(inspection, address, word) ? word : 0;
}

static void free_request(struct request *request) {
  free(request->text);
  free(request);
}

void requests_free(struct inspection *inspection) {
  TABLE_DESTROY(inspection->requests, free_request);
}

static struct request *add_request(struct inspection *inspection, struct request found) {
  struct request *request;
  KEY_FIND(inspection->requests, found.key, request);
  if (request || HASH_COUNT(inspection->requests) == REQUESTS_MAX)
    return NULL;
  request = memcpy(NEW(struct request), &found, sizeof found);
  KEY_ADD(inspection->requests, request);
  return request;
}

static bool read_work(const struct inspection *inspection, uint64_t address, struct work *work) {
  return READ(inspection, address, *work) && loop_found_at(inspection, work->loop) &&
         remote_code_at(&inspection->remote, work->done);
}

/* Adds the request that the work at `address` is a part of. Returns NULL if it is known already. */
static struct request *add_pool_request(struct inspection *inspection, uint64_t address,
                                        const struct work *work) {
  for (const struct pool_type *type = pool_types; type < pool_types + COUNT_OF(pool_types);
       type++) {
    uint64_t start = address - type->work;
    uint32_t operation = (uint32_t)word_at(inspection, start + offsetof(uv_fs_t, fs_type));
    bool is_fs = type->type == OBJECT_FS;
    if ((uint32_t)word_at(inspection, start + offsetof(uv_req_t, type)) != type->libuv ||
        word_at(inspection, start + (is_fs ? offsetof(uv_fs_t, loop) : sizeof(uv_req_t))) !=
            work->loop ||
        (is_fs && (operation >= COUNT_OF(fs_apis) || !fs_apis[operation])))
      continue;
    struct request *request = add_request(
        inspection,
        (struct request){
            start, .loop = loop_found_at(inspection, work->loop), .type = type->type,
            .api = is_fs ? fs_apis[operation] : type->api,
            .callback = callback_behind(inspection, word_at(inspection, start + type->callback))});
    if (request && type->type == OBJECT_WORK)
      request->work =
          callback_behind(inspection, word_at(inspection, start + offsetof(uv_work_t, work_cb)));
    if (request && type->text)
      request->text = target_read_text(inspection, word_at(inspection, start + type->text));
    /* Its path is freed only once a worker has finished with it. */
    if (request && request->text && word_at(inspection, address) != work->function) {
      free(request->text);
      request->text = NULL;
    }
    return request;
  }
  return NULL;
}

const struct function *worker_function(struct inspection *inspection, const struct look *look,
                                       size_t *frame) {
  for (*frame = look->frame_count; *frame && look->frame_count - *frame < OUTER_FRAMES;) {
    const struct function *function = function_of_frame(inspection, look, --*frame);
    if (function->is_worker)
      return function;
  }
  return NULL;
}

/* libuv links a job to itself while it runs. A pointer may be to its link, its work or its request.
 */
static struct request *try_as_running(struct inspection *inspection, uint64_t word) {
  if (!target_is_data(inspection, word))
    return NULL;
  for (size_t i = 0; i < 2 + COUNT_OF(pool_types); i++) {
    struct work work;
    uint64_t address = i == 0   ? word
                       : i == 1 ? word - offsetof(struct work, link)
                                : word + pool_types[i - 2].work;
    if (read_work(inspection, address, &work) && work.function &&
        work.link.next == address + offsetof(struct work, link))
      return add_pool_request(inspection, address, &work);
  }
  return NULL;
}

/* The worker holds its job in a register, which the functions inside it save. */
struct request *request_in_work(struct inspection *inspection, const struct look *look) {
  enum { OWN_WORDS = 8, WORDS_MAX = 512 };
  const uint64_t *words;
  size_t frame, count = look_words(look, &words);
  struct request *request = NULL;
  if (!worker_function(inspection, look, &frame) || !frame)
    return NULL;
  const uint64_t *registers = look->sample->registers;
  size_t top = MIN(count, (look->frames[frame].stack_pointer - registers[ARCH_STACK_POINTER]) /
                                  sizeof *words +
                              OWN_WORDS);
  for (size_t i = top; !request && i-- > top - MIN(top, WORDS_MAX);)
    request = try_as_running(inspection, words[i]);
  for (size_t i = 0; !request && i < ARCH_REGISTER_COUNT; i++)
    request = try_as_running(inspection, registers[i]);
  return request;
}

/* It stops at the first node that is no work, such as the head of the list. */
static void follow_queue(struct inspection *inspection, uint64_t head, uint64_t node,
                         bool is_done) {
  struct work work;
  for (uint64_t from = head; read_work(inspection, node - offsetof(struct work, link), &work) &&
                             work.link.previous == from;
       from = node, node = work.link.next) {
    struct request *request =
        add_pool_request(inspection, node - offsetof(struct work, link), &work);
    if (!request)
      return;
    request->is_done = is_done;
  }
}

/* The pool's queues are static variables, in the zeroed data at the end of its file. */
static void find_queues(struct inspection *inspection, uint64_t module) {
  const struct remote_mapping *first = remote_mapping_at(&inspection->remote, module),
                              *end = inspection->remote.mappings + inspection->remote.count;
  for (const struct remote_mapping *at = first; at && at < end; at++) {
    bool is_file = strcmp(at->path, first->path) == 0;
    size_t count = at->is_private_data ? MIN(at->end - at->start, DATA_MAX) / sizeof(uint64_t) : 0;
    uint64_t *words = allocate(count * sizeof *words + 1);
    if (count && (is_file || at[-1].end == at->start) &&
        remote_read(&inspection->remote, at->start, words, count * sizeof *words))
      for (size_t i = 0; i + 1 < count; i++)
        if (words[i] && target_is_data(inspection, words[i]) &&
            target_is_data(inspection, words[i + 1]))
          follow_queue(inspection, at->start + i * sizeof *words, words[i], false);
    free(words);
    if (!is_file && at[-1].is_private_data)
      break;
  }
}

static void add_stream_requests(struct inspection *inspection, struct found_loop *loop,
                                const struct found_handle *handle) {
  uv_connect_t connect;
  uv_shutdown_t shutdown;
  if (handle->connect && READ(inspection, handle->connect, connect) &&
      ADDRESS(connect.handle) == handle->key)
    add_request(inspection,
                (struct request){handle->connect, .loop = loop, .type = OBJECT_CONNECT,
                                 .api = handle->type == OBJECT_TCP ? API_uv_tcp_connect
                                                                   : API_uv_pipe_connect,
                                 .handle = handle->key,
                                 .callback = callback_behind(inspection, ADDRESS(connect.cb))});
  if (handle->shutdown && READ(inspection, handle->shutdown, shutdown) &&
      ADDRESS(shutdown.handle) == handle->key)
    add_request(inspection,
                (struct request){handle->shutdown, .loop = loop, .type = OBJECT_SHUTDOWN,
                                 .api = API_uv_shutdown, .handle = handle->key,
                                 .callback = callback_behind(inspection, ADDRESS(shutdown.cb))});
}

void requests_read(struct inspection *inspection) {
  uint64_t pool_module = 0, in_flight = 0;
  size_t frame;
  for (const struct found_thread *thread = inspection->threads; thread; thread = thread->next) {
    const struct function *worker = thread->is_worker && thread->last
                                        ? worker_function(inspection, thread->last, &frame)
                                        : NULL;
    pool_module = worker ? worker->module : pool_module;
  }
  for (struct found_loop *loop = inspection->loops; loop; loop = loop->next) {
    uint64_t done = loop->address + offsetof(uv_loop_t, wq);
    follow_queue(inspection, done, word_at(inspection, done), true);
    for (const struct found_handle *handle = loop->handles; handle; handle = handle->hh.next)
      add_stream_requests(inspection, loop, handle);
    in_flight += loop->copy.active_reqs.count;
  }
  if (pool_module && in_flight > HASH_COUNT(inspection->requests))
    find_queues(inspection, pool_module);
}
