/* Puts the program's output in its place among the records.
 *
 * Under `run` the bytes in the pipes are the output, and the probe's record of a write only says
 * who wrote them. Under `record` there are no pipes, and that record is the output. */
#include "recorder/placer.h"

#include "recorder/buffered.h"

#include <uv.h>

enum { HELD_MAX = 16 << 20 };

/* A write to a pipe that the recorder empties takes this long only if it was cancelled. */
static const uint64_t WRITE_PATIENCE_NS = 1000000000;

/* A line that stays unfinished this long is a prompt, or the like, and is shown as it is. */
static const uint64_t LINE_PATIENCE_NS = 100000000;

/* A write, from its beginning until its bytes have been placed. */
struct write {
  struct write *prev, *next;
  struct thread_id thread;
  struct gap *gap; /* where it began; NULL if that was not noted */
  uint64_t time;
  bool has_ended;
  struct filling *filling; /* if it emptied stdout's buffer */
  struct buffer text;
};

struct stream {
  unsigned flag;
  struct write *writes;
  struct buffer piped;
  size_t placed, settled;    /* bytes of `piped`; every write of the settled ones has been noted */
  uint64_t unfinished_since; /* when the last text was placed, if no newline ends it; or 0 */
  uint64_t last_serial;      /* no text stands at a later place */
};

struct placer {
  struct placer_options options;
  struct held held;
  struct stream streams[2];
  struct filling *fillings;
  struct write *spare; /* kept with its buffer, since a program may write very often */
  uint64_t now;        /* of the last catch-up */
  bool asked_for_terminal, ran_loop;
};

struct placer *placer_new(struct record_sink sink, struct placer_options options) {
  struct placer *placer = NEW(struct placer);
  placer->options = options;
  placer->now = uv_hrtime();
  placer->held.sink = sink;
  placer->streams[0].flag = OUTPUT_STDOUT;
  placer->streams[1].flag = OUTPUT_STDERR;
  return placer;
}

/* The stream's text keeps its order: it goes in `gap`, unless earlier bytes stand after that. */
static struct gap *gap_in_order(const struct stream *stream, struct gap *gap) {
  while (gap && gap->serial < stream->last_serial)
    gap = gap->next;
  return gap;
}

static void add_text(struct placer *placer, struct stream *stream, struct gap *gap,
                     struct thread_id thread, const char *text, size_t length) {
  for (size_t done = 0; done < length; done += HELD_TEXT_MAX) {
    struct record record = {.type = RECORD_OUTPUT,
                            .flags = (uint16_t)(stream->flag | (thread.tid ? 0 : OUTPUT_UNPLACED)),
                            .length = (uint16_t)MIN(length - done, HELD_TEXT_MAX)};
    held_insert(&placer->held, gap, thread, &record, text + done);
  }
  if (length)
    stream->last_serial = gap ? gap->serial : placer->held.last_serial + 1;
}

static void note_line_end(const struct placer *placer, struct stream *stream, const char *text,
                          size_t length) {
  if (length)
    stream->unfinished_since = text[length - 1] == '\n' ? 0 : placer->now;
}

/* Returns how much of the write's text goes back to where it was printed. Text that another write
 * has overtaken goes back only for the sake of a callback; otherwise the stream's order stands. */
static size_t put_back(struct placer *placer, struct stream *stream, struct gap *gap,
                       struct write *write) {
  struct filling *filling = write->filling;
  if (!filling || filling->has_holes ||
      (filling->serial < stream->last_serial && !filling->has_callback_text))
    return 0;
  size_t length = MIN(filling->size, write->text.length);
  stream->last_serial = MAX(stream->last_serial, filling->last_serial);
  write->filling = NULL;
  filling_flush(filling, &placer->held, gap, write->thread, stream->flag, write->text.data, length);
  return length;
}

static void free_write(struct write *write) {
  if (write)
    buffer_free(&write->text);
  free(write);
}

static void forget_write(struct placer *placer, struct stream *stream, struct write *write) {
  DL_DELETE(stream->writes, write);
  if (write->gap)
    write->gap->is_open = false;
  filling_drop(write->filling, &placer->held);
  free_write(placer->spare);
  placer->spare = write;
}

