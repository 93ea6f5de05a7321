/* Writes a recording. */
#include "recording/writer.h"

#include "base/errors.h"
#include "base/files.h"
#include "model/model.h"
#include "recording/encoder.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

struct blocks {
  struct encoder open;
  struct buffer sealed;
};

struct file_writer {
  int fd, error;
  struct file_header header;
  struct blocks encoder;
  size_t block_target;
  uint64_t unwritten; /* records */

  /* For --keep-last. */
  const char *path;
  uint64_t limit, rotated_length;
  bool was_over_limit;
  struct model *model;
  struct record speaker;
  struct blocks sources;
  struct blocks state; /* the model as it was when the file was `state_offset` long */
  uint64_t state_offset;
};

static bool write_all(int fd, const void *bytes, size_t length) {
  for (ssize_t size; length; bytes = (const char *)bytes + size, length -= (size_t)size)
    if ((size = write(fd, bytes, length)) < 0)
      return false;
  return true;
}

static struct file_header *sealed_header(struct file_writer *writer) {
  writer->header.checksum = header_checksum(&writer->header);
  return &writer->header;
}

/* The lock tells a reader that the recording is still being written. */
static bool begin_file(struct file_writer *writer, int fd) {
  flock(fd, LOCK_EX | LOCK_NB);
  return write_all(fd, sealed_header(writer), sizeof writer->header);
}

struct file_writer *writer_new(int fd, const char *path, uint64_t keep_last) {
  struct file_writer *writer = NEW(struct file_writer);
  memcpy(writer->header.magic, RECORDING_MAGIC, sizeof writer->header.magic);
  writer->header.version = FORMAT_VERSION;
  writer->header.length = sizeof writer->header;
  writer->fd = fd;
  writer->path = path;
  writer->limit = keep_last;
  writer->block_target = keep_last ? MIN(keep_last / 16, BLOCK_TARGET) : BLOCK_TARGET;
  if (!begin_file(writer, fd)) {
    free(writer);
    return NULL;
  }
  writer->model = keep_last ? model_new() : NULL;
  return writer;
}

static void seal(struct blocks *encoder) {
  seal_block(&encoder->open, &encoder->sealed);
}

static void encode_aside(void *context, const struct record *record, const char *text) {
  struct blocks *encoder = context;
  encode_record(&encoder->open, record, text);
  if (open_block_size(&encoder->open) >= BLOCK_TARGET)
    seal(encoder);
}

static void save_state(struct file_writer *writer) {
  struct blocks *state = &writer->state;
  model_save(writer->model, (struct record_sink){encode_aside, state});
  encode_aside(state, &writer->speaker, NULL);
  seal(state);
  seal(&writer->sources);
  append_bytes(&state->sealed, writer->sources.sealed.data, writer->sources.sealed.length);
  writer->state_offset = writer->header.length;
}

/* Replaces the file with the saved state and what came after it. Readers keep the old file. */
static bool rotate(struct file_writer *writer) {
  struct new_file file;
  struct buffer *state = &writer->state.sealed;
  uint64_t old_length = writer->header.length;
  off_t offset = (off_t)writer->state_offset;
  writer->header.length = sizeof writer->header + state->length + old_length - writer->state_offset;
  bool done = new_file_open(&file, writer->path) && begin_file(writer, file.fd) &&
              write_all(file.fd, state->data, state->length);
  while (done && (uint64_t)offset < old_length)
    done = sendfile(file.fd, writer->fd, &offset, old_length - (uint64_t)offset) > 0;
  done = done && new_file_commit(&file);
  int error = errno;
  new_file_forget(&file);
  close(done ? writer->fd : file.fd);
  errno = error;
  if (!done) {
    writer->header.length = old_length;
    return false;
  }
  writer->fd = file.fd;
  writer->rotated_length = writer->header.length;
  state->length = 0;
  return true;
}

/* When the live objects alone fill the limit, the file has to be larger, and is rewritten no more
 * often than its own size warrants. */
static bool is_time_to_rotate(const struct file_writer *writer, size_t coming) {
  uint64_t length = writer->header.length + coming, state = writer->state.sealed.length;
  return state && length > writer->limit && length - writer->rotated_length >= state;
}

static void write_block(struct file_writer *writer) {
  struct buffer *sealed = &writer->encoder.sealed;
  seal(&writer->encoder);
  if (!sealed->length)
    return;
  if ((is_time_to_rotate(writer, sealed->length) && !rotate(writer)) ||
      !write_all(writer->fd, sealed->data, sealed->length)) {
    writer->error = errno;
    writer->header.lost += writer->unwritten;
    (void)!ftruncate(writer->fd, (off_t)writer->header.length);
  } else {
    writer->header.length += sealed->length;
  }
  sealed->length = writer->unwritten = 0;
  if (!writer->model)
    return;
  writer->was_over_limit |= writer->header.length > writer->limit;
  if (!writer->state.sealed.length && writer->header.length >= writer->limit / 2)
    save_state(writer);
}

void writer_add_record(void *context, const struct record *record, const char *text) {
  struct file_writer *writer = context;
  if (writer->error) {
    writer->header.lost += record->type != RECORD_THREAD;
    return;
  }
  if (writer->model) {
    if (record->type == RECORD_THREAD)
      memcpy(&writer->speaker, record, record_size(RECORD_THREAD, 0));
    if (record->type == RECORD_SOURCE) {
      size_t kept = writer->sources.sealed.length + open_block_size(&writer->sources.open);
      if (kept + record->length > writer->limit / 8)
        return;
      encode_aside(&writer->sources, record, text);
    }
    model_add_record(writer->model, record, text);
  }
  encode_record(&writer->encoder.open, record, text);
  writer->unwritten += record->type != RECORD_THREAD;
  if (open_block_size(&writer->encoder.open) >= writer->block_target)
    write_block(writer);
}

void writer_flush(struct file_writer *writer, uint64_t now) {
  write_block(writer);
  if (!writer->error)
    writer->header.now = now;
  /* Fails on a pipe, whose reader goes by the blocks alone. */
  (void)!pwrite(writer->fd, sealed_header(writer), sizeof writer->header, 0);
}

static void free_encoder(struct blocks *encoder) {
  encoder_free(&encoder->open);
  buffer_free(&encoder->sealed);
}

void writer_close(struct file_writer *writer, uint64_t now) {
  write_block(writer);
  writer->header.is_finished = true;
  writer_flush(writer, now);
  if (writer->error)
    tell("the recording stops early (%s); %llu events were lost", strerror(writer->error),
         (unsigned long long)writer->header.lost);
  if (writer->was_over_limit)
    tell("the names and live objects needed more room than --keep-last gave them");
  close(writer->fd);
  if (writer->model)
    model_free(writer->model);
  free_encoder(&writer->encoder);
  free_encoder(&writer->sources);
  free_encoder(&writer->state);
  free(writer);
}
