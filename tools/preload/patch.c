/* Makes functions jump to their wrappers, and keeps them callable: all of them, or none. */
#include "preload/patch.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Maps memory that all the code from `low` to `high` can jump to. Below the program is tried
 * first, and then from the far end above it, because its heap grows upwards. */
static uint8_t *map_near(uintptr_t low, uintptr_t high, size_t size) {
  const uintptr_t step = 1 << 20, margin = high - low + size + step;
  uintptr_t reach = arch_jump_reach > margin ? (arch_jump_reach - margin) & ~(step - 1) : 0;
  uintptr_t code = low & ~(step - 1);
  for (uintptr_t i = 1; i < 2 * reach / step; i++) {
    uintptr_t at = i * step < reach ? code - i * step : code + 2 * reach - i * step;
    if (at == 0) /* root is allowed to map it */
      continue;
    void *map = mmap((void *)at, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (map != MAP_FAILED)
      return map;
  }
  return NULL;
}

bool uvtrace_patch_all(struct patch *patches, size_t count, char *why, size_t why_size) {
  uintptr_t low = UINTPTR_MAX, high = 0;
  for (size_t i = 0; i < count; i++) {
    uintptr_t start = (uintptr_t)patches[i].body.start;
    low = start < low ? start : low;
    high = start + arch_jump_size > high ? start + arch_jump_size : high;
  }
  low &= ~(uintptr_t)(getpagesize() - 1);
  uint8_t *stubs = map_near(low, high, count * PATCH_STUB_SIZE);
  if (!stubs) {
    snprintf(why, why_size, "there is no free memory near its code");
    return false;
  }

  *why = '\0';
  for (size_t i = 0; i < count && !*why; i++) {
    const char *problem = arch_build_stub(&patches[i], stubs + i * PATCH_STUB_SIZE);
    if (problem)
      snprintf(why, why_size, "%s %s", patches[i].name, problem);
  }
  if (!*why && (mprotect(stubs, count * PATCH_STUB_SIZE, PROT_READ | PROT_EXEC) != 0 ||
                mprotect((void *)low, high - low, PROT_READ | PROT_WRITE | PROT_EXEC) != 0))
    snprintf(why, why_size, "the system does not let it change code in memory");
  if (*why) {
    munmap(stubs, count * PATCH_STUB_SIZE);
    return false;
  }

  __builtin___clear_cache((char *)stubs, (char *)stubs + count * PATCH_STUB_SIZE);
  for (size_t i = 0; i < count; i++)
    arch_write_jump(patches[i].body.start, stubs + i * PATCH_STUB_SIZE);
  __builtin___clear_cache((char *)low, (char *)high);
  mprotect((void *)low, high - low, PROT_READ | PROT_EXEC);
  return true;
}
