/* cut_window RECORDING FRACTION WINDOW [TYPE [MORE]] writes the window that --keep-last would have
 * kept, had it cut after this fraction of the records, or at the next record of TYPE after that, or
 * MORE records later still. It prints the time of the cut. A real cut falls where it may; a test
 * needs to choose. */
#include "recording/reader.h"
#include "recording/writer.h"

#include <fcntl.h>
#include <unistd.h>

struct cutter {
  struct model *model;
  struct file_writer *writer;
  uint64_t records_before;
  unsigned type, more;
  bool has_cut;
};

static void count(void *total, const struct record *record, const char *text) {
  ++*(uint64_t *)total;
}

static void take(void *context, const struct record *record, const char *text) {
  struct cutter *cutter = context;
  if (cutter->has_cut) {
    writer_add_record(cutter->writer, record, text);
    return;
  }
  model_add_record(cutter->model, record, text);
  if (cutter->records_before) {
    cutter->records_before--;
  } else if (cutter->more && record->type == cutter->type) {
    cutter->records_before = cutter->more - 1;
    cutter->type = cutter->more = 0;
  } else if (!cutter->type || record->type == cutter->type) {
    model_save(cutter->model, (struct record_sink){writer_add_record, cutter->writer});
    printf("%llu\n", (unsigned long long)since_origin(cutter->model, cutter->model->time));
    cutter->has_cut = true;
  }
}

/* Returns the time at which the recording ends. */
static uint64_t read_all(const char *path, struct record_sink sink) {
  struct reader reader;
  if (!reader_open(&reader, open(path, O_RDONLY), path) ||
      !reader_feed_sink(&reader, sink, UINT64_MAX))
    exit(98);
  reader_free(&reader);
  close(reader.fd);
  return reader.header.now;
}

int main(int argc, char **argv) {
  if (argc < 4)
    return 98;
  uint64_t total = 0;
  read_all(argv[1], (struct record_sink){count, &total});
  struct cutter cutter = {model_new(), writer_new(),
                          (uint64_t)(strtod(argv[2], NULL) * (double)total),
                          argc > 4 ? (unsigned)strtoul(argv[4], NULL, 10) : 0,
                          argc > 5 ? (unsigned)strtoul(argv[5], NULL, 10) : 0};
  writer_add_file(cutter.writer, open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0600), argv[3], 0);
  writer_close(cutter.writer, read_all(argv[1], (struct record_sink){take, &cutter}));
  model_free(cutter.model);
  return !cutter.has_cut;
}
