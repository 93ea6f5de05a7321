/* Writes a recording: to the file that the user asked for, to a spool, or to both. */
#pragma once

#include "event/record.h"

struct file_writer *writer_new(void);

/* Each takes over `fd`, and returns false, with errno set, if not even the header can be written.
 * A regular file is held to `keep_last`, unless that is 0, and to what its disk can spare. */
bool writer_add_file(struct file_writer *writer, int fd, const char *path, uint64_t keep_last);
bool writer_add_spool(struct file_writer *writer, int fd);

/* A `record_sink`. After a write has failed, records are only counted. */
void writer_add_record(void *writer, const struct record *record, const char *text);
void writer_add_run(struct file_writer *writer, struct record_run run);

/* Makes everything up to `now` visible to readers. */
void writer_flush(struct file_writer *writer, uint64_t now);

/* Marks the recording as finished, and tells the user what it lacks. */
void writer_close(struct file_writer *writer, uint64_t now);
