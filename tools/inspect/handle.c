/* Reads the facts of one handle from a copy of its struct. */
#include "inspect/internal.h"

#include <poll.h>

/* Bits of uv_handle_t.flags, the same from 1.44.2 to 1.53. */
enum { CLOSING = 1, ACTIVE = 4, REF = 8, INTERNAL = 0x10, READ_EOF = 0x800 };

/* A queue this long, that does not shrink for this long, is a backlog. */
enum { BACKLOG_BYTES = 1 << 20, BACKLOG_MS = 100 };

/* What uv_fs_poll_t.poll_ctx points to. It is private to libuv's fs-poll.c. */
struct poll_context {
  uint64_t handle;
  int is_polling;
  unsigned interval;
  uint64_t start_time, loop, callback;
  uv_timer_t timer;
  uv_fs_t request;
  uv_stat_t last;
  uint64_t previous;
  char path[1];
};

static void set_callback(struct found_handle *found, enum api api, enum kind kind,
                         uint64_t callback) {
  found->api = api;
  found->kind = kind;
  found->callback = callback;
}

static void set_fd(struct found_handle *found, int fd) {
  found->fd = fd;
  found->flags |= fd >= 0 ? SEEN_FD : 0;
}

static void describe_stream(struct found_handle *found, const uv_stream_t *stream) {
  struct link writes;
  memcpy(&writes, &stream->write_queue, sizeof writes);
  set_fd(found, stream->io_watcher.fd);
  if (stream->connection_cb)
    set_callback(found, API_uv_listen, KIND_CONNECTION, ADDRESS(stream->connection_cb));
  else
    set_callback(found, API_uv_read_start, KIND_READ, ADDRESS(stream->read_cb));
  found->flags |= (stream->connection_cb ? SEEN_LISTENING : 0) |
                  (stream->flags & READ_EOF ? SEEN_AT_END : 0) |
                  (stream->read_cb && stream->flags & ACTIVE ? SEEN_READING : 0);
  found->write_queue = stream->write_queue_size;
  found->oldest_write = found->write_queue ? writes.next - offsetof(uv_write_t, queue) : 0;
  found->has_several_writes = writes.next != writes.previous;
  found->connect = ADDRESS(stream->connect_req);
  found->shutdown = ADDRESS(stream->shutdown_req);
}

static void describe_poll(struct found_handle *found, const uv_poll_t *poll) {
  unsigned events = poll->io_watcher.pevents;
  set_callback(found, API_uv_poll_start, KIND_POLL, ADDRESS(poll->poll_cb));
  set_fd(found, poll->io_watcher.fd);
  found->poll_events = (events & POLLIN ? UV_READABLE : 0) | (events & POLLOUT ? UV_WRITABLE : 0) |
                       (events & POLLRDHUP ? UV_DISCONNECT : 0) |
                       (events & POLLPRI ? UV_PRIORITIZED : 0);
}

static void describe_type(struct found_handle *found, const union uv_any_handle *as) {
  switch (found->type) {
  case OBJECT_TIMER:
    set_callback(found, API_uv_timer_start, KIND_TIMER, ADDRESS(as->timer.timer_cb));
    found->due = as->timer.timeout;
    found->repeat = as->timer.repeat;
    break;
  case OBJECT_IDLE:
    set_callback(found, API_uv_idle_start, KIND_IDLE, ADDRESS(as->idle.idle_cb));
    break;
  case OBJECT_PREPARE:
    set_callback(found, API_uv_prepare_start, KIND_PREPARE, ADDRESS(as->prepare.prepare_cb));
    break;
  case OBJECT_CHECK:
    set_callback(found, API_uv_check_start, KIND_CHECK, ADDRESS(as->check.check_cb));
    break;
  case OBJECT_ASYNC:
    set_callback(found, API_uv_async_init, KIND_ASYNC, ADDRESS(as->async.async_cb));
    break;
  case OBJECT_SIGNAL:
    set_callback(found, API_uv_signal_start, KIND_SIGNAL, ADDRESS(as->signal.signal_cb));
    found->signal = as->signal.signum;
    break;
  case OBJECT_PROCESS:
    set_callback(found, API_uv_spawn, KIND_EXIT, ADDRESS(as->process.exit_cb));
    found->pid = as->process.pid;
    break;
  case OBJECT_POLL:
    describe_poll(found, &as->poll);
    break;
  case OBJECT_UDP:
    set_callback(found, API_uv_udp_recv_start, KIND_RECV, ADDRESS(as->udp.recv_cb));
    set_fd(found, as->udp.io_watcher.fd);
    found->flags |= as->udp.recv_cb ? SEEN_READING : 0;
    found->write_queue = as->udp.send_queue_size;
    break;
  case OBJECT_FS_EVENT:
    set_callback(found, API_uv_fs_event_start, KIND_FS_EVENT, ADDRESS(as->fs_event.cb));
    found->details = ADDRESS(as->fs_event.path);
    break;
  case OBJECT_FS_POLL:
    set_callback(found, API_uv_fs_poll_start, KIND_FS_POLL, 0);
    found->details = ADDRESS(as->fs_poll.poll_ctx);
    break;
  default:
    describe_stream(found, &as->stream);
    found->details = found->type == OBJECT_PIPE ? ADDRESS(as->pipe.pipe_fname) : 0;
  }
}

