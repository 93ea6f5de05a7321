/* libFuzzer's target. Checksums would stop nearly every mutation at the door, so each input is
 * tried as a file, and also as the uncompressed contents of a block of each format. */
#include "recording/reader.h"
#include "every_view.h"
#include "page/page.h"
#include "recording/encoder.h"
#include "recording/writer.h"
#include "views/diff_rows.h"
#include "views/trace_events.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most);

static void read_as_file(const uint8_t *bytes, size_t size, struct record_sink sink) {
  struct reader reader = {0};
  int fd = memfd_create("input", 0);
  if (pwrite(fd, bytes, size, 0) == (ssize_t)size && reader_open(&reader, fd, "input"))
    reader_feed_sink(&reader, sink, UINT64_MAX);
  reader_free(&reader);
  close(fd);
}

static void encode(void *encoder, const struct record *record, const char *text) {
  encode_record(encoder, record, text);
}

/* The seeds are recordings. Unpacked into one block, they give mutations real records to work on.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed) {
  struct encoder encoder = {0};
  struct buffer contents = {0};
  if (seed % 2)
    read_as_file(bytes, size, (struct record_sink){encode, &encoder});
  if (open_block_size(&encoder))
    take_block_contents(&encoder, &contents);
  if (contents.length && contents.length <= most)
    memcpy(bytes, contents.data, size = contents.length);
  buffer_free(&contents);
  encoder_free(&encoder);
  return LLVMFuzzerMutate(bytes, size, most);
}

static void export_block(const uint8_t *bytes, size_t size, FILE *out) {
  char path[32];
  struct rows rows;
  int fd = memfd_create("sound", 0);
  struct file_writer *writer = writer_new();
  writer_add_file(writer, dup(fd), "sound", 0);
  decode_block(bytes, size, (struct record_sink){writer_add_record, writer}, &(struct skipped){0});
  writer_close(writer, 0);
  flock(fd, LOCK_UN);
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  trace_events_write(path, out, (struct filter){0}, true);
  page_write(path, out, true);
  rows_read(&rows, path, READ_QUIETLY);
  rows_free(&rows);
  close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  enum { HEADERS = sizeof(struct file_header) + sizeof(struct block_header) };
  static FILE *out;
  if (!out)
    out = fopen("/dev/null", "w");
  struct model *model = model_new();
  struct record_sink sink = {model_add_record, model};
  read_as_file(bytes, size, sink);
  if (size > HEADERS)
    decode_format_1_block(bytes + HEADERS, size - HEADERS, sink);
  model_free(model);
  show_every_view(bytes, size, out);
  export_block(bytes, size, out);
  return 0;
}
