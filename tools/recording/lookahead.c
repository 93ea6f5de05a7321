/* Puts text that waited in stdout's buffer back where it was printed, by reading ahead for it.
 *
 * The scan ahead runs only while a PRINTED record lacks its text, and keeps the other texts that it
 * meets, so a block is normally decoded twice at most. */
#include "recording/lookahead.h"

#include "recording/reader.h"

#include <uv.h>

/* Beyond KEPT_MAX, texts that nobody has asked for yet are left for another scan. */
enum { KEPT_MAX = 16 << 20, TEXT_MAX = 256 << 20, OUTPUT_MAX = 16 << 10 };

/* After one wait in vain the program is known to flush rarely, and the trace keeps up with it. */
static const uint64_t SHORT_PATIENCE_NS = 250000000;

/* A recorder that is this far behind is waiting for the reader to free the disk. */
static const uint64_t RECORDER_LAG_NS = 10000000000;

struct flushed_text {
  uint64_t key; /* the serial */
  UT_hash_handle hh;
  enum { TEXT_SOUGHT, TEXT_FOUND, TEXT_PLACED, TEXT_LATE } state;
  unsigned stream;
  uint64_t printed_at;
  struct buffer bytes;
};

static struct flushed_text *add_text(struct lookahead *ahead, uint64_t serial) {
  struct flushed_text *text = NEW(struct flushed_text);
  text->key = serial;
  KEY_ADD(ahead->texts, text);
  ahead->size += sizeof *text;
  return text;
}

static void free_text(struct flushed_text *text) {
  buffer_free(&text->bytes);
  free(text);
}

static void keep_part(struct lookahead *ahead, const struct record *record, const char *bytes) {
  struct flushed_text *text;
  KEY_FIND(ahead->texts, record->flushed.serial, text);
  if (!text && ahead->size > KEPT_MAX) {
    ahead->skipped_from = ahead->skipped_from ? ahead->skipped_from : ahead->scanned_to;
    return;
  }
  text = text ? text : add_text(ahead, record->flushed.serial);
  if (text->state != TEXT_SOUGHT || record->flushed.offset != text->bytes.length ||
      text->bytes.length > TEXT_MAX)
    return;
  ahead->size -= text->bytes.capacity;
  append_bytes(&text->bytes, bytes, record->length);
  ahead->size += text->bytes.capacity;
  text->stream = record->flags & (OUTPUT_STDOUT | OUTPUT_STDERR);
  if (!(record->flags & FLUSHED_CONTINUES))
    text->state = TEXT_FOUND;
}

static void scan_record(void *context, const struct record *record, const char *text) {
  struct lookahead *ahead = context;
  if (ahead->to_skip) {
    ahead->to_skip--;
  } else if (record->type == RECORD_FLUSHED) {
    keep_part(ahead, record, text);
  } else if (is_common_record(record->type) || record->type == RECORD_PRINTED) {
    /* A loop that will wake soon is not quiet. No timeout is -1, and so is larger than any. */
    bool wakes_soon =
        record->type == RECORD_WAIT && record->wait.timeout < ahead->patience.busy_ns / 1000000;
    uint64_t until = record->time + (wakes_soon ? record->wait.timeout * 1000000 : 0);
    ahead->active_until = MAX(ahead->active_until, until);
  }
}

static void scan_for(struct lookahead *ahead, const struct flushed_text *text) {
  struct reader *reader = ahead->reader;
  ahead->scanned_to = MAX(ahead->scanned_to, reader->offset);
  do
    ahead->to_skip = ahead->scanned_to == reader->offset ? ahead->passed : 0;
  while (text->state == TEXT_SOUGHT &&
         reader_peek(reader, &ahead->scanned_to, (struct record_sink){scan_record, ahead}));
}

static bool may_still_come(const struct lookahead *ahead, const struct flushed_text *text) {
  struct patience patience = ahead->patience;
  if (!patience.busy_ns)
    return false;
  uint64_t deadline =
      MIN(text->printed_at + (ahead->has_given_up ? SHORT_PATIENCE_NS : patience.busy_ns),
          MAX(ahead->active_until, text->printed_at) + patience.quiet_ns);
  return ahead->reader->header.now < deadline && uv_hrtime() < deadline + RECORDER_LAG_NS;
}

