/* Puts the program's output in its place among the records.
 *
 * Under `run` the bytes in the pipes are the output, and the probe's record of a write only says
 * who wrote them. Under `record` there are no pipes, and that record is the output. In both cases,
 * text that waited in stdout's buffer goes back to where it was printed once it has been written.
 */
#include "recorder/placer.h"

#include "preload/output_notes.h"
#include "recorder/held.h"

#include <uv.h>

enum { HELD_MAX = 16 << 20 };

/* A write to a pipe that the recorder empties takes this long only if it was cancelled. */
static const uint64_t WRITE_PATIENCE_NS = 1000000000;

/* A line that stays unfinished this long is a prompt, or the like, and is shown as it is. */
static const uint64_t LINE_PATIENCE_NS = 100000000;

/* Where a process printed the text that is in its stdout's buffer. */
struct printed {
  uint64_t key; /* the pid */
  struct position {
    struct gap *gap;
    size_t end;
  } * positions;
  size_t count, capacity;
  bool has_callback_text;
  bool is_given_up; /* the buffer's text will be shown where it is written */
  UT_hash_handle hh;
};

/* A write, from its beginning until its bytes have been placed. */
struct write {
  struct write *prev, *next;
  struct thread_id thread;
  struct gap *gap; /* where it began; NULL if that was not noted */
  uint64_t time;
  bool has_ended;
  struct printed *printed; /* if it emptied stdout's buffer */
  struct buffer text;
};

struct stream {
  unsigned flag;
  struct write *writes;
  struct buffer piped;
  size_t placed, settled;    /* bytes of `piped`; every write of the settled ones has been noted */
  struct thread_id writer;   /* of the last text */
  uint64_t unfinished_since; /* when that text was placed, if it has no newline at its end; or 0 */
  uint64_t writer_ended_at;  /* how many gaps came before its end; UINT64_MAX until then */
  uint64_t last_gap;         /* no text is in a later gap, or after one */
};

