/* Notices when the program closes, replaces or shares a descriptor that libuv has. */
#include "preload/checks/holds.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { SHARERS_MAX = 8 };

static uintptr_t standard_closed_at[STDERR_FILENO + 1];
static THREAD_LOCAL struct {
  uintptr_t inverted_handle; /* or LeakSanitizer would take the handle for still reachable */
  int fd;
} last_closed; /* by uv_close */

static int fd_of(const uv_handle_t *handle) {
  switch (handle->type) {
  case UV_TCP:
  case UV_NAMED_PIPE:
  case UV_TTY:
    return ((const uv_stream_t *)handle)->io_watcher.fd;
  case UV_UDP:
    return ((const uv_udp_t *)handle)->io_watcher.fd;
  case UV_POLL:
    return ((const uv_poll_t *)handle)->io_watcher.fd;
  default:
    return -1;
  }
}

static void hold_loops_own(const uv_loop_t *loop) {
  const int fds[] = {loop->backend_fd, loop->async_io_watcher.fd, loop->signal_pipefd[0],
                     loop->signal_pipefd[1]};
  int standard = -1;
  if (!holds_lock())
    return;
  holds_remove_owner(loop, true);
  for (size_t i = 0; i < sizeof fds / sizeof *fds; i++) {
    struct hold *stale;
    while (fds[i] >= 0 && holds_find(FD_ADDRESS(fds[i]), 1, &stale, 1))
      hold_remove(stale);
    if (fds[i] >= 0)
      hold_add(
          &(struct hold){FD_ADDRESS(fds[i]), loop, .flags = HAZARD_OF_LOOP, .is_descriptor = true});
    standard = standard < 0 && fds[i] <= STDERR_FILENO ? fds[i] : standard;
  }
  holds_unlock();
  if (standard >= 0)
    report_hazard((struct hazard_report){HAZARD_FD_STANDARD | HAZARD_OF_LOOP,
                                         standard_closed_at[standard], loop,
                                         .value = (uint64_t)standard, .is_past = true});
}

static bool is_closed(int fd) {
  int saved = errno;
  bool is_bad = !preload.is_sandboxed && fcntl(fd, F_GETFD) < 0;
  errno = saved;
  return is_bad;
}

static bool is_file(int fd) {
  enum { MEMORY_DEVICES = 1 };
  int saved = errno;
  struct stat file;
  bool is_known = !preload.is_sandboxed && fstat(fd, &file) == 0;
  errno = saved;
  return is_known && (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode) ||
                      (S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES));
}

/* Returns another handle that has the descriptor. If the kernel has just given the number out, it
 * was closed unseen, and any such handle is forgotten. */
static const void *find_sharer(const void *handle, int fd, bool is_fresh) {
  struct hold *found[SHARERS_MAX];
  const void *sharer = NULL;
  for (size_t i = holds_find(FD_ADDRESS(fd), 1, found, SHARERS_MAX); i-- > 0;) {
    if (found[i]->owner == handle || found[i]->type == OBJECT_FS || found[i]->descriptor.is_closed)
      continue;
    if (is_fresh)
      hold_remove(found[i]);
    else if (!(found[i]->flags & HAZARD_OF_LOOP) && (!sharer || found[i]->descriptor.is_polled))
      sharer = found[i]->owner;
  }
  return sharer;
}

static void hold_handles(const struct call *call, int result) {
  const uv_handle_t *handle = call->handle;
  bool is_given = apis[call->api].arguments == ARGUMENTS_FD;
  int fd = result >= 0           ? fd_of(handle)
           : result != UV_EEXIST ? -1
           : is_given            ? (int)call->numbers.fd
                                 : fd_of(handle);
  if (fd < 0 || !holds_lock())
    return;
  struct hold *hold = hold_of(handle, true);
  if (hold && (hold->start != FD_ADDRESS(fd) || apis[call->api].role == ROLE_INIT)) {
    hold_remove(hold);
    hold = NULL;
  }
  const void *sharer = find_sharer(handle, fd, !hold && !is_given && handle->type != UV_POLL);
  if (!hold && result >= 0)
    hold = hold_add(&(struct hold){FD_ADDRESS(fd), handle, .type = (uint8_t)handle->type,
                                   .is_descriptor = true});
  uintptr_t closed_at = 0;
  if (hold && hold->type == OBJECT_POLL) {
    hold->descriptor.is_polled = handle->flags & HANDLE_ACTIVE;
    closed_at = hold->descriptor.is_polled && hold->descriptor.is_closed ? hold->site : 0;
    hold->descriptor.is_closed &= !closed_at;
  }
  holds_unlock();
  if (closed_at && is_closed(fd))
    report_hazard((struct hazard_report){HAZARD_FD_CLOSED, closed_at, handle, .value = (uint64_t)fd,
                                         .is_past = true});
  else if (sharer && (is_given || apis[call->api].role == ROLE_START))
    report_hazard((struct hazard_report){HAZARD_FD_SHARED, 0, handle, (uintptr_t)sharer,
                                         (uint64_t)fd, .is_past = true});
  if (call->api == API_uv_pipe_open && result == 0 && is_file(fd))
    report_hazard((struct hazard_report){HAZARD_FD_IS_FILE, 0, handle, .value = (uint64_t)fd,
                                         .is_past = true});
}

