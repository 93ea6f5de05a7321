/* The table of what libuv holds. It takes its memory from the kernel, never from malloc. */
#include "preload/checks/holds.h"

#include "preload/rings.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

enum { FIRST_BUCKETS = 256, SLAB_HOLDS = 8192, REPORTS_MAX = 8 };

uint8_t granule_marks[GRANULE_MARKS / 8 + sizeof(uint64_t)];
size_t memory_holds, buffer_holds;
static uint8_t granule_counts[GRANULE_MARKS]; /* they may wrap: a mark is then missing for a time */
static uint32_t page_marks[PAGE_MARKS];

/* A small program needs no memory but this. */
static struct hold first_holds[FIRST_BUCKETS];
static struct bucket { struct hold *by_page, *by_owner; } first_buckets[FIRST_BUCKETS];

static struct {
  _Atomic int locked_by; /* a pid */
  _Atomic bool is_broken;
  struct bucket *buckets;
  size_t bucket_count, count;
  struct hold *spare, *unused, *unused_end;
} table = {.buckets = first_buckets,
           .bucket_count = FIRST_BUCKETS,
           .unused = first_holds,
           .unused_end = first_holds + FIRST_BUCKETS};

static THREAD_LOCAL bool is_locking;

bool holds_lock(void) {
  enum { SPINS = 100 };
  struct identity guest;
  if (is_locking || table.is_broken || !(probe_sinks() & SINK_RING) || is_memory_guest(&guest))
    return false;
  int pid = current_pid(), holder = 0;
  is_locking = true;
  for (unsigned spins = 0; !atomic_compare_exchange_weak(&table.locked_by, &holder, pid);
       holder = 0) {
    /* Another thread was in the middle of a change when this process was forked. */
    if (holder && holder != pid) {
      table.is_broken = true;
      is_locking = false;
      return false;
    }
    if (++spins < SPINS || preload.is_sandboxed)
      arch_pause();
    else
      sched_yield();
  }
  return true;
}

void holds_unlock(void) {
  atomic_store_explicit(&table.locked_by, 0, memory_order_release);
  atomic_signal_fence(memory_order_seq_cst);
  is_locking = false;
}

static void *map(size_t size) {
  int saved = errno;
  void *memory = preload.is_sandboxed
                     ? MAP_FAILED
                     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  errno = saved;
  return memory == MAP_FAILED ? NULL : memory;
}

