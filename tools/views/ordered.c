/* Output in order of beginning, although a line is complete only when its subject has ended. */
#include "views/ordered.h"

enum { WRITE_SIZE = 256 << 10, HELD_MAX = 24 << 20 };

static uint64_t end_of(const struct ordered *ordered) {
  return ordered->base + ordered->held.length;
}

struct hole *ordered_reserve(struct ordered *ordered, uint64_t time, void *owner) {
  struct hole *hole = ordered->spare ? ordered->spare : NEW(struct hole);
  ordered->spare = hole->next;
  hole->offset = end_of(ordered);
  hole->time = time;
  hole->owner = owner;
  hole->is_filled = hole->is_passed = false;
  hole->text.length = 0;
  DL_APPEND(ordered->holes, hole);
  return hole;
}

static void recycle(struct ordered *ordered, struct hole *hole) {
  if (!hole->is_passed)
    DL_DELETE(ordered->holes, hole);
  hole->next = ordered->spare;
  ordered->spare = hole;
}

struct buffer *ordered_line(struct ordered *ordered, struct hole *hole) {
  bool is_last = !hole->next && hole->offset == end_of(ordered);
  return hole->is_passed || is_last ? &ordered->held : &hole->text;
}

void ordered_fill(struct ordered *ordered, struct hole *hole) {
  hole->is_filled = true;
  if (hole->text.length)
    ordered->filled_size += hole->text.capacity + sizeof *hole;
  else
    recycle(ordered, hole);
}

struct hole *ordered_send(struct ordered *ordered, bool all) {
  struct buffer *held = &ordered->held;
  if (!all && held->length - ordered->sent + ordered->filled_size < WRITE_SIZE)
    return NULL;
  struct hole *hole;
  for (;; recycle(ordered, hole)) {
    hole = ordered->holes;
    size_t end = hole ? hole->offset - ordered->base : held->length;
    if (end > ordered->sent)
      fwrite(held->data + ordered->sent, 1, end - ordered->sent, ordered->out);
    ordered->sent = end;
    if (!hole || !hole->is_filled)
      break;
    ordered->filled_size -= hole->text.capacity + sizeof *hole;
    buffer_write(&hole->text, ordered->out);
  }
  if (ordered->sent > held->length / 2) {
    memmove(held->data, held->data + ordered->sent, held->length - ordered->sent);
    held->length -= ordered->sent;
    ordered->base += ordered->sent;
    ordered->sent = 0;
  }
  return hole && (hole->next || hole->offset < end_of(ordered)) ? hole : NULL;
}

bool ordered_is_full(const struct ordered *ordered) {
  return ordered->held.length - ordered->sent + ordered->filled_size > HELD_MAX;
}

void ordered_pass(struct ordered *ordered) {
  struct hole *hole = ordered->holes;
  DL_DELETE(ordered->holes, hole);
  hole->is_passed = true;
}

void ordered_free(struct ordered *ordered) {
  for (struct hole *hole = ordered->spare, *next; hole; hole = next) {
    next = hole->next;
    buffer_free(&hole->text);
    free(hole);
  }
  buffer_free(&ordered->held);
}
