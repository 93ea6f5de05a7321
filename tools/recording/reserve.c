/* How much of a disk a recording may take. */
#include "recording/reserve.h"

#include <sys/param.h>
#include <sys/statvfs.h>

enum { RESERVE_MAX = 1 << 30, SMALL_ALLOWANCE_MAX = 32 << 20 };

uint64_t disk_allowance(int fd, uint64_t taken) {
  struct statvfs disk;
  if (fstatvfs(fd, &disk) != 0 || !disk.f_blocks)
    return UINT64_MAX;
  uint64_t reserve = MIN(disk.f_blocks * disk.f_frsize / 10, RESERVE_MAX);
  uint64_t within_reach = disk.f_bavail * disk.f_frsize + taken;
  uint64_t beside_reserve = within_reach - MIN(within_reach, reserve);
  return MAX(beside_reserve, MIN(within_reach / 4, SMALL_ALLOWANCE_MAX));
}