static void place_write(struct placer *placer, struct stream *stream, struct write *write) {
  struct gap *gap = gap_in_order(stream, write->gap);
  const char *text = buffer_text(&write->text);
  size_t done = put_back(placer, stream, gap, write);
  add_text(placer, stream, gap, write->thread, text + done, write->text.length - done);
  note_line_end(placer, stream, text, write->text.length);
  stream->placed += placer->options.has_pipes ? write->text.length : 0;
  forget_write(placer, stream, write);
}

/* Places the next bytes of the pipe as written by nobody that the probe saw. */
static void place_unclaimed(struct placer *placer, struct stream *stream, size_t size) {
  const char *text = stream->piped.data + stream->placed;
  add_text(placer, stream, gap_in_order(stream, stream->writes ? stream->writes->gap : NULL),
           (struct thread_id){placer->options.root, 0}, text, size);
  note_line_end(placer, stream, text, size);
  stream->placed += size;
}

/* Matches writes with the pipe's bytes. Two at once can reach the pipe in either order. */
static void match_writes(struct placer *placer, struct stream *stream) {
  while (stream->writes) {
    const char *bytes = buffer_text(&stream->piped) + stream->placed, *found = NULL;
    size_t size = stream->piped.length - stream->placed;
    struct write *write, *nearest = NULL;
    bool is_writing = false;
    DL_FOREACH (stream->writes, write) {
      if (write->has_ended && write->text.length <= size &&
          memcmp(bytes, write->text.data, write->text.length) == 0)
        break;
      is_writing |= !write->has_ended;
    }
    if (write) {
      place_write(placer, stream, write);
      continue;
    }
    if (is_writing)
      return;
    DL_FOREACH (stream->writes, write) {
      const char *at = memmem(bytes, size, write->text.data, write->text.length);
      if (at && (!found || at < found)) {
        found = at;
        nearest = write;
      }
    }
    if (nearest)
      place_unclaimed(placer, stream, (size_t)(found - bytes));
    else /* it did not arrive, or not in one piece */
      forget_write(placer, stream, stream->writes);
  }
}

/* The current thread's unfinished write, or NULL. */
static struct write *find_write(struct placer *placer, struct stream *stream) {
  struct write *write;
  DL_FOREACH (stream->writes, write)
    if (!write->has_ended && write->thread.tid == placer->held.thread.tid)
      break;
  return write;
}

static struct write *begin_write(struct placer *placer, struct stream *stream) {
  struct write *write = placer->spare ? placer->spare : NEW(struct write);
  placer->spare = NULL;
  *write = (struct write){.thread = placer->held.thread,
                          .time = placer->held.time,
                          .text = *buffer_clear(&write->text)};
  DL_APPEND(stream->writes, write);
  return write;
}

/* A thread that is cancelled, killed or interrupted in a write does not report its end. */
static void abandon_write(struct placer *placer, struct stream *stream) {
  struct write *write = find_write(placer, stream);
  if (write) {
    forget_write(placer, stream, write);
    match_writes(placer, stream);
  }
}

static struct filling *take_filling(struct placer *placer) {
  return filling_take(&placer->fillings, &placer->held);
}

static void add_written(struct placer *placer, struct stream *stream, const struct record *record,
                        const char *text) {
  struct write *write = find_write(placer, stream);
  write = write ? write : begin_write(placer, stream);
  append_bytes(&write->text, text, record->length);
  /* Without pipes there is nothing to match, and so no reason to gather a long write. */
  if (record->flags & NOTE_WRITE_CONTINUES &&
      (placer->options.has_pipes || record->flags & NOTE_FROM_BUFFER))
    return;
  write->has_ended = true;
  if (record->flags & NOTE_FROM_BUFFER && !write->filling)
    write->filling = take_filling(placer);
  if (placer->options.has_pipes)
    match_writes(placer, stream);
  else
    place_write(placer, stream, write);
}

static void add_note(struct placer *placer, const struct record *record, const char *text) {
  struct stream *stream = &placer->streams[record->flags & OUTPUT_STDERR ? 1 : 0];
  placer->held.time = MAX(placer->held.time, record->time);
  if (record->flags & NOTE_ASKED_FOR_TERMINAL) {
    placer->asked_for_terminal = true;
  } else if (record->flags & NOTE_BUFFER_DROPPED) {
    filling_drop(take_filling(placer), &placer->held);
  } else if (record->flags & NOTE_BUFFER_GREW) {
    struct buffer_position position = {0};
    memcpy(&position, text, MIN(record->length, sizeof position));
    filling_extend(&placer->fillings, &placer->held, position);
  } else if (record->flags & NOTE_WRITE_BEGINS) {
    abandon_write(placer, stream);
    struct write *write = begin_write(placer, stream);
    write->gap = held_open_gap(&placer->held);
    /* If this write never ends, nobody knows how much of the buffer it wrote. */
    write->filling = record->flags & NOTE_FROM_BUFFER ? take_filling(placer) : NULL;
  } else {
    add_written(placer, stream, record, text);
  }
}

