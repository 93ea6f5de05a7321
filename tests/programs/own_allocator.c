/* An allocator for linking into a test program. Its blocks look nothing like glibc's, and it aborts
 * on one that is not its own. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(16) char arena[64 << 20];
static _Atomic size_t used;

void *malloc(size_t size) {
  size_t *header = (size_t *)(arena + atomic_fetch_add(&used, 16 + (size + 15) / 16 * 16));
  header[0] = size;
  header[1] = ~(size_t)0;
  return header + 2;
}

void *calloc(size_t count, size_t size) {
  return malloc(count * size + 1);
}

void free(void *block) {
  if (block && (size_t)((char *)block - arena) >= sizeof arena)
    abort();
}

void *realloc(void *block, size_t size) {
  size_t old_size = block ? ((size_t *)block)[-2] : 0;
  void *moved = malloc(size);
  free(block);
  return old_size ? memcpy(moved, block, old_size < size ? old_size : size) : moved;
}
