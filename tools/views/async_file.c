/* Writes one buffer while the next is being filled. */
#include "views/async_file.h"

#include "base/errors.h"

#include <errno.h>

static void wait_for_write(struct async_file *file) {
  struct aiocb *request = &file->request;
  while (request->aio_nbytes) {
    while (aio_error(request) == EINPROGRESS)
      aio_suspend((const struct aiocb *[]){request}, 1, NULL);
    errno = aio_error(request);
    ssize_t written = aio_return(request);
    if (written <= 0)
      fail("cannot write the timeline: %m");
    request->aio_offset += written;
    request->aio_buf = (volatile char *)request->aio_buf + written;
    request->aio_nbytes -= (size_t)written;
    if (request->aio_nbytes && aio_write(request) != 0)
      fail("cannot write the timeline: %m");
  }
}

void async_file_write(struct async_file *file, struct buffer *buffer) {
  wait_for_write(file);
  struct buffer full = *buffer;
  *buffer = *buffer_clear(&file->writing);
  file->writing = full;
  file->request.aio_fildes = file->fd;
  file->request.aio_sigevent.sigev_notify = SIGEV_NONE;
  file->request.aio_buf = full.data;
  file->request.aio_nbytes = full.length;
  if (full.length && aio_write(&file->request) != 0)
    fail("cannot write the timeline: %m");
}

void async_file_finish(struct async_file *file) {
  wait_for_write(file);
  buffer_free(&file->writing);
}
