/* The nameless file through which `run` passes a recording to the thread that prints it. */
#include "recording/spool.h"

#include "base/errors.h"
#include "recording/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

/* The reader frees whole steps, and never the first, which has the header. */
enum { FREE_STEP = 64 << 10, NEVER_FREED = 3 * FREE_STEP, RETRY_MS = 10 };

static bool punch_hole(int fd, uint64_t from, uint64_t to) {
  int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
  return fallocate(fd, mode, (off_t)from, (off_t)(to - from)) == 0;
}

void spool_free_read_part(int fd, uint64_t offset, uint64_t *freed) {
  uint64_t from = MAX(*freed, FREE_STEP), to = offset - offset % FREE_STEP;
  if (to > from && punch_hole(fd, from, to))
    *freed = to;
}

/* The reader cannot free what it has not been told of, so waiting for that would never end. */
static bool takes_too_much(const struct recording_file *spool, uint64_t published) {
  struct stat status;
  if (fstat(spool->fd, &status) != 0)
    return false;
  uint64_t taken = MIN((uint64_t)status.st_blocks * 512, spool->header.length);
  return taken > NEVER_FREED + spool->header.length - published &&
         taken + 2 * DISK_CHECK_STEP > disk_allowance(spool->fd, taken);
}

void spool_wait_for_room(struct recording_file *spool, uint64_t published) {
  static bool has_told;
  if (!takes_too_much(spool, published))
    return;
  /* A hole past the end changes nothing, and shows whether this file system can make holes. */
  if (!punch_hole(spool->fd, spool->header.length, spool->header.length + 1)) {
    spool->error = ENOSPC;
    return;
  }
  if (!has_told)
    tell("the disk is nearly full, so the recording now waits for the trace to be read");
  has_told = true;
  while (takes_too_much(spool, published))
    poll(NULL, 0, RETRY_MS);
}
