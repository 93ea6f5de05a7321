/* Writes a recording. */
#pragma once

#include "event/record.h"

enum { KEEP_LAST_MIN = 64 << 10 };

/* Takes over `fd`. With `keep_last`, the file at `path` is replaced now and then by its newer
 * half. NULL, with errno set, if not even the header can be written. */
struct file_writer *writer_new(int fd, const char *path, uint64_t keep_last);

/* A `record_sink`. Once the disk is full, records are only counted. */
void writer_add_record(void *writer, const struct record *record, const char *text);

/* Makes everything up to `now` visible to readers. */
void writer_flush(struct file_writer *writer, uint64_t now);

/* Marks the recording as finished, and tells the user what it lacks. */
void writer_close(struct file_writer *writer, uint64_t now);
