/* Walks a loop's list of handles while the loop changes it, and whether or not it is corrupt.
 *
 * A walk counts if every link has its twin, and the loop's own count of active handles agrees. If
 * no walk does, the answer is each handle that some walk met and that is still open. */
#include "inspect/internal.h"

enum { HANDLES_MAX = 2 << 20, TRIES_MAX = 50, TRIES_MIN = 3 };
enum { PAGE = 4096, PAGES_KEPT = 64, CLOSED = 2 };

static const uint64_t RETRY_NS = 100 * MS;

struct walk {
  struct inspection *inspection;
  struct found_loop *loop;
  struct found_handle *handles;
  uint64_t holding;  /* how many are active and referenced */
  uint64_t broke_at; /* the node at which it could not go on, or 0 */
  /* Neighbours in the list are mostly neighbours in memory, so a page is read for many. */
  struct page {
    uint64_t address;
    char bytes[PAGE];
  } pages[PAGES_KEPT];
};

static bool read_cached(struct walk *walk, uint64_t address, void *into, size_t size) {
  for (size_t part; size; size -= part, address += part) {
    uint64_t start = address - address % PAGE;
    struct page *page = &walk->pages[start / PAGE % PAGES_KEPT];
    if (!start || (page->address != start && !READ(walk->inspection, start, page->bytes))) {
      page->address = 0;
      return false;
    }
    page->address = start;
    part = MIN(size, PAGE - address % PAGE);
    into = mempcpy(into, page->bytes + address % PAGE, part);
  }
  return true;
}

static void forget_pages(struct walk *walk) {
  for (size_t i = 0; i < PAGES_KEPT; i++)
    walk->pages[i].address = 0;
}

bool handle_is_live(const uv_handle_t *handle, const struct found_loop *loop) {
  return ADDRESS(handle->loop) == loop->address && handle->type > UV_UNKNOWN_HANDLE &&
         handle->type <= UV_SIGNAL && handle->type != UV_HANDLE && handle->type != UV_STREAM &&
         !(handle->flags & CLOSED);
}

static bool read_handle(struct walk *walk, uint64_t address, union uv_any_handle *handle) {
  return read_cached(walk, address, handle, sizeof handle->handle) &&
         handle_is_live(&handle->handle, walk->loop) &&
         read_cached(walk, address, handle, uv_handle_size(handle->handle.type));
}

static void free_handle(struct found_handle *handle) {
  free(handle->text);
  free(handle->peer);
  free(handle);
}

/* Returns false if the walk has met it before. */
static bool add_handle(struct walk *walk, uint64_t address, const union uv_any_handle *handle) {
  struct found_handle *found;
  KEY_FIND(walk->handles, address, found);
  if (found)
    return false;
  found = NEW(struct found_handle);
  found->key = address;
  handle_describe(walk->inspection, found, handle);
  walk->holding += found->state == (SAVED_ACTIVE | SAVED_REF);
  KEY_ADD(walk->handles, found);
  return true;
}

/* Returns whether it came back to the head with every link in order. */
static bool follow(struct walk *walk, bool is_forwards) {
  uint64_t head = walk->loop->address + offsetof(uv_loop_t, handle_queue), from = head;
  struct link ends, link;
  bool is_whole = true;
  memcpy(&ends, &walk->loop->copy.handle_queue, sizeof ends);
  for (uint64_t node = is_forwards ? ends.next : ends.previous; node != head;
       node = is_forwards ? link.next : link.previous) {
    union uv_any_handle handle;
    uint64_t address = node - offsetof(uv_handle_t, handle_queue);
    bool goes_on = HASH_COUNT(walk->handles) < HANDLES_MAX && read_handle(walk, address, &handle) &&
                   add_handle(walk, address, &handle);
    if (goes_on)
      memcpy(&link, &handle.handle.handle_queue, sizeof link);
    if (is_whole && is_forwards && (!goes_on || link.previous != from)) {
      walk->broke_at = mix(from, node);
      is_whole = false;
    }
    if (!goes_on)
      return false;
    from = node;
  }
  return is_whole && from == ends.previous;
}

static bool walk_once(struct walk *walk) {
  forget_pages(walk);
  walk->handles = NULL;
  walk->holding = walk->broke_at = 0;
  if (!loop_read(walk->inspection, walk->loop))
    return true;
  if (follow(walk, true))
    return walk->holding == walk->loop->copy.active_handles;
  follow(walk, false); /* for those beyond the break */
  return false;
}

static void merge_into(struct found_handle **all, struct found_handle **more) {
  struct found_handle *handle, *next, *known;
  HASH_ITER (hh, *more, handle, next) {
    KEY_REMOVE(*more, handle);
    KEY_FIND(*all, handle->key, known);
    if (known)
      free_handle(handle);
    else
      KEY_ADD(*all, handle);
  }
}

static void keep_open_ones(struct walk *walk, const struct found_handle *met) {
  forget_pages(walk);
  for (union uv_any_handle handle; met; met = met->hh.next)
    if (read_handle(walk, met->key, &handle))
      add_handle(walk, met->key, &handle);
}

void handles_read(struct inspection *inspection, struct found_loop *loop) {
  struct walk *walk = NEW(struct walk);
  struct found_handle *met = NULL;
  uint64_t began = uv_hrtime(), broke_at = 0, clock = 0;
  bool is_whole = false, is_same_break = true;
  walk->inspection = inspection;
  walk->loop = loop;
  for (int tries = 0; tries < TRIES_MIN || (tries < TRIES_MAX && uv_hrtime() - began < RETRY_NS);
       tries++) {
    if ((is_whole = walk_once(walk)))
      break;
    is_same_break &= walk->broke_at && (!tries || walk->broke_at == broke_at);
    broke_at = walk->broke_at;
    clock = tries ? clock : loop->copy.time;
    merge_into(&met, &walk->handles);
    uv_sleep(1); /* its thread may have lost its core in the middle of a change */
  }
  if (!is_whole) {
    keep_open_ones(walk, met);
    /* A list is broken for a moment in every change, and a thread can stand still in one. */
    bool has_moved_on = clock != loop->copy.time || !loop->thread ||
                        target_thread_state(inspection->inspector->pid, loop->thread->tid) == 'S';
    loop->flags |= is_same_break && has_moved_on ? SEEN_BROKEN : SEEN_CHANGING;
  }
  loop->handles = walk->handles;
  TABLE_DESTROY(met, free_handle);
  free(walk);
  for (struct found_handle *handle = loop->handles; handle; handle = handle->hh.next)
    handle_add_details(inspection, loop, handle);
}

void handles_free(struct found_loop *loop) {
  TABLE_DESTROY(loop->handles, free_handle);
}
