/* A recording's file as it is being written: its header, and sealed blocks after it. */
#include "recording/file.h"

#include "base/files.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

bool recording_file_begin(struct recording_file *file) {
  /* The lock tells a reader that the recording is still being written. */
  flock(file->fd, LOCK_EX | LOCK_NB);
  file->header.checksum = header_checksum(&file->header);
  return write_fully(file->fd, &file->header, sizeof file->header);
}

void recording_file_append(struct recording_file *file, const struct buffer *blocks) {
  if (write_fully(file->fd, blocks->data, blocks->length)) {
    file->header.length += blocks->length;
    return;
  }
  file->error = errno;
  (void)!ftruncate(file->fd, (off_t)file->header.length);
}

void recording_file_publish(struct recording_file *file) {
  file->header.checksum = header_checksum(&file->header);
  /* Fails on a pipe, whose reader goes by the blocks alone. */
  (void)!pwrite(file->fd, &file->header, sizeof file->header, 0);
}