struct placer {
  struct placer_options options;
  struct held held;
  struct stream streams[2];
  struct printed *buffers;
  uint64_t now; /* of the last catch-up */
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

static void close_positions(struct printed *printed) {
  while (printed->count)
    printed->positions[--printed->count].gap->is_open = false;
}

static void free_printed(struct printed *printed) {
  if (!printed)
    return;
  close_positions(printed);
  free(printed->positions);
  free(printed);
}

/* Takes what is known of the current process's buffer out of the table. It may be NULL. */
static struct printed *take_printed(struct placer *placer) {
  struct printed *printed;
  KEY_FIND(placer->buffers, (uint64_t)placer->held.thread.pid, printed);
  if (printed)
    HASH_DEL(placer->buffers, printed);
  return printed;
}

static void add_position(struct placer *placer, const char *text) {
  struct buffer_position position;
  struct printed *printed;
  memcpy(&position, text, sizeof position);
  KEY_FIND_OR_ADD(placer->buffers, (uint64_t)placer->held.thread.pid, printed);
  if (printed->is_given_up)
    return;
  printed->has_callback_text |= position.is_in_callback != 0;
  *ITEM_AT(printed->positions, printed->capacity, printed->count) =
      (struct position){held_open_gap(&placer->held), position.size};
  printed->count++;
}

static uint64_t serial_of(const struct placer *placer, const struct gap *gap) {
  return gap ? gap->serial : placer->held.gap_count + 1;
}

/* An empty OUTPUT record makes the model show the thread's unfinished line as it is. */
static void cut_line(struct placer *placer, struct stream *stream, struct gap *gap) {
  uint64_t serial = serial_of(placer, gap);
  if (stream->unfinished_since && serial >= stream->last_gap && serial <= stream->writer_ended_at)
    held_add_output(&placer->held, gap, stream->writer, stream->flag, "", 0);
  stream->unfinished_since = 0;
}

static void add_text(struct placer *placer, struct stream *stream, struct gap *gap,
                     struct thread_id thread, const char *text, size_t length) {
  if (!length)
    return;
  if (thread.tid != stream->writer.tid)
    cut_line(placer, stream, gap);
  stream->last_gap = MAX(stream->last_gap, serial_of(placer, gap));
  stream->writer_ended_at = UINT64_MAX;
  stream->writer = thread;
  stream->unfinished_since = text[length - 1] == '\n' ? 0 : placer->now;
  held_add_output(&placer->held, gap, thread, stream->flag | (thread.tid ? 0 : OUTPUT_UNPLACED),
                  text, length);
}

/* Puts text in the stream's order: in `gap`, unless earlier bytes already stand after that. */
static void add_in_order(struct placer *placer, struct stream *stream, struct gap *gap,
                         struct thread_id thread, const char *text, size_t length) {
  while (gap && gap->serial < stream->last_gap)
    gap = gap->next;
  add_text(placer, stream, gap, thread, text, length);
}

/* Returns how much of the write's text went back to where it was printed. Text that another write
 * has overtaken goes back only for the sake of a callback; otherwise the stream's order stands. */
static size_t put_back(struct placer *placer, struct stream *stream, const struct write *write) {
  const struct printed *printed = write->printed;
  size_t done = 0;
  if (!printed || !printed->count ||
      (printed->positions[0].gap->serial < stream->last_gap && !printed->has_callback_text))
    return 0;
  for (size_t i = 0; i < printed->count; i++) {
    struct gap *gap = printed->positions[i].gap;
    size_t end = MAX(done, MIN(printed->positions[i].end, write->text.length));
    add_text(placer, stream, gap, gap->thread, write->text.data + done, end - done);
    done = end;
  }
  return done;
}

static void forget_write(struct stream *stream, struct write *write) {
  DL_DELETE(stream->writes, write);
  if (write->gap)
    write->gap->is_open = false;
  free_printed(write->printed);
  buffer_free(&write->text);
  free(write);
}

static void place_write(struct placer *placer, struct stream *stream, struct write *write) {
  size_t done = put_back(placer, stream, write);
  add_in_order(placer, stream, write->gap, write->thread, write->text.data + done,
               write->text.length - done);
  stream->placed += placer->options.has_pipes ? write->text.length : 0;
  forget_write(stream, write);
}

/* Places the next bytes of the pipe as written by nobody that the probe saw. */
static void place_unclaimed(struct placer *placer, struct stream *stream, size_t size) {
  add_in_order(placer, stream, stream->writes ? stream->writes->gap : NULL,
               (struct thread_id){placer->options.root, 0}, stream->piped.data + stream->placed,
               size);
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
      forget_write(stream, stream->writes);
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
  struct write *write = NEW(struct write);
  write->thread = placer->held.thread;
  write->time = placer->held.time;
  DL_APPEND(stream->writes, write);
  return write;
}

/* A thread that is cancelled, killed or interrupted in a write does not report its end. */
static void abandon_write(struct placer *placer, struct stream *stream) {
  struct write *write = find_write(placer, stream);
  if (write) {
    forget_write(stream, write);
    match_writes(placer, stream);
  }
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
  write->printed = record->flags & NOTE_FROM_BUFFER ? take_printed(placer) : NULL;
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
    free_printed(take_printed(placer));
  } else if (record->flags & NOTE_BUFFER_GREW) {
    if (record->length == sizeof(struct buffer_position))
      add_position(placer, text);
  } else if (record->flags & NOTE_WRITE_BEGINS) {
    abandon_write(placer, stream);
    begin_write(placer, stream)->gap = held_open_gap(&placer->held);
  } else {
    add_written(placer, stream, record, text);
  }
}

static void end_thread(struct placer *placer, bool ends_process) {
  struct thread_id thread = placer->held.thread;
  if (ends_process)
    free_printed(take_printed(placer));
  for (size_t i = 0; i < COUNT_OF(placer->streams); i++) {
    struct stream *stream = &placer->streams[i];
    abandon_write(placer, stream);
    if (ends_process ? stream->writer.pid == thread.pid : stream->writer.tid == thread.tid)
      stream->writer_ended_at = MIN(stream->writer_ended_at, placer->held.gap_count);
  }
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
    free_printed(take_printed(placer));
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
      forget_write(stream, write);
  match_writes(placer, stream);
  if (!stream->writes && stream->settled > stream->placed)
    place_unclaimed(placer, stream, stream->settled - stream->placed);
  if (!placer->held.gaps && is_overdue(placer, stream->unfinished_since, now, LINE_PATIENCE_NS))
    cut_line(placer, stream, NULL);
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
  for (struct printed *printed = placer->buffers; printed; printed = printed->hh.next) {
    if (printed->count &&
        is_overdue(placer, printed->positions[0].gap->time, now, placer->options.patience_ns)) {
      close_positions(printed);
      printed->is_given_up = true;
    }
  }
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
  TABLE_DESTROY(placer->buffers, free_printed);
  for (size_t i = 0; i < COUNT_OF(placer->streams); i++)
    buffer_free(&placer->streams[i].piped);
  free(placer);
}