static struct bucket *bucket_of(uintptr_t key) {
  return &table.buckets[(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (table.bucket_count - 1)];
}

static void link_hold(struct hold *hold) {
  struct hold **of_owner = &bucket_of((uintptr_t)hold->owner)->by_owner;
  hold->next_of_owner = *of_owner;
  *of_owner = hold;
  hold->link_in_page = &bucket_of(hold->start >> PAGE_BITS)->by_page;
  hold->next_in_page = *hold->link_in_page;
  if (hold->next_in_page)
    hold->next_in_page->link_in_page = &hold->next_in_page;
  *hold->link_in_page = hold;
}

static void add_buckets(void) {
  struct bucket *old = table.buckets, *more = map(4 * table.bucket_count * sizeof *more);
  size_t old_count = table.bucket_count;
  if (!more)
    return;
  table.buckets = more;
  table.bucket_count *= 4;
  for (size_t i = 0; i < old_count; i++) {
    for (struct hold *hold = old[i].by_owner, *next; hold; hold = next) {
      next = hold->next_of_owner;
      link_hold(hold);
    }
  }
  if (old != first_buckets)
    munmap(old, old_count * sizeof *old);
}

static void change_marks(const struct hold *hold, int change) {
  size_t granule = hold->start / GRANULE % GRANULE_MARKS;
  granule_counts[granule] += change;
  uint8_t others = granule_marks[granule / 8] & ~(1U << granule % 8);
  granule_marks[granule / 8] = others | (granule_counts[granule] != 0) << granule % 8;
  if (granule / 8 < sizeof(uint64_t)) /* a copy, for the reads that run over the end */
    granule_marks[(GRANULE_MARKS + granule) / 8] = granule_marks[granule / 8];
  page_marks[(hold->start >> PAGE_BITS) % PAGE_MARKS] += change;
  memory_holds += hold->is_descriptor ? 0 : change;
  buffer_holds += hold->flags & HAZARD_OF_BUFFER ? change : 0;
  table.count += change;
}

void holds_avoid_static_data(void) {
  table.unused = table.unused_end;
}

struct hold *hold_add(const struct hold *hold) {
  if (!table.spare && table.unused == table.unused_end) {
    struct hold *slab = map(SLAB_HOLDS * sizeof *slab);
    if (!slab)
      return NULL;
    table.unused = slab;
    table.unused_end = slab + SLAB_HOLDS;
  }
  if (table.count == table.bucket_count)
    add_buckets();
  struct hold *added = table.spare ? table.spare : table.unused++;
  table.spare = added->next_of_owner;
  *added = *hold;
  link_hold(added);
  change_marks(added, 1);
  return added;
}

void hold_remove(struct hold *hold) {
  struct hold **link = &bucket_of((uintptr_t)hold->owner)->by_owner;
  while (*link != hold)
    link = &(*link)->next_of_owner;
  *link = hold->next_of_owner;
  *hold->link_in_page = hold->next_in_page;
  if (hold->next_in_page)
    hold->next_in_page->link_in_page = hold->link_in_page;
  change_marks(hold, -1);
  hold->watch_number = 0;
  hold->next_of_owner = table.spare;
  table.spare = hold;
}

struct hold *hold_of(const void *owner, bool is_descriptor) {
  struct hold *hold = bucket_of((uintptr_t)owner)->by_owner;
  while (hold && (hold->owner != owner || hold->is_descriptor != is_descriptor))
    hold = hold->next_of_owner;
  return hold;
}

void holds_remove_owner(const void *owner, bool descriptors) {
  for (struct hold *hold; (hold = hold_of(owner, descriptors));)
    hold_remove(hold);
}

size_t holds_find(uintptr_t start, size_t size, struct hold **found, size_t most) {
  size_t count = 0, first = start >> PAGE_BITS;
  size_t pages = size ? ((start + size - 1) >> PAGE_BITS) - first + 1 : 0;
  bool is_vast = pages > table.bucket_count; /* then every bucket is less work than every page */
  for (size_t i = 0; i < (is_vast ? table.bucket_count : pages); i++)
    for (struct hold *hold = (is_vast ? &table.buckets[i] : bucket_of(first + i))->by_page;
         hold && count < most; hold = hold->next_in_page)
      if (hold->start - start < size && (is_vast || hold->start >> PAGE_BITS == first + i))
        found[count++] = hold;
  return count;
}

bool holds_marked_slowly(uintptr_t start, size_t size) {
  if (size >> PAGE_BITS >= PAGE_MARKS)
    return true;
  uintptr_t end = (start + size + GRANULE - 1) / GRANULE * GRANULE;
  for (uintptr_t at = start / GRANULE * GRANULE, next; at < end; at = next) {
    next = ((at >> PAGE_BITS) + 1) << PAGE_BITS;
    if (page_marks[(at >> PAGE_BITS) % PAGE_MARKS] &&
        are_granules_marked(at, (next < end ? next : end) - at))
      return true;
  }
  return false;
}

bool holds_any(uintptr_t start, size_t size) {
  struct hold *found;
  if (!holds_marked_slowly(start, size) || !holds_lock())
    return false;
  size_t count = holds_find(start, size, &found, 1);
  holds_unlock();
  return count;
}

/* A struct outranks its buffers, which often lie in the same block. */
static struct hold *most_telling(struct hold *hold, uintptr_t start, size_t size) {
  for (struct hold *other = bucket_of((uintptr_t)hold->owner)->by_owner; other;
       other = other->next_of_owner)
    if (other->owner == hold->owner && other->start == (uintptr_t)hold->owner &&
        other->start - start < size)
      return other;
  return hold;
}

void holds_report_gone(uintptr_t start, size_t size, enum hazard_type how, uintptr_t site) {
  struct hazard_report reports[REPORTS_MAX];
  size_t count = 0;
  if (!holds_marked_slowly(start, size) || !holds_lock())
    return;
  for (struct hold *hold; holds_find(start, size, &hold, 1);) {
    hold = most_telling(hold, start, size);
    /* A ring of the last few, which are the ones that were made first. */
    reports[count++ % REPORTS_MAX] = (struct hazard_report){
        how | hold->flags, site ? site : hold->site, hold->owner, .is_past = !site};
    if (hold->flags & HAZARD_OF_BUFFER)
      hold_remove(hold);
    else
      holds_remove_owner(hold->owner, false);
  }
  holds_unlock();
  for (size_t i = 1; i <= count && i <= REPORTS_MAX; i++)
    report_hazard(reports[(count - i) % REPORTS_MAX]);
}
