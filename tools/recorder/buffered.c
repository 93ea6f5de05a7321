/* Follows what each process has in stdout's buffer, without knowing the text.
 *
 * No record waits for that text. A PRINTED record marks where it was printed, a FLUSHED record
 * brings it once it has reached the stream, and the reader puts the two together. */
#include "recorder/buffered.h"

void filling_extend(struct filling **table, struct held *held, struct buffer_position position) {
  struct filling *filling;
  if (position.end <= position.start)
    return;
  KEY_FIND_OR_ADD(*table, (uint64_t)held->thread.pid, filling);
  filling->last_serial = held_take_serial(held);
  if (!filling->serial)
    filling->serial = filling->last_serial;
  filling->has_holes |= position.start != filling->size;
  filling->has_callback_text |= position.is_in_callback != 0;
  filling->size = position.end;
  filling->inherited = position.inherited;
  struct record record = {
      .type = RECORD_PRINTED,
      .time = held->time,
      .printed = {filling->serial, position.start, position.end - position.start}};
  held_add_record(held, &record, NULL);
}

struct filling *filling_take(struct filling **table, const struct held *held) {
  struct filling *filling;
  KEY_FIND(*table, (uint64_t)held->thread.pid, filling);
  if (filling)
    KEY_REMOVE(*table, filling);
  return filling;
}

void filling_flush(struct filling *filling, struct held *held, struct gap *gap,
                   struct thread_id thread, unsigned stream, const char *text, size_t length) {
  for (size_t done = 0; done == 0 || done < length; done += HELD_TEXT_MAX) {
    struct record record = {
        .type = RECORD_FLUSHED,
        .flags = (uint16_t)(stream | (length - done > HELD_TEXT_MAX ? FLUSHED_CONTINUES : 0)),
        .length = (uint16_t)MIN(length - done, HELD_TEXT_MAX),
        .flushed = {filling->serial, done}};
    held_insert(held, gap, thread, &record, text + done);
  }
  free(filling);
}

void filling_drop(struct filling *filling, struct held *held) {
  if (filling)
    filling_flush(filling, held, NULL, held->thread, 0, "", 0);
}

void filling_abandon(struct filling *filling, struct held *held) {
  if (filling && filling->size > filling->inherited) {
    struct buffer text = {0};
    size_t size = filling->size - filling->inherited;
    append_plural(&text, size, "byte");
    append_format(&text, " that it had printed %s still in stdout's buffer, and never written",
                  size == 1 ? "was" : "were");
    held_insert(held, NULL, held->thread,
                &(struct record){.type = RECORD_NOTICE, .length = (uint16_t)text.length},
                text.data);
    buffer_free(&text);
  }
  filling_drop(filling, held);
}
