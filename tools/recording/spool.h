/* The nameless file through which `run` passes a recording to the thread that prints it. Its reader
 * gives back to the disk what it has read, so it grows only while that reader is behind. */
#pragma once

#include "recording/file.h"

/* For the writer: returns once the disk can spare the room that the unread part takes. The reader
 * has been told of the first `published` bytes. Sets the file's error if waiting cannot help. */
void spool_wait_for_room(struct recording_file *spool, uint64_t published);

/* For the reader, which has read up to `offset`. `*freed` starts as 0. */
void spool_free_read_part(int fd, uint64_t offset, uint64_t *freed);