static void give_up(struct lookahead *ahead, struct flushed_text *text) {
  static const char notice[] =
      "text printed here is waiting in stdout's buffer; it is shown when it has been written";
  text->state = TEXT_LATE;
  if (!ahead->has_given_up)
    ahead->sink.add(ahead->sink.context,
                    &(struct record){.type = RECORD_NOTICE,
                                     .length = sizeof notice - 1,
                                     .time = text->printed_at},
                    notice);
  ahead->has_given_up = true;
}

static void seek_text(struct lookahead *ahead, struct flushed_text *text) {
  scan_for(ahead, text);
  ahead->awaited = text;
  ahead->is_waiting = text->state == TEXT_SOUGHT && may_still_come(ahead, text);
  if (text->state == TEXT_SOUGHT && !ahead->is_waiting)
    give_up(ahead, text);
}

static void add_printed(struct lookahead *ahead, const struct record *record) {
  struct flushed_text *text;
  KEY_FIND(ahead->texts, record->printed.serial, text);
  text = text ? text : add_text(ahead, record->printed.serial);
  if (text->state == TEXT_SOUGHT) {
    text->printed_at = record->time;
    ahead->scanned_to = ahead->skipped_from ? ahead->skipped_from : ahead->scanned_to;
    ahead->skipped_from = 0;
    seek_text(ahead, text);
  }
  if (text->state == TEXT_LATE)
    ahead->sink.add(ahead->sink.context, record, "");
  if (text->state == TEXT_LATE || text->state == TEXT_SOUGHT)
    return;
  text->state = TEXT_PLACED;
  size_t at = MIN(record->printed.offset, text->bytes.length);
  size_t end = at + MIN(record->printed.size, text->bytes.length - at);
  for (; at < end; at += OUTPUT_MAX)
    ahead->sink.add(ahead->sink.context,
                    &(struct record){.type = RECORD_OUTPUT,
                                     .flags = (uint16_t)text->stream,
                                     .length = (uint16_t)MIN(end - at, OUTPUT_MAX),
                                     .time = record->time},
                    text->bytes.data + at);
}

static void add_flushed(struct lookahead *ahead, const struct record *record, const char *bytes) {
  struct flushed_text *text;
  KEY_FIND(ahead->texts, record->flushed.serial, text);
  if (!text || text->state != TEXT_PLACED)
    ahead->sink.add(ahead->sink.context, record, bytes);
  if (text && !(record->flags & FLUSHED_CONTINUES)) {
    ahead->size -= sizeof *text + text->bytes.capacity;
    KEY_REMOVE(ahead->texts, text);
    free_text(text);
  }
}

static __attribute__((noinline)) void add_buffered(struct lookahead *ahead,
                                                   const struct record *record, const char *text) {
  if (record->type == RECORD_PRINTED)
    add_printed(ahead, record);
  else
    add_flushed(ahead, record, text);
  ahead->passed += !ahead->is_waiting;
}

void lookahead_add_record(void *context, const struct record *record, const char *text) {
  struct lookahead *ahead = context;
  if (ahead->decoded++ != ahead->passed) /* it was passed on before a wait, or comes after one */
    return;
  if (record->type == RECORD_PRINTED || record->type == RECORD_FLUSHED) {
    add_buffered(ahead, record, text);
    return;
  }
  ahead->passed++;
  ahead->sink.add(ahead->sink.context, record, text);
}

bool lookahead_begin(struct lookahead *ahead, struct reader *reader, struct record_sink sink) {
  ahead->reader = reader;
  ahead->sink = sink;
  if (ahead->is_waiting)
    seek_text(ahead, ahead->awaited);
  return !ahead->is_waiting;
}

bool lookahead_end_block(struct lookahead *ahead) {
  ahead->decoded = 0;
  if (!ahead->is_waiting)
    ahead->passed = 0;
  return !ahead->is_waiting;
}

void lookahead_free(struct lookahead *ahead) {
  TABLE_DESTROY(ahead->texts, free_text);
}