static void end_thread(struct placer *placer, bool ends_process) {
  for (size_t i = 0; i < COUNT_OF(placer->streams); i++)
    abandon_write(placer, &placer->streams[i]);
  if (ends_process)
    filling_abandon(take_filling(placer), &placer->held);
}

bool placer_holds_nothing(const struct placer *placer) {
  return !placer->held.gaps;
}

void placer_note_bypass(struct placer *placer, uint64_t time, bool has_wait) {
  placer->held.time = MAX(placer->held.time, time);
  placer->ran_loop |= has_wait;
}

void placer_add_record(void *context, const struct record *record, const char *text) {
  struct placer *placer = context;
  unsigned type = record->type;
  if (type == RECORD_OUTPUT) {
    add_note(placer, record, text);
    held_release(&placer->held);
    return;
  }
  placer->ran_loop |= type == RECORD_WAIT;
  if (type == RECORD_LOST) /* the positions may no longer be those of the buffer's text */
    filling_drop(take_filling(placer), &placer->held);
  if (type == RECORD_PROCESS || type == RECORD_EXIT || type == RECORD_GONE)
    end_thread(placer, type != RECORD_GONE || record->flags & GONE_PROCESS);
  held_add_record(&placer->held, record, text);
}

void placer_add_piped(struct placer *placer, int stream, const char *bytes, size_t size) {
  struct stream *to = &placer->streams[stream];
  to->settled = to->piped.length;
  append_bytes(&to->piped, bytes, size);
}

static bool is_overdue(const struct placer *placer, uint64_t since, uint64_t now,
                       uint64_t patience) {
  return now - MIN(since, now) > patience || placer->held.size > HELD_MAX;
}

static void catch_up_stream(struct placer *placer, struct stream *stream, uint64_t now) {
  struct write *write, *next;
  DL_FOREACH_SAFE (stream->writes, write, next)
    if (!write->has_ended && is_overdue(placer, write->time, now, WRITE_PATIENCE_NS))
      forget_write(placer, stream, write);
  match_writes(placer, stream);
  if (!stream->writes && stream->settled > stream->placed)
    place_unclaimed(placer, stream, stream->settled - stream->placed);
  if (stream->unfinished_since && !stream->writes &&
      is_overdue(placer, stream->unfinished_since, now, LINE_PATIENCE_NS)) {
    /* An empty OUTPUT record makes the model show the unfinished line as it is. */
    held_insert(&placer->held, NULL, placer->held.thread,
                &(struct record){.type = RECORD_OUTPUT, .flags = (uint16_t)stream->flag}, "");
    stream->unfinished_since = 0;
  }
  if (stream->placed > stream->piped.length / 2) {
    stream->piped.length -= stream->placed;
    memmove(stream->piped.data, stream->piped.data + stream->placed, stream->piped.length);
    stream->settled -= MIN(stream->settled, stream->placed);
    stream->placed = 0;
  }
}

uint64_t placer_catch_up(struct placer *placer, uint64_t now) {
  placer->now = now;
  held_release(&placer->held);
  for (size_t i = 0; i < COUNT_OF(placer->streams); i++)
    catch_up_stream(placer, &placer->streams[i], now);
  held_release(&placer->held);
  return placer->held.gaps ? placer->held.gaps->time : now;
}

bool placer_missed_terminal(const struct placer *placer) {
  return placer->asked_for_terminal && !placer->ran_loop;
}

void placer_free(struct placer *placer) {
  for (size_t i = 0; i < COUNT_OF(placer->streams); i++)
    placer->streams[i].settled = placer->streams[i].piped.length;
  placer_catch_up(placer, UINT64_MAX);
  TABLE_DESTROY(placer->fillings, free);
  for (size_t i = 0; i < COUNT_OF(placer->streams); i++)
    buffer_free(&placer->streams[i].piped);
  free_write(placer->spare);
  held_free_spare(&placer->held);
  free(placer);
}
