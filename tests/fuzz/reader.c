/* libFuzzer's target. Checksums would stop nearly every mutation at the door, so each input is
 * tried as a file, and then as the contents of a block that has been given the right headers. */
#include "recording/reader.h"
#include "every_view.h"
#include "page/page.h"
#include "recording/writer.h"
#include "views/diff_rows.h"
#include "views/trace_events.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_as_file(const uint8_t *bytes, size_t size) {
  struct reader reader;
  struct model *model = model_new();
  int fd = memfd_create("input", 0);
  if (pwrite(fd, bytes, size, 0) == (ssize_t)size && reader_open(&reader, fd, "input"))
    reader_feed(&reader, model, UINT64_MAX);
  reader_finish(&reader, model);
  model_free(model);
  close(fd);
}

static void export_block(const uint8_t *bytes, size_t size, FILE *out) {
  char path[32];
  struct rows rows;
  int fd = memfd_create("sound", 0);
  struct file_writer *writer = writer_new(dup(fd), NULL, 0);
  decode_block(bytes, size, (struct record_sink){writer_add_record, writer});
  writer_close(writer, 0);
  flock(fd, LOCK_UN);
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  trace_events_write(path, out, (struct filter){0}, true);
  page_write(path, out, true);
  rows_read(&rows, path);
  rows_free(&rows);
  close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  enum { HEADERS = sizeof(struct file_header) + sizeof(struct block_header) };
  static FILE *out;
  if (!out)
    out = fopen("/dev/null", "w");
  read_as_file(bytes, size);
  if (size > HEADERS) {
    show_every_view(bytes + HEADERS, size - HEADERS, out);
    export_block(bytes + HEADERS, size - HEADERS, out);
  }
  return 0;
}
