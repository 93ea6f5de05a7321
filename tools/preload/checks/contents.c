/* Notices when memory that libuv holds is overwritten: a handle, a request, or bytes that are yet
 * to be sent. A thread looks at its newest holds after each callback, and before it runs a loop. */
#include "preload/checks/holds.h"

enum { WATCHED = 32, TAIL_SIZE = 64, HEAD_SIZE = 512, SAMPLES = 64, QUEUE_STEPS_MAX = 64 };

static THREAD_LOCAL struct {
  struct watched {
    struct hold *hold;
    unsigned number;
  } newest[WATCHED];
  unsigned count, next;
} contents;

void contents_watch(struct hold *hold) {
  static unsigned watches;
  hold->watch_number = ++watches | 1U << 31;
  unsigned place = contents.count < WATCHED ? contents.count++ : contents.next++ % WATCHED;
  contents.newest[place] = (struct watched){hold, hold->watch_number};
}

static uint64_t mix_word(uint64_t hash, const char *at, size_t available) {
  uint64_t word = 0;
  if (available >= sizeof word)
    memcpy(&word, at, sizeof word);
  else
    memcpy(&word, at, available);
  return ((hash ^ word) * UINT64_C(0x9e3779b97f4a7c15)) ^ hash >> 32;
}

/* Of the first bytes, and of samples of the rest, so that its cost is bounded. */
static uint64_t fingerprint(const char *bytes, size_t size) {
  uint64_t hash = 0;
  for (size_t at = 0; at < size; at += sizeof hash + (at < HEAD_SIZE ? 0 : size / SAMPLES))
    hash = mix_word(hash, bytes + at, size - at);
  return hash;
}

static void take_fingerprints(struct unsent *unsent, uv_buf_t rest) {
  size_t tail = rest.len < TAIL_SIZE ? rest.len : TAIL_SIZE;
  unsent->rest = rest;
  unsent->fingerprint = fingerprint(rest.base, rest.len);
  unsent->tail_fingerprint = fingerprint(rest.base + rest.len - tail, tail);
}

static bool is_queued(const uv_udp_send_t *send) {
  const void *queue = &send->handle->write_queue, *node = *(void *const *)queue;
  for (int i = 0; i < QUEUE_STEPS_MAX && node != queue; i++, node = *(void *const *)node)
    if (node == &send->queue)
      return true;
  return node != queue;
}

bool is_unsent(const struct call *call) {
  const uv_write_t *write = call->request;
  switch (apis[call->api].creates) {
  case OBJECT_WRITE:
    return write->bufs && !write->error;
  case OBJECT_SEND:
    return is_queued(call->request);
  default:
    return true;
  }
}

/* What libuv has yet to send of one buffer. It is empty once that is all, or cannot be known. */
static uv_buf_t rest_of(const struct hold *hold) {
  const uv_write_t *write = hold->owner;
  const uv_udp_send_t *send = hold->owner;
  const struct unsent *unsent = &hold->unsent;
  if (hold->type == OBJECT_WRITE)
    return write->type == UV_WRITE && write->bufs == unsent->array && !write->error &&
                   write->write_index <= unsent->index
               ? write->bufs[unsent->index]
               : (uv_buf_t){0};
  if (hold->type == OBJECT_SEND &&
      !(send->type == UV_UDP_SEND && send->bufs == unsent->array && is_queued(send)))
    return (uv_buf_t){0};
  return unsent->rest;
}

void contents_watch_buffer(struct hold *hold, const struct call *call, unsigned index) {
  hold->unsent = (struct unsent){.index = index, .rest = call->buffers[index]};
  if (hold->type == OBJECT_WRITE)
    hold->unsent.array = ((const uv_write_t *)call->request)->bufs;
  else if (hold->type == OBJECT_SEND)
    hold->unsent.array = ((const uv_udp_send_t *)call->request)->bufs;
  uv_buf_t rest = rest_of(hold);
  /* The kernel would only answer a bad buffer with EFAULT. */
  if (rest.len && is_readable(rest.base, rest.len)) {
    take_fingerprints(&hold->unsent, rest);
    contents_watch(hold);
  }
}

static bool have_bytes_changed(struct hold *hold) {
  struct unsent *unsent = &hold->unsent, before = *unsent;
  uv_buf_t rest = rest_of(hold);
  if (!rest.len || rest.base + rest.len != before.rest.base + before.rest.len ||
      rest.len > before.rest.len)
    return false;
  take_fingerprints(unsent, rest);
  /* Once libuv has sent a part, only the tail is known to be unsent in both. */
  return (rest.len >= TAIL_SIZE && unsent->tail_fingerprint != before.tail_fingerprint) ||
         (rest.len == before.rest.len && unsent->fingerprint != before.fingerprint);
}

static bool has_changed(struct hold *hold) {
  const uv_handle_t *handle = hold->owner;
  if (hold->flags & HAZARD_OF_BUFFER)
    return have_bytes_changed(hold);
  if (is_request(hold->type))
    return ((const uv_req_t *)hold->owner)->type != hold->type_field;
  return handle->type != hold->type_field || handle->loop != hold->loop;
}

void contents_check(const uv_loop_t *loop, uintptr_t site) {
  struct hazard_report found = {0};
  if (!contents.count || !holds_lock())
    return;
  for (unsigned i = contents.count; i-- > 0 && !found.object;) {
    struct hold *hold = contents.newest[i].hold;
    if (hold->watch_number != contents.newest[i].number) {
      contents.newest[i] = contents.newest[--contents.count];
    } else if (hold->loop == loop && has_changed(hold)) {
      found = (struct hazard_report){HAZARD_OVERWRITTEN | hold->flags, site, hold->owner,
                                     .is_past = true};
      if (hold->flags & HAZARD_OF_BUFFER)
        hold_remove(hold);
      else
        holds_remove_owner(hold->owner, false);
    }
  }
  holds_unlock();
  if (found.object)
    report_hazard(found);
}
