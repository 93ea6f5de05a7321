/* Reads a recording into a model. */
#include "recording/reader.h"

#include "base/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/file.h>
#include <unistd.h>
#include <uv.h>

__attribute__((format(printf, 2, 3))) static bool refuse(struct reader *reader, const char *format,
                                                         ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reader->problem, sizeof reader->problem, format, arguments);
  va_end(arguments);
  return false;
}

/* Whether `input` now holds `size` bytes of the current block and those after it. It never reads
 * further, and waits `patience_ms` for each read, or for ever if that is -1. */
static bool fill(struct reader *reader, size_t size, int patience_ms) {
  struct buffer *input = &reader->input;
  for (size += reader->input_start; input->length < size;) {
    if (patience_ms >= 0 && poll(&(struct pollfd){reader->fd, POLLIN}, 1, patience_ms) <= 0)
      return false;
    ssize_t got = read(reader->fd, buffer_room(input, size - input->length), size - input->length);
    if (got < 0)
      return refuse(reader, "cannot be read: %m");
    if (got == 0)
      return false;
    input->length += (size_t)got;
  }
  return true;
}

static void consume(struct reader *reader, size_t size) {
  struct buffer *input = &reader->input;
  reader->offset += size;
  reader->input_start += size;
  if (reader->input_start >= input->length / 2) {
    input->length -= reader->input_start;
    memmove(input->data, input->data + reader->input_start, input->length);
    reader->input_start = 0;
  }
}

static bool is_intact(const struct file_header *header) {
  return header->checksum == header_checksum(header);
}

void reader_refresh(struct reader *reader) {
  struct file_header header;
  for (int attempt = 0; attempt < 100; attempt++) { /* a read can meet a write half-way */
    if (pread(reader->fd, &header, sizeof header, 0) == sizeof header && is_intact(&header)) {
      reader->header = header;
      break;
    }
  }
  reader->limit = reader->is_live ? reader->header.length : UINT64_MAX;
}

bool reader_open(struct reader *reader, int fd, const char *path) {
  *reader = (struct reader){.fd = fd, .path = path, .offset = sizeof reader->header};
  reader->is_live = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  bool is_whole = fill(reader, sizeof reader->header, -1);
  size_t length = reader->input.length;
  memcpy(&reader->header, buffer_text(&reader->input), length);
  reader->input.length = 0;
  if (*reader->problem)
    return false;
  if (length < sizeof reader->header.magic ||
      memcmp(reader->header.magic, RECORDING_MAGIC, sizeof reader->header.magic) != 0)
    return refuse(reader,
                  length ? "is not a uvtrace recording" : "is empty, not a uvtrace recording");
  if (!is_whole)
    return refuse(reader, "is truncated within its header, so there is nothing to read");
  if (reader->header.version > FORMAT_VERSION)
    return refuse(reader,
                  "has format version %u, and this uvtrace reads up to version %d; use a newer one",
                  reader->header.version, FORMAT_VERSION);
  reader_refresh(reader);
  return is_intact(&reader->header) || refuse(reader, "is damaged in its header");
}

static bool has_sound_length(const struct block_header *block) {
  return block->length == ~block->inverted_length && block->length <= BLOCK_MAX;
}

/* `bytes` begins with the block's header. Leaves the records' bytes in `contents`. */
static bool unpack(struct reader *reader, const char *bytes, struct buffer *contents) {
  struct block_header block;
  memcpy(&block, bytes, sizeof block);
  bytes += sizeof block;
  if (block.checksum != checksum_of(bytes, block.length))
    return false;
  if (reader->header.version == 1) {
    append_bytes(buffer_clear(contents), bytes, block.length);
    return true;
  }
  if (!reader->decompressor && !(reader->decompressor = ZSTD_createDCtx()))
    fail("out of memory");
  void *room = buffer_room(buffer_clear(contents), BLOCK_MAX);
  size_t size = ZSTD_decompressDCtx(reader->decompressor, room, BLOCK_MAX, bytes, block.length);
  contents->length = ZSTD_isError(size) ? 0 : size;
  return !ZSTD_isError(size);
}

static bool decode(const struct reader *reader, const struct buffer *contents,
                   struct record_sink sink, struct skipped *skipped) {
  const unsigned char *bytes = (const unsigned char *)contents->data;
  return reader->header.version == 1 ? decode_format_1_block(bytes, contents->length, sink)
                                     : decode_block(bytes, contents->length, sink, skipped);
}

bool reader_feed_sink(struct reader *reader, struct record_sink sink, uint64_t most) {
  struct block_header block;
  for (uint64_t start = reader->decoded; reader->offset < reader->limit &&
                                         reader->decoded - start < most &&
                                         fill(reader, sizeof block, -1);) {
    memcpy(&block, reader->input.data + reader->input_start, sizeof block);
    if (has_sound_length(&block) && !fill(reader, sizeof block + block.length, -1))
      break;
    if (!has_sound_length(&block) ||
        !unpack(reader, reader->input.data + reader->input_start, &reader->contents) ||
        !decode(reader, &reader->contents, sink, &reader->skipped))
      return refuse(reader, "is damaged in the block at byte %llu",
                    (unsigned long long)reader->offset);
    if (!lookahead_end_block(&reader->lookahead))
      break;
    reader->decoded += reader->contents.length;
    consume(reader, sizeof block + block.length);
  }
  return !*reader->problem;
}

bool reader_feed(struct reader *reader, struct model *model, uint64_t most) {
  if (!lookahead_begin(&reader->lookahead, reader, (struct record_sink){model_add_record, model}))
    return !*reader->problem;
  return reader_feed_sink(reader, (struct record_sink){lookahead_add_record, &reader->lookahead},
                          most);
}