void handle_describe(struct inspection *inspection, struct found_handle *found,
                     const union uv_any_handle *handle) {
  unsigned flags = handle->handle.flags;
  found->type = (enum object_type)handle->handle.type;
  found->state = flags & CLOSING ? SAVED_CLOSING : flags & ACTIVE ? SAVED_ACTIVE : 0;
  found->state |= flags & REF ? SAVED_REF : 0;
  found->flags = flags & INTERNAL ? SEEN_INTERNAL : 0;
  describe_type(found, handle);
  /* Initialising these leaves their callback, and their path, as the memory was. */
  if (!(flags & ACTIVE) && (found->type == OBJECT_SIGNAL || found->type == OBJECT_FS_EVENT ||
                            found->type == OBJECT_FS_POLL))
    found->callback = found->details = 0;
  if (flags & CLOSING)
    set_callback(found, API_uv_close, KIND_CLOSE, ADDRESS(handle->handle.close_cb));
  found->callback = callback_behind(inspection, found->callback);
}

bool handle_reread(struct inspection *inspection, const struct found_loop *loop,
                   const struct found_handle *found, struct found_handle *now) {
  union uv_any_handle handle;
  *now = (struct found_handle){found->key};
  if (!remote_read(&inspection->remote, found->key, &handle,
                   uv_handle_size((uv_handle_type)found->type)) ||
      !handle_is_live(&handle.handle, loop) || (enum object_type)handle.handle.type != found->type)
    return false;
  handle_describe(inspection, now, &handle);
  return now->details == found->details && now->fd == found->fd;
}

void handle_add_details(struct inspection *inspection, const struct found_loop *loop,
                        struct found_handle *found) {
  struct poll_context context;
  struct found_handle now;
  if (!found->details)
    return;
  if (found->type != OBJECT_FS_POLL) {
    found->text = target_read_text(inspection, found->details);
  } else if (READ(inspection, found->details, context) && context.handle == found->key) {
    found->text =
        target_read_text(inspection, found->details + offsetof(struct poll_context, path));
    found->callback = callback_behind(inspection, context.callback);
    found->repeat = context.interval;
  }
  if (!handle_reread(inspection, loop, found, &now)) { /* the text may have been freed meanwhile */
    free(found->text);
    found->text = NULL;
  }
}

void handles_find_backlogs(struct inspection *inspection) {
  bool has_waited = false;
  for (const struct found_loop *loop = inspection->loops; loop; loop = loop->next) {
    for (struct found_handle *found = loop->handles, now; found; found = found->hh.next) {
      uv_write_t write;
      if (found->write_queue < BACKLOG_BYTES || !found->has_several_writes)
        continue;
      if (!has_waited)
        uv_sleep(BACKLOG_MS);
      has_waited = true;
      if (!handle_reread(inspection, loop, found, &now) || now.write_queue < BACKLOG_BYTES ||
          (now.oldest_write != found->oldest_write &&
           now.write_queue < found->write_queue + BACKLOG_BYTES))
        continue;
      found->flags |= SEEN_BACKLOG;
      if (READ(inspection, now.oldest_write, write) && ADDRESS(write.handle) == found->key)
        found->write_callback = callback_behind(inspection, ADDRESS(write.cb));
    }
  }
}
