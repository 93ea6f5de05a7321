/* Notices when the program gives back memory that libuv holds.
 *
 * operator delete is left alone, since a library may have its own, to match its own operator new.
 * The usual one ends in free. A sanitizer's does not, but it has a hook for all three. */
#include "preload/checks/holds.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALL_CHUNK = 8192 }; /* for a larger one, the marks of its pages are quicker */

static void find_free(void *block);

static struct {
  __typeof__(&free) next_free;
  bool has_glibc_headers;
  size_t (*size_of)(void *block); /* NULL while frees are not watched here */
  int (*sanitizer_owns)(const void *block);
  size_t (*sanitizer_size_of)(const void *block);
  uintptr_t start; /* of glibc's main heap */
} heap = {find_free};

/* dlsym can itself call free. That block is left allocated. */
static void find_free(void *block) {
  static THREAD_LOCAL bool is_looking;
  if (is_looking)
    return;
  is_looking = true;
  heap.next_free = NEXT(free);
  is_looking = false;
  heap.next_free(block);
}

/* glibc keeps the size of a block's chunk, and three flags, in the word before the block. */
static inline size_t chunk_size(const void *block) {
  return ((const size_t *)block)[-1] & ~(size_t)(GRANULE - 1);
}

static size_t glibc_size_of(void *block) {
  enum { HEADER = 2 * sizeof(size_t), IS_MAPPED = 2 };
  return chunk_size(block) - (((size_t *)block)[-1] & IS_MAPPED ? HEADER : HEADER / 2);
}

/* For an allocator that cannot say. A struct that begins with its handle is still seen. */
static size_t unknown_size_of(void *block) {
  return 1;
}

/* libuv frees only what is its own, such as the loop in uv_loop_delete. */
static void release(void *start, size_t size, enum hazard_type how, uintptr_t site) {
  if (!this_thread.in_libuv)
    holds_report_gone((uintptr_t)start, size, how, site);
}

static __attribute__((noinline)) void free_slowly(void *block, uintptr_t caller) {
  size_t size = heap.size_of(block);
  if (holds_marked_slowly((uintptr_t)block, size))
    release(block, size, HAZARD_FREED, site_of_call(caller, TAIL_FREE));
  heap.next_free(block);
}

/* Every path ends in a jump, so that the allocator sees the program as its caller. */
EXPORT void free(void *block) {
  if (LIKELY(block && heap.has_glibc_headers)) {
    size_t size = chunk_size(block);
    if (LIKELY(size <= MARKS_REACH && !marks_around((uintptr_t)block)) ||
        (size - GRANULE < SMALL_CHUNK && !are_granules_marked((uintptr_t)block, size))) {
      heap.next_free(block);
      return;
    }
  }
  if (block && heap.size_of)
    free_slowly(block, CALLER_SITE());
  else
    heap.next_free(block);
}

EXPORT void *realloc(void *block, size_t size) {
  size_t old_size = block && heap.size_of ? heap.size_of(block) : 0;
  if (LIKELY(!old_size || !holds_any((uintptr_t)block, old_size)))
    return NEXT(realloc)(block, size);
  void *moved = NEXT(realloc)(block, size);
  if (moved != block && (moved || !size))
    release(block, old_size, HAZARD_REALLOCATED, CALLER_SITE());
  return moved;
}

EXPORT int munmap(void *start, size_t size) {
  if (checks_memory && (uintptr_t)start % (1 << PAGE_BITS) == 0 &&
      could_be_object((char *)start + size))
    release(start, size, HAZARD_UNMAPPED, site_of_call(CALLER_SITE(), TAIL_MUNMAP));
  return NEXT(munmap)(start, size);
}

static void on_sanitizer_malloc(const void *block, size_t size) {}

static void on_sanitizer_free(const void *block) {
  if (heap.sanitizer_owns(block))
    release((void *)block, heap.sanitizer_size_of(block), HAZARD_FREED, CALLER_SITE());
}

static bool watch_sanitizer(void) {
  int (*install)(void (*)(const void *, size_t), void (*)(const void *)) =
      dlsym(RTLD_DEFAULT, "__sanitizer_install_malloc_and_free_hooks");
  heap.sanitizer_size_of = dlsym(RTLD_DEFAULT, "__sanitizer_get_allocated_size");
  heap.sanitizer_owns = dlsym(RTLD_DEFAULT, "__sanitizer_get_ownership");
  return install && heap.sanitizer_size_of && heap.sanitizer_owns &&
         install(on_sanitizer_malloc, on_sanitizer_free);
}

static bool are_in_one_file(const void *a, const void *b) {
  Dl_info first, second;
  return dladdr(a, &first) && dladdr(b, &second) && first.dli_fbase == second.dli_fbase;
}

/* An executable that takes free's address has a stub of that name, which is no definition. */
static bool is_free_taken_by_program(void) {
  Dl_info info;
  const ElfW(Sym) *symbol = NULL;
  void *first = dlsym(RTLD_DEFAULT, "free");
  return !are_in_one_file(first, (void *)find_free) &&
         !(dladdr1(first, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx == SHN_UNDEF);
}

bool heap_start(void) {
  if (watch_sanitizer())
    return true;
  heap.sanitizer_owns = NULL;
  find_free(NULL);
  size_t (*usable_size)(void *) = dlsym(RTLD_NEXT, "malloc_usable_size");
  if (are_in_one_file((void *)heap.next_free, (void *)gnu_get_libc_version)) {
    heap.size_of = glibc_size_of;
    heap.has_glibc_headers = true;
    heap.start = (uintptr_t)sbrk(0) - NEXT(mallinfo2)().arena;
  } else {
    heap.size_of = are_in_one_file((void *)heap.next_free, (void *)usable_size) ? usable_size
                                                                                : unknown_size_of;
  }
  return !is_free_taken_by_program();
}

/* The word before a struct's member can look like a header, so only a walk over the chunks of the
 * heap shows that a block begins here. A process may take only so many steps in all. */
static bool is_glibc_block(uintptr_t address) {
  static _Atomic long steps_left = 20000000;
  uintptr_t block = heap.start + GRANULE;
  long steps = 0;
  for (long most = steps_left; block < address && steps < most && chunk_size((void *)block);
       steps++)
    if (__builtin_add_overflow(block, chunk_size((void *)block), &block))
      return false;
  steps_left -= steps;
  return block == address;
}

void check_block_size(const void *object, size_t size, uintptr_t site, unsigned flags) {
  uintptr_t address = (uintptr_t)object;
  size_t room = size;
  if (heap.sanitizer_owns && heap.sanitizer_owns(object))
    room = heap.sanitizer_size_of(object);
  else if (heap.start && address > heap.start && address < (uintptr_t)sbrk(0) &&
           address % GRANULE == 0 && chunk_size(object) > GRANULE &&
           glibc_size_of((void *)object) < size && is_glibc_block(address))
    room = glibc_size_of((void *)object);
  if (room < size)
    report_hazard((struct hazard_report){HAZARD_TOO_SMALL | flags, site, object, size, room});
}