/* A pipe cannot be read twice, so what is peeked at stays in `input`, up to a limit. Its writer may
 * be a recorder that is still at work, so the wait has a limit too. */
static const char *peek_in_pipe(struct reader *reader, uint64_t offset, size_t size) {
  enum { KEPT_MAX = 64 << 20, QUIET_MS = 1000, BUSY_MS = 5000 };
  size_t ahead = offset - reader->offset;
  if (reader->peeked_from != reader->offset) {
    reader->peeked_from = reader->offset;
    reader->peeked_since = uv_hrtime();
  }
  int patience_ms = (uv_hrtime() - reader->peeked_since) / 1000000 < BUSY_MS ? QUIET_MS : 0;
  return ahead <= KEPT_MAX && fill(reader, ahead + size, patience_ms)
             ? reader->input.data + reader->input_start + ahead
             : NULL;
}

static const char *peek_bytes(struct reader *reader, uint64_t offset, size_t size) {
  char *bytes = buffer_room(&reader->peeked, size);
  ssize_t got = pread(reader->fd, bytes, size, (off_t)offset);
  if (got < 0 && errno == ESPIPE)
    return peek_in_pipe(reader, offset, size);
  return got == (ssize_t)size ? bytes : NULL;
}

bool reader_peek(struct reader *reader, uint64_t *offset, struct record_sink sink) {
  struct block_header block;
  const char *bytes = *offset < reader->limit ? peek_bytes(reader, *offset, sizeof block) : NULL;
  if (!bytes)
    return false;
  memcpy(&block, bytes, sizeof block);
  bytes =
      has_sound_length(&block) ? peek_bytes(reader, *offset, sizeof block + block.length) : NULL;
  if (!bytes || !unpack(reader, bytes, &reader->peeked_contents) ||
      !decode(reader, &reader->peeked_contents, sink, &(struct skipped){0}))
    return false;
  *offset += sizeof block + block.length;
  return true;
}

void reader_free(struct reader *reader) {
  buffer_free(&reader->input);
  buffer_free(&reader->contents);
  buffer_free(&reader->peeked);
  buffer_free(&reader->peeked_contents);
  lookahead_free(&reader->lookahead);
  ZSTD_freeDCtx(reader->decompressor);
  reader->decompressor = NULL;
}

void reader_finish(struct reader *reader, struct model *model) {
  bool is_complete = reader->offset == reader->header.length;
  if (reader->header.lost && is_complete)
    model_add_record(
        model, &(struct record){.type = RECORD_LOST, .lost.count = reader->header.lost}, NULL);
  model_finish(model, is_complete && !reader->header.lost ? MIN(reader->header.now, INT64_MAX) : 0);
  reader_free(reader);
}

static void tell_what_was_skipped(const struct reader *reader) {
#define X(id, noun, of_what) {noun, of_what},
  static const struct { const char *noun, *of_what; } words[UNKNOWN_COUNT] = {UNKNOWN_MAP(X)};
#undef X
  struct buffer list = {0};
  for (int i = 0; i < UNKNOWN_COUNT; i++) {
    if (!reader->skipped.counts[i])
      continue;
    append(&list, list.length ? ", " : "");
    append_plural(&list, reader->skipped.counts[i], words[i].noun);
    append_format(&list, " %s", words[i].of_what);
  }
  if (list.length)
    tell("%s comes from a newer uvtrace; this one skipped %s", reader->path, buffer_text(&list));
  buffer_free(&list);
}

static void tell_what_is_missing(const struct reader *reader, const struct model *model) {
  fflush(stdout);
  if (reader->offset < reader->header.length ||
      (!reader->is_live && reader->input.length > reader->input_start))
    tell("%s is truncated; it was read up to byte %llu", reader->path,
         (unsigned long long)reader->offset);
  else if (!reader->is_live && reader->header.length == sizeof reader->header &&
           reader->offset > reader->header.length)
    tell("%s does not say where it ends, as when it was written to a pipe; all of it was read",
         reader->path);
  else if (!reader->header.is_finished)
    tell(reader->is_live ? "%s is still being written; this is what it holds so far"
                         : "%s was never finished; this is what its recorder had written",
         reader->path);
  if (model->lost)
    tell("%s is incomplete: %llu events were lost", reader->path, (unsigned long long)model->lost);
  tell_what_was_skipped(reader);
}

void read_recording(const char *path, struct model *model, unsigned how) {
  enum { STEP = 4 << 20 };
  struct reader reader;
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    fail("cannot open %s: %m", path);
  bool is_read = reader_open(&reader, fd, path), has_progress = false;
  for (uint64_t before = 0; is_read && reader.offset != before && !ferror(stdout);) {
    uint64_t decoded = reader.decoded;
    before = reader.offset;
    is_read = reader_feed(&reader, model, STEP);
    if (how & READ_WITH_PROGRESS && reader.decoded - decoded >= STEP && isatty(STDERR_FILENO)) {
      fprintf(stderr, "\r\033[Kuvtrace: reading, %.0f%%",
              100.0 * (double)reader.offset / (double)MAX(reader.header.length, reader.offset));
      has_progress = true;
    }
  }
  if (has_progress)
    fputs("\r\033[K", stderr);
  if (!is_read)
    fail("%s %s", path, reader.problem);
  struct reader ended = reader;
  reader_finish(&reader, model);
  if (!(how & READ_QUIETLY) && !ferror(stdout))
    tell_what_is_missing(&ended, model);
  close(fd);
}