static void hold_requests(const struct call *call, int result) {
  if (result < 0 || !call->callback || (int)call->numbers.fd < 0 || !holds_lock())
    return;
  holds_remove_owner(call->request, true);
  hold_add(&(struct hold){FD_ADDRESS((int)call->numbers.fd), call->request, .type = OBJECT_FS,
                          .is_descriptor = true});
  holds_unlock();
}

void fds_forget(const void *owner) {
  if (holds_lock()) {
    holds_remove_owner(owner, true);
    holds_unlock();
  }
}

void fds_after_call(const struct call *call, int result) {
  enum role role = apis[call->api].role;
  if (apis[call->api].creates == OBJECT_FS) {
    hold_requests(call, result);
  } else if (call->handle) {
    hold_handles(call, result);
  } else if (result == 0 && role != ROLE_LOOP_CLOSE) {
    hold_loops_own(call->loop);
  } else if (result == 0) {
    fds_forget(call->loop);
  }
}

void fds_before_uv_close(const uv_handle_t *handle) {
  int fd = fd_of(handle);
  if (fd < 0 || !holds_lock())
    return;
  if (hold_of(handle, true) && handle->type != UV_POLL) {
    last_closed.inverted_handle = ~(uintptr_t)handle;
    last_closed.fd = fd;
  }
  holds_remove_owner(handle, true);
  holds_unlock();
}

/* A poll handle that is stopped may lose its descriptor, as long as it is not started again. */
static void give_up(unsigned first, unsigned last, enum hazard_type how, uintptr_t site) {
  struct hold *found[SHARERS_MAX];
  struct hazard_report reports[SHARERS_MAX];
  size_t size = ((size_t)last - first + 1) * GRANULE, count = 0;
  if (this_thread.in_libuv || first > last || !holds_marked_slowly(FD_ADDRESS(first), size) ||
      !holds_lock())
    return;
  for (size_t i = holds_find(FD_ADDRESS(first), size, found, SHARERS_MAX); i-- > 0;) {
    struct hold *hold = found[i];
    if (hold->type != OBJECT_POLL || hold->descriptor.is_polled) {
      reports[count++] = (struct hazard_report){how | hold->flags, site, hold->owner,
                                                .value = (hold->start - FD_ADDRESS(0)) / GRANULE};
      hold_remove(hold);
    } else if (how == HAZARD_FD_CLOSED && !hold->descriptor.is_closed) {
      hold->descriptor.is_closed = true;
      hold->site = site;
    }
  }
  holds_unlock();
  for (size_t i = 0; i < count; i++)
    report_hazard(reports[i]);
}

void fds_before_close(unsigned first, unsigned last, uintptr_t site) {
  site = site_of_call(site, TAIL_CLOSE);
  for (unsigned fd = first; fd <= last && fd <= STDERR_FILENO; fd++)
    standard_closed_at[fd] = site;
  give_up(first, last, HAZARD_FD_CLOSED, site);
}

void fds_before_replace(int fd, uintptr_t site) {
  give_up((unsigned)fd, (unsigned)fd, HAZARD_FD_REPLACED, site_of_call(site, TAIL_DUP2));
}

void fds_before_blocking(int fd, uintptr_t site) {
  if (this_thread.in_libuv || fd < 0 || !holds_marked_slowly(FD_ADDRESS(fd), GRANULE) ||
      !holds_lock())
    return;
  const void *handle = find_sharer(NULL, fd, false);
  holds_unlock();
  if (handle)
    report_hazard((struct hazard_report){HAZARD_FD_BLOCKING, site, handle, .value = (uint64_t)fd});
}

void fds_after_failed_close(int fd, uintptr_t site) {
  if (errno != EBADF || !last_closed.inverted_handle || last_closed.fd != fd ||
      this_thread.in_libuv)
    return;
  report_hazard((struct hazard_report){HAZARD_FD_CLOSED_AGAIN, site_of_call(site, TAIL_CLOSE),
                                       (const void *)~last_closed.inverted_handle,
                                       .value = (uint64_t)fd});
  last_closed.inverted_handle = 0;
}
