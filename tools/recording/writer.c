/* Writes a recording: to the file that the user asked for, to a spool, or to both. */
#include "recording/writer.h"

#include "base/errors.h"
#include "recording/encoder.h"
#include "recording/reserve.h"
#include "recording/spool.h"
#include "recording/window.h"

#include <sys/stat.h>
#include <unistd.h>

struct destination {
  struct recording_file file;
  struct window *window; /* for the user's file, if it is a regular one */
  bool is_spool;
  uint64_t published, checked; /* the file's length at the last flush, and at the last disk check */
};

struct file_writer {
  struct encoder encoder;
  struct buffer block;
  size_t block_target;
  uint64_t open_records; /* those in the open block that count as events */
  struct destination destinations[2];
  struct destination *end; /* of those in use */
};

struct file_writer *writer_new(void) {
  struct file_writer *writer = NEW(struct file_writer);
  writer->block_target = KEEP_LAST_MIN / 4;
  writer->end = writer->destinations;
  return writer;
}

static struct destination *add_destination(struct file_writer *writer, int fd) {
  struct destination *to = writer->end++;
  to->file.fd = fd;
  to->file.header =
      (struct file_header){.version = FORMAT_VERSION, .length = sizeof to->file.header};
  memcpy(to->file.header.magic, RECORDING_MAGIC, sizeof to->file.header.magic);
  return to;
}

bool writer_add_file(struct file_writer *writer, int fd, const char *path, uint64_t keep_last) {
  struct destination *to = add_destination(writer, fd);
  struct stat status;
  if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
    to->window = window_new(path, keep_last);
  return recording_file_begin(&to->file);
}

bool writer_add_spool(struct file_writer *writer, int fd) {
  struct destination *to = add_destination(writer, fd);
  to->is_spool = true;
  return recording_file_begin(&to->file);
}

static void make_room(struct destination *to, size_t coming) {
  if (to->window) {
    window_make_room(to->window, &to->file, coming);
  } else if (to->is_spool && to->file.header.length + coming - to->checked >= DISK_CHECK_STEP) {
    spool_wait_for_room(&to->file, to->published);
    to->checked = to->file.header.length;
  }
}

static void write_block(struct file_writer *writer) {
  seal_block(&writer->encoder, buffer_clear(&writer->block));
  if (!writer->block.length)
    return;
  writer->block_target = BLOCK_TARGET;
  for (struct destination *to = writer->destinations; to < writer->end; to++) {
    if (!to->file.error)
      make_room(to, writer->block.length);
    if (!to->file.error)
      recording_file_append(&to->file, &writer->block);
    if (to->file.error)
      to->file.header.lost += writer->open_records;
    /* A window is cut between blocks, so they must be small beside it. */
    if (to->window)
      writer->block_target = MIN(BLOCK_TARGET, window_size(to->window) / 4);
  }
  writer->open_records = 0;
}

void writer_add_record(void *context, const struct record *record, const char *text) {
  struct file_writer *writer = context;
  encode_record(&writer->encoder, record, text);
  writer->open_records += record->type != RECORD_THREAD;
  if (open_block_size(&writer->encoder) >= writer->block_target)
    write_block(writer);
}

void writer_add_run(struct file_writer *writer, struct record_run run) {
  encode_run(&writer->encoder, run);
  writer->open_records += run.count;
  if (open_block_size(&writer->encoder) >= writer->block_target)
    write_block(writer);
}

void writer_flush(struct file_writer *writer, uint64_t now) {
  write_block(writer);
  for (struct destination *to = writer->destinations; to < writer->end; to++) {
    if (!to->file.error)
      to->file.header.now = now;
    recording_file_publish(&to->file);
    to->published = to->file.header.length;
  }
}

void writer_close(struct file_writer *writer, uint64_t now) {
  write_block(writer);
  for (struct destination *to = writer->destinations; to < writer->end; to++)
    to->file.header.is_finished = true;
  writer_flush(writer, now);
  for (struct destination *to = writer->destinations; to < writer->end; to++) {
    if (to->file.error)
      tell("the %s stops early (%s); %llu events were lost", to->is_spool ? "trace" : "recording",
           strerror(to->file.error), (unsigned long long)to->file.header.lost);
    if (to->window)
      window_close(to->window, &to->file);
    close(to->file.fd);
  }
  encoder_free(&writer->encoder);
  buffer_free(&writer->block);
  free(writer);
}
