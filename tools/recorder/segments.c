/* System V shared memory segments, which go away with their last user. */
#include "recorder/segments.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>

struct segment segment_create(size_t size) {
  int id = shmget(IPC_PRIVATE, size, 0600 | SHM_NORESERVE);
  if (id < 0)
    return (struct segment){0};
  void *data = shmat(id, NULL, 0);
  int saved = errno;
  shmctl(id, IPC_RMID, NULL); /* Linux lets others attach until the last user has gone */
  errno = saved;
  return (struct segment){id, data == MAP_FAILED ? NULL : data};
}

void segment_destroy(struct segment *segment) {
  shmdt(segment->data);
  *segment = (struct segment){0};
}

bool segment_is_mapped_elsewhere(int id) {
  struct shmid_ds status;
  return shmctl(id, IPC_STAT, &status) == 0 && status.shm_nattch > 1;
}

void segment_give_to_user(int id, uint32_t user) {
  struct shmid_ds status;
  if (shmctl(id, IPC_STAT, &status) != 0)
    return;
  status.shm_perm.uid = user;
  shmctl(id, IPC_SET, &status);
}
