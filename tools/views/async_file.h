/* Writes one buffer while the next is being filled. A timeline is so large that the kernel takes
 * as long to store it as uvtrace takes to make it. */
#pragma once

#include "base/buffer.h"

#include <aio.h>

struct async_file {
  int fd;
  struct aiocb request;
  struct buffer writing;
};

/* Takes the buffer's bytes, and leaves it empty. These fail the command if the file is full. */
void async_file_write(struct async_file *file, struct buffer *buffer);
void async_file_finish(struct async_file *file);
